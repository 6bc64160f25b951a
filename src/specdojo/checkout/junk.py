"""Files that are plainly not work, and that never enter git unless a person lets them in."""

import os
import re
import stat
from functools import cache
from itertools import batched
from pathlib import Path, PurePosixPath

from specdojo.checkout.folder import Folder
from specdojo.git.command import nul_separated
from specdojo.git.paths import folders_of, status_of

LARGEST_FILE = 10_000_000

_FOLDERS = {"node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_SECRET_NAME = re.compile(
    r"\.env([.-].+)?|.+\.(env|p12|pfx)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.ds_store", re.IGNORECASE
)
_TEMPLATE_NAME = re.compile(
    r"(^|[._-])(example|sample|template|dist|defaults?|schema)([._-]|$)", re.IGNORECASE
)
# A key file, or a service account's JSON. Code or prose that mentions a key is work.
_PRIVATE_KEY = re.compile(
    rb"\A(\xef\xbb\xbf)?\s*(-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File-)"
    rb'|\A\s*\{[^}]*"private_key": ?"-----BEGIN'
    rb"|\A(-----BEGIN |Bag Attributes|#)(?s:.*)\n-----BEGIN [A-Z ]*PRIVATE KEY-----\r?\n[A-Za-z0-9+/]{64}"
)
_HEAD_BYTES = 16 * 1024
_PATHS_PER_CALL = 200


def junk_among(folder: Folder, new: list[str], changed: list[str]) -> dict[str, str]:
    """Each such path, with the name to list it under: its own, or that of the folder that is junk as a whole."""

    @cache
    def is_junk_folder(path: str) -> bool:
        return PurePosixPath(path).name in _FOLDERS or (folder.path / path / "pyvenv.cfg").exists()

    junk, large = {}, []
    for path in new:
        if outer := next(filter(is_junk_folder, reversed(folders_of(path))), None):
            junk[path] = f"{outer}/"
            continue
        status = status_of(folder.path, path)
        if is_junk_folder(path) or _is_secret(folder.path / path, status):
            junk[path] = path
        elif status and status.st_size > LARGEST_FILE:
            large.append(path)
    if large:
        filters = folder.git.paths("check-attr", "--stdin", "filter", stdin=nul_separated(large))
        junk |= {path: path for path, _, value in batched(filters, 3, strict=True) if value != "lfs"}
    for path in _only_moved(folder, junk, changed):
        del junk[path]
    links = {path for path in (*new, *changed) if path not in junk and _leads_to_the_person(folder, path)}
    # A link in place of a tracked folder makes its files look deleted.
    behind = {path: link for path in changed if links for link in links.intersection(folders_of(path))}
    return junk | {link: link for link in links} | behind


def _only_moved(folder: Folder, junk: dict[str, str], changed: list[str]) -> list[str]:
    """Those that git has already, under a name that is gone. Leaving one out would delete it from the project."""
    if not (junk and (gone := {path for path in changed if not status_of(folder.path, path)})):
        return []
    names = {PurePosixPath(path).name for path in gone}
    files = [
        path
        for path, listed_as in junk.items()
        if (listed_as == path or PurePosixPath(path).name in names)
        and (folder.path / path).is_file(follow_symlinks=False)
    ]
    if not files:
        return []
    entries = (entry.partition("\t") for entry in folder.git.paths("ls-files", "--stage"))
    blobs = {about.split()[1] for about, _, path in entries if path in gone}
    return [
        path
        for some in batched(files, _PATHS_PER_CALL, strict=False)
        for path, blob in zip(some, folder.git("hash-object", "--", *some).split(), strict=True)
        if blob in blobs
    ]


def _is_secret(file: Path, status: os.stat_result | None) -> bool:
    if _SECRET_NAME.fullmatch(file.name) and not _TEMPLATE_NAME.search(file.name):
        return True
    if not (status and stat.S_ISREG(status.st_mode)):
        return False
    with file.open("rb") as content:
        return _PRIVATE_KEY.search(content.read(_HEAD_BYTES)) is not None


def _leads_to_the_person(folder: Folder, path: str) -> bool:
    """Checked out there, such a link would replace the very thing that it points to, or point into nothing."""
    if not (link := folder.path / path).is_symlink():
        return False
    target, root = link.parent / link.readlink(), folder.layout.root
    if not link.readlink().is_absolute() and Path(os.path.normpath(target)).is_relative_to(folder.path):
        return False
    return any(
        Path(os.path.realpath(target)).is_relative_to(place) for place in (root, folder.layout.worktrees)
    )
