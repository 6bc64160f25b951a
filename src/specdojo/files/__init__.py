"""The files that people write: the configuration and task files."""
