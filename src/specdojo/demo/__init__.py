"""`specdojo demo`: the real commands, in a scratch repository, with a fake agent."""
