"""The empty files over which Claude Code's sandbox mounts. A killed run leaves them in the worktree."""

import stat
from contextlib import suppress
from pathlib import Path

_AT_THE_TOP = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ripgreprc", ".vscode", ".zprofile", ".zshrc"),
)
_IN_ITS_FOLDER = (
    *("agents", "commands", "hooks", "launch.json", "loop.md", "output-styles", "routines"),
    *("scheduled_tasks.json", "settings.json", "settings.local.json", "skills", "workflows"),
)


def remove_placeholders(worktree: Path) -> None:
    """Only when no agent is at work there: a live sandbox protects those names through them."""
    for name in _AT_THE_TOP:
        _remove(worktree / name)
    if not (folder := worktree / ".claude").is_dir(follow_symlinks=False):
        return
    for name in _IN_ITS_FOLDER:
        _remove(folder / name)
    for empty in (folder / ".cc-writes", folder):
        with suppress(OSError):
            empty.rmdir()


def _remove(file: Path) -> None:
    with suppress(OSError):
        status = file.lstat()
        # Git checks out no file as read-only, so a tracked one never looks like this.
        if stat.S_ISREG(status.st_mode) and not status.st_size and not status.st_mode & 0o333:
            file.unlink()
