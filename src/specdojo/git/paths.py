"""Questions about the paths in a checkout."""

from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath


def colliding(paths: Iterable[str], others: Collection[str]) -> list[str]:
    """Those that are among the others, or that need a folder where one of those is a file, or the reverse."""
    folders = {folder for other in others for folder in _folders(other)}
    return [
        path
        for path in paths
        if path in others or path in folders or any(folder in others for folder in _folders(path))
    ]


def _folders(path: str) -> Iterable[str]:
    return map(str, PurePosixPath(path).parents[:-1])


def changed_ns(file: Path) -> int:
    """For a deleted file, when its folder last changed."""
    return next(p for p in (file, *file.parents) if p.exists(follow_symlinks=False)).lstat().st_ctime_ns
