"""Git's plumbing: running it, replaying commits, and moving a branch under a live checkout."""
