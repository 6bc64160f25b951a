"""Reads the kind of a limit and its reset time from an error. Nothing here does I/O or reads a clock."""
