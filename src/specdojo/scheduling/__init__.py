"""What runs when: ticks, the runner's loop, and routines."""
