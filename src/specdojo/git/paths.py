"""Questions about the paths in a checkout."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath


def folders_of(path: str) -> list[str]:
    """The folders that it is in, the nearest first."""
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def colliding(paths: Iterable[str], others: Collection[str]) -> list[str]:
    """Those that are among the others, or that need a folder where one of those is a file, or the reverse."""
    folders = {folder for other in others for folder in folders_of(other)}
    return [
        path
        for path in paths
        if path in others or path in folders or any(folder in others for folder in folders_of(path))
    ]


def status_of(checkout: Path, path: str) -> os.stat_result | None:
    """None if it is not there. As for git, what lies beyond a symbolic link is not."""
    if any((checkout / folder).is_symlink() for folder in folders_of(path)):
        return None
    try:
        return (checkout / path).lstat()
    except OSError:
        return None


def changed_ns(checkout: Path, path: str) -> int:
    """For a deleted file, when its folder last changed."""
    statuses = (status_of(checkout, nearest) for nearest in (path, *folders_of(path), "."))
    return next((status.st_ctime_ns for status in statuses if status), 0)
