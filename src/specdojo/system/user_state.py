"""The user's state folder, through which their repositories know of each other. All of it is disposable."""

import os
from pathlib import Path

from specdojo.system.layout import write_whole


def folder() -> Path:
    stated = os.environ.get("XDG_STATE_HOME", "")
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises for a user with none)
    return Path(stated if stated.startswith("/") else f"{home}/.local/state", "specdojo")


def read(name: str) -> bytes:
    """A file's content, or nothing. What we could not change doesn't count, since nobody could take it back."""
    top = folder()
    try:
        if _is_ours(top) and (top / name).is_file():
            return (top / name).read_bytes()
    except OSError:
        pass
    return b""


def write(name: str, content: bytes) -> None:
    file = prepare() / name
    file.parent.mkdir(mode=0o700, exist_ok=True)
    write_whole(file, content, mode=0o600)


def prepare() -> Path:
    """Makes the folder, private to the user."""
    top = folder()
    if top.is_absolute():
        top.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not _is_ours(top):
        raise PermissionError(f"{top} is not yours to write to")
    top.chmod(0o700)
    return top


def _is_ours(top: Path) -> bool:
    return top.is_absolute() and top.stat().st_uid == os.getuid() and os.access(top, os.W_OK)
