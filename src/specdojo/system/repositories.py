"""The list of the user's repositories: a file for each, so that a tick reads only its own."""

import os
import zlib
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from specdojo.errors import GitError
from specdojo.system import clock, user_state
from specdojo.system.layout import Layout, find_layout

_FOLDER = "repositories"
_MISSING = "missing"
KEPT_MISSING = timedelta(days=1)


def register(layout: Layout) -> None:
    if user_state.read(_name(layout)) != _entry(layout):
        with suppress(OSError):
            user_state.write(_name(layout), _entry(layout))


def forget(layout: Layout) -> None:
    with suppress(OSError):
        (user_state.folder() / _name(layout)).unlink()


def registered() -> list[Layout]:
    """By path. One that has been missing for a day is dropped; it comes back when it is next used."""
    found = []
    for file in (user_state.folder() / _FOLDER).glob("*.path"):
        name = f"{_FOLDER}/{file.name}"
        root, _, rest = os.fsdecode(user_state.read(name)).partition("\0")
        common, _, mark = rest.partition("\0")
        if _name(layout := Layout(Path(root), Path(common))) != name:
            continue  # damaged, until its project writes it again
        with suppress(OSError):
            if is_there(layout):
                register(layout)
            elif mark != _MISSING:
                user_state.write(name, _entry(layout, _MISSING))
            elif clock.now() - clock.from_timestamp(file.stat().st_mtime) > KEPT_MISSING:
                forget(layout)
                continue
        found.append(layout)
    return sorted(found, key=lambda layout: layout.root)


def is_there(layout: Layout) -> bool:
    """Whether the project is still at its path. Opening one that is not would make a new one."""
    try:
        return find_layout(layout.root).common == layout.common and layout.state.is_dir()
    except GitError, OSError, ValueError:
        return False


def _entry(layout: Layout, mark: str = "") -> bytes:
    return os.fsencode(f"{layout.root}\0{layout.common}\0{mark}")


def _name(layout: Layout) -> str:
    path = os.fsencode(layout.common)
    return f"{_FOLDER}/{zlib.crc32(path):08x}{zlib.adler32(path):08x}.path"
