"""Task worktrees, and landing their work on the base branch."""
