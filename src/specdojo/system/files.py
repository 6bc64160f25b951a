"""Plain work on files and folders."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import IO

_TAIL_BYTES = 64 * 1024


def tail(file: IO[bytes]) -> str:
    """The end of some output, however long that is. It starts at a whole word, so with no part of a secret."""
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    end = file.read(_TAIL_BYTES)
    return (end.split(maxsplit=1)[-1] if start and end.strip() else end).decode(errors="replace")


def names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*")}


def has_files(folder: Path) -> bool:
    return folder.is_file() or any(files for _, _, files in folder.walk())


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(OSError):
                total += os.lstat(f"{parent}/{name}").st_size
    return total


def remove(path: Path) -> None:
    """Removes whatever is there, read-only folders too, such as Go's cache has. It follows no link."""
    if not path.is_dir(follow_symlinks=False):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for parent, folders, _ in path.walk():
            for name in folders:
                (parent / name).chmod(stat.S_IRWXU)
        shutil.rmtree(path)
