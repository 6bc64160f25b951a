"""The decisions: each takes the present state and the time, and gives events."""
