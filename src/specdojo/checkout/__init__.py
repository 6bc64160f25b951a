"""The folders in which agents, `setup`, hooks and `verify` run. Each is a small repository of its own."""
