"""Starts runs, looks after them, and records how they end."""
