"""Files that `setup` and `verify` leave in a worktree. They are not committed unless someone edits them."""

import json
import math
from pathlib import Path

from specdojo.git.command import Change, Git
from specdojo.layout import write_whole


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

    def settle(self, ended_ns: float = math.inf) -> None:
        """Call after it has ended, which may be long after a crash. What is newer than its end is a person's."""
        if not self._pending.exists():
            return
        if saved := self._pending.read_bytes():
            work = set(json.loads(saved))
            paths = [change.path for change in self._git.status()[1] if change.path not in work]
            self._write(
                self._record, {p: self._signature(p) for p in paths if self._changed_ns(p) <= ended_ns}
            )
        self._pending.unlink()

    def move_to(self, folder: Path) -> None:
        """Clears them out. They are kept, because an edit that a person makes during `verify` looks the same."""
        changes = self._git.status()[1]
        byproducts = set(changes) - set(self.without(changes))
        for change in byproducts:
            if (file := self._git.folder / change.path).is_file(follow_symlinks=False) or file.is_symlink():
                (folder / change.path).parent.mkdir(parents=True, exist_ok=True)
                file.move(folder / change.path)
        if tracked := [change.path for change in byproducts if change.code in (" M", " D")]:
            self._git.attempt("checkout-index", "-z", "--stdin", stdin="\0".join(tracked))

    def _changed_ns(self, path: str) -> int:
        """For a deleted file, when its folder last changed."""
        file = self._git.folder / path
        return next(p for p in (file, *file.parents) if p.exists(follow_symlinks=False)).lstat().st_ctime_ns

    def _signature(self, path: str) -> str:
        try:
            status = (self._git.folder / path).lstat()
        except OSError:
            return "deleted"
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    @staticmethod
    def _write(file: Path, value: object) -> None:
        write_whole(file, json.dumps(value).encode())  # msgspec refuses the file names that are not UTF-8
