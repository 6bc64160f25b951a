"""Files that `setup` and `verify` leave in a worktree. They are not committed unless someone edits them."""

import json
import math
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from specdojo.git.command import Change, Git
from specdojo.git.paths import changed_ns
from specdojo.layout import write_whole


class _Left(NamedTuple):
    by: str
    signature: str | None  # None while it is being cleared out, which a crash may leave half done


class Byproducts:
    """Those that are cleared out go to `keep`: an edit that a person makes during `verify` looks the same."""

    def __init__(self, git: Git, admin: Path, keep: Path) -> None:
        self._git = git
        self._keep = keep
        self._record = admin / "specdojo-byproducts"
        self._pending = admin / "specdojo-work"  # while a command runs: its name, then the earlier work

    def paths(self, by: str | None = None) -> set[str]:
        """What all commands, or that one, have left."""
        return {path for path, left in self._untouched().items() if by in (None, left.by)}

    def without(self, changes: list[Change]) -> list[Change]:
        paths = self.paths()
        return [change for change in changes if change.path not in paths]

    def expect(self, command: str) -> None:
        """Call before a command runs."""
        _write(self._record, self._untouched())
        work = self.without(self._git.status()[1])
        _write(self._pending, [command, *(change.path for change in work)])

    def settle(self, ended_ns: float = math.inf) -> None:
        """Call after it has ended, which may be long after a crash. What is newer than its end is a person's."""
        if not self._pending.exists():
            return
        if saved := self._pending.read_bytes():
            command, *work = json.loads(saved)
            earlier, paths = self._read(), {change.path for change in self._git.status()[1]} - set(work)
            left = {
                path: _Left(earlier[path].by if path in earlier else command, self._signature(path))
                for path in paths
                if changed_ns(self._git.folder / path) <= ended_ns
            }
            _write(self._record, left)
        self._pending.unlink()

    def forget(self, paths: Container[str]) -> None:
        """From now on these count as work, like those that someone has edited."""
        _write(self._record, {path: left for path, left in self._untouched().items() if path not in paths})

    def clear(self, paths: set[str]) -> None:
        """Puts those of `paths()` back as they were committed. A submodule is left as it is."""
        folder = self._git.folder
        if not (files := {path for path in paths if not (folder / path).is_dir(follow_symlinks=False)}):
            return
        left = self._read()
        _write(self._record, left | {path: _Left(left[path].by, None) for path in files})
        self._git.unstage(files)
        changes = [change for change in self._git.status()[1] if change.path in files]
        for change in changes:
            if (folder / change.path).exists(follow_symlinks=False):
                (self._keep / change.path).parent.mkdir(parents=True, exist_ok=True)
                (folder / change.path).move(self._keep / change.path)
        if tracked := [change.path for change in changes if change.code != "??"]:
            self._git("checkout-index", "-z", "--stdin", stdin="\0".join(tracked))
        self.forget(files)

    def _untouched(self) -> dict[str, _Left]:
        recorded = self._read().items()
        return {path: left for path, left in recorded if left.signature in (None, self._signature(path))}

    def _read(self) -> dict[str, _Left]:
        saved = self._record.read_bytes() if self._record.exists() else b""
        return {path: _Left(*left) for path, left in json.loads(saved or b"{}").items()}

    def _signature(self, path: str) -> str:
        try:
            status = (self._git.folder / path).lstat()
        except OSError:
            return "deleted"
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _write(file: Path, value: object) -> None:
    write_whole(file, json.dumps(value).encode())  # msgspec refuses the file names that are not UTF-8
