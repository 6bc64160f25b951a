"""Files that `setup` and `verify` leave in a worktree. They are not committed unless someone edits them."""

import json
from pathlib import Path

from specdojo.git.command import Change, Git


class Byproducts:
    def __init__(self, git: Git, admin: Path) -> None:
        self._git = git
        self._record = admin / "specdojo-byproducts"  # each path, with the signature that it was left with
        self._pending = admin / "specdojo-work"  # while a command runs: the work from before it

    @property
    def recorded(self) -> bool:
        return self._record.exists()

    def without(self, changes: list[Change]) -> list[Change]:
        left = json.loads(self._record.read_bytes() or b"{}") if self.recorded else {}
        return [c for c in changes if c.path not in left or left[c.path] != self._signature(c.path)]

    def expect(self) -> None:
        """Call before a command runs."""
        self._write(self._pending, [change.path for change in self.without(self._git.status()[1])])

    def settle(self) -> None:
        """Call after it has ended, which may be after a crash."""
        if not self._pending.exists():
            return
        if saved := self._pending.read_bytes():
            work = set(json.loads(saved))
            left = [change.path for change in self._git.status()[1] if change.path not in work]
            self._write(self._record, {path: self._signature(path) for path in left})
        self._pending.unlink()

    def _signature(self, path: str) -> str:
        try:
            status = (self._git.folder / path).lstat()
        except OSError:
            return "deleted"
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    @staticmethod
    def _write(file: Path, value: object) -> None:
        draft = file.with_suffix(".new")
        draft.write_text(json.dumps(value))  # msgspec refuses the file names that are not UTF-8
        draft.replace(file)
