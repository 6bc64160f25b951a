"""The event log, its lock and its projection."""
