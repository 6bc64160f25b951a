"""The machine: its clock, locks, folders and processes."""
