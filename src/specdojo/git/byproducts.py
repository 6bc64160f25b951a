"""Files that `setup` and `verify` leave in a worktree. They are not committed unless someone edits them."""

import json
import math
from collections.abc import Container
from itertools import count
from pathlib import Path
from typing import NamedTuple

from specdojo.git.command import Git, StatusEntry, literal
from specdojo.git.paths import changed_ns, folders_of, status_of
from specdojo.system.layout import write_whole

_MOST_DIFFED = 20


class _Left(NamedTuple):
    by: str
    signature: str | None  # None while it is being cleared out, which a crash may leave half done


class Byproducts:
    """Those that are cleared out go to `keep`: an edit that a person makes during `verify` looks the same."""

    def __init__(self, git: Git, admin: Path, keep: Path) -> None:
        self._git = git
        self.keep = keep
        self._record = admin / "specdojo-byproducts"
        self._pending = admin / "specdojo-work"  # while a command runs: its name, then the earlier work
        self._folders = admin / "specdojo-folders"  # the untracked ones from before the last command

    def paths(self, by: str | None = None) -> set[str]:
        """What all commands, or that one, have left."""
        return {path for path, left in self._untouched().items() if by in (None, left.by)}

    def without(self, changes: list[StatusEntry]) -> list[StatusEntry]:
        paths = self.paths()
        return [change for change in changes if change.path not in paths]

    def expect(self, command: str) -> None:
        """Call before a command runs."""
        untracked = self._git.paths("ls-files", "--others", "--directory", "--exclude-standard")
        _write(self._folders, [path[:-1] for path in untracked if path.endswith("/")])
        _write(self._record, left := self._untouched())
        _write(self._pending, [command, *(c.path for c in self._git.status()[1] if c.path not in left)])

    def settle(self, ended_ns: float = math.inf) -> None:
        """Call after it has ended, which may be long after a crash. What is newer than its end is a person's."""
        if not self._pending.exists():
            return
        if saved := self._pending.read_bytes():
            command, *earlier_work = json.loads(saved)
            work, earlier, record = set(earlier_work), self._read(), {}
            for change in self._git.status()[1]:
                if change.path not in work and changed_ns(self._git.folder, change.path) <= ended_ns:
                    signature, left = self._signature(change.path), earlier.get(change.path)
                    # A tool that `setup` installed stays its own, whatever is written to it.
                    by = left.by if left and (change.untracked or left.signature == signature) else command
                    record[change.path] = _Left(by, signature)
            _write(self._record, record)
        self._pending.unlink()

    def diff(self, paths: set[str]) -> str:
        """How the first few of these that are tracked differ from what was committed."""
        changes = self._git.status()[1] if paths else []
        edited = [change.path for change in changes if change.path in paths and not change.untracked]
        if not edited:
            return ""
        return self._git("diff", "--no-color", "--no-ext-diff", "HEAD", "--", *literal(edited[:_MOST_DIFFED]))

    def clear(self, paths: set[str]) -> None:
        """Puts those of `paths()` back as they were committed. A submodule is left as it is."""
        if not paths:
            return
        git, left = self._git, self._read()
        _write(self._record, left | {path: _Left(left[path].by, None) for path in paths})
        git.unstage(paths)
        changes = [change for change in git.status()[1] if change.path in paths]
        submodules = {c.path for c in changes if not c.untracked and (git.folder / c.path / ".git").exists()}
        changes = [change for change in changes if change.path not in submodules]
        self._move_out([change.path for change in changes if change.code != " D"])
        if tracked := [change.path for change in changes if not change.untracked]:
            git("checkout-index", "-z", "--stdin", stdin="\0".join(tracked))
        _write(self._record, {path: left[path] for path in left.keys() - (paths - submodules)})

    def _move_out(self, paths: list[str]) -> None:
        keep = next(folder for number in count(1) if not (folder := self.keep / str(number)).exists())
        older = set(json.loads(self._folders.read_bytes() or b"[]"))
        for path in paths:
            (keep / path).parent.mkdir(parents=True, exist_ok=True)
            (self._git.folder / path).move(keep / path)
            self._prune(folders_of(path), older)

    def _prune(self, folders: list[str], older: Container[str]) -> None:
        """A script may take an empty folder for its finished work, or count on one that `setup` made."""
        if not any(folder in older for folder in folders):
            for folder in folders:
                if any((self._git.folder / folder).iterdir()):
                    break
                (self._git.folder / folder).rmdir()

    def _untouched(self) -> dict[str, _Left]:
        recorded = self._read().items()
        return {path: left for path, left in recorded if left.signature in (None, self._signature(path))}

    def _read(self) -> dict[str, _Left]:
        saved = self._record.read_bytes() if self._record.exists() else b""
        return {path: _Left(*left) for path, left in json.loads(saved or b"{}").items()}

    def _signature(self, path: str) -> str:
        status = status_of(self._git.folder, path)
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if status else "deleted"


def _write(file: Path, value: object) -> None:
    write_whole(file, json.dumps(value).encode())  # msgspec refuses the file names that are not UTF-8
