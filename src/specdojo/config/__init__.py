"""The configuration file, and the TOML that people write."""
