"""What a task's worktree held before any agent worked there. The task's change is the difference from this."""

import hashlib
import json
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from specdojo.checkout.folder import Folder
from specdojo.git.paths import folders_of, status_of
from specdojo.system.files import names_in
from specdojo.system.layout import write_whole


@dataclass(kw_only=True)
class Baseline:
    """It is no git tree, because what `setup` made may be secret or huge, and must stay out of the object store.

    Attributes:
        start: the commit that the task started from.
        branch: the one that a linked worktree was on when it was taken over.
        checked_out: the folder was made whole.
        set_up: `setup` has passed there.
        running: while `setup` or a hook runs, which of the two, and then the paths that were work already.
        made: a fingerprint of each path that `setup` or a hook left different from `start`.
        ignored: what was ignored or brought along. It stays out, whatever `.gitignore` says later.
        submitted: the tree that became the task's change, until the folder is moved or an agent works there.
        moving: while files are being replaced, the commits that they go from and to.
        conflicts: the paths that the last move could not merge.
        unresolved: a signature of each of those that no marker gives away, and that must not land untouched.
    """

    start: str
    branch: str | None = None
    checked_out: bool = False
    set_up: bool = False
    running: list[str] | None = None
    made: dict[str, list[str]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    submitted: str | None = None
    moving: list[str] | None = None
    conflicts: list[str] = field(default_factory=list)
    unresolved: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, admin: Path) -> Self | None:
        try:
            return cls(**json.loads((admin / "baseline.json").read_bytes()))
        except FileNotFoundError, NotADirectoryError, ValueError:
            return None

    def save(self, admin: Path) -> None:
        admin.mkdir(parents=True, exist_ok=True)
        # Not msgspec, which refuses the file names that are not UTF-8.
        write_whole(admin / "baseline.json", json.dumps(vars(self)).encode(), durably=True)

    def remember(self, folder: Folder, paths: list[str]) -> None:
        self.made |= {path: [_signature(folder, path), _digest(folder, path)] for path in paths}

    def is_as_made(self, folder: Folder, path: str) -> bool:
        """By content, since a stash or a `chmod` leaves a file as it was in all but its times."""
        if (known := self.made.get(path)) is None:
            return False
        signature, digest = known
        return (signature != "" and signature == _signature(folder, path)) or digest == _digest(folder, path)

    def expect_resolution(self, folder: Folder, paths: list[str]) -> None:
        self.unresolved |= {path: _signature(folder, path) for path in paths}

    def is_unresolved(self, folder: Folder, path: str) -> bool:
        return bool(known := self.unresolved.get(path)) and known == _signature(folder, path)

    def was_ignored(self, paths: list[str]) -> dict[str, str]:
        """Each such path, with the file or folder that was ignored."""
        ignored = {path.removesuffix("/"): path for path in self.ignored}
        return {
            path: ignored[name]
            for path in (paths if ignored else ())
            for name in (path, *folders_of(path))
            if name in ignored
        }


def _signature(folder: Folder, path: str) -> str:
    status = status_of(folder.path, path)
    if status is None or not stat.S_ISREG(status.st_mode):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest(folder: Folder, path: str) -> str:
    file, status = folder.path / path, status_of(folder.path, path)
    if status is None:
        return "gone"
    if stat.S_ISLNK(status.st_mode):
        return f"link to {file.readlink()}"
    if stat.S_ISREG(status.st_mode):
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    if not (file / ".git").exists():
        return f"folder of {sorted(names_in(file))}"
    inner = folder.theirs.at(file)
    state = (
        inner.attempt("status", "--porcelain=v2", "--branch", "-uall").out
        + inner.attempt("diff-files", "-p").out
    )
    return hashlib.sha256(os.fsencode(state)).hexdigest()
