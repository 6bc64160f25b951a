"""How long a job has written nothing, not counting the time that the machine slept."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from msgspec import Struct, json


class Patience(Struct, frozen=True, kw_only=True):
    """How long an agent may be silent: `idle` at any time, and `after_verdict` once it `has_verdict`.

    It may give that in the file `result`.
    """

    idle: timedelta | None
    after_verdict: timedelta
    has_verdict: Callable[[], bool]
    result: Path


class _Heard(Struct):
    """The size and time of each file, and when they got so, by the monotonic clock."""

    files: list[tuple[int, int]]
    at_ns: int
    lacks_verdict: bool = False


class Silence:
    """One look at a job's files. What it learns is kept in `note`, for the next look by any process."""

    def __init__(self, files: Sequence[Path], note: Path, began_ns: int, began_wall_ns: int) -> None:
        self._note = note
        now, seen = time.monotonic_ns(), list(map(_size_and_time, files))
        heard = None
        with suppress(OSError, ValueError):
            heard = json.decode(note.read_bytes(), type=_Heard)
        if heard is None or heard.files != seen:
            # A file's time is the wall clock's. Counted from the start, a nap since then makes it no older;
            # counted back from now, nor does a clock that was set back before.
            written = max(at for _, at in seen)
            at = max(began_ns, began_ns + written - began_wall_ns, now + written - time.time_ns())
            self._save(heard := _Heard(seen, min(at, now)))
        self._heard = heard
        self.length = timedelta(microseconds=(now - heard.at_ns) // 1000)

    def follows(self, has_verdict: Callable[[], bool]) -> bool:
        """Whether a verdict came before it. Reading the output is slow, so that is done once."""
        if self._heard.lacks_verdict:
            return False
        if has_verdict():
            return True
        self._heard.lacks_verdict = True
        self._save(self._heard)
        return False

    def _save(self, heard: _Heard) -> None:
        with suppress(OSError):
            self._note.write_bytes(json.encode(heard))


def _size_and_time(file: Path) -> tuple[int, int]:
    with suppress(OSError):
        found = os.lstat(file)
        return found.st_size, found.st_mtime_ns
    return 0, 0
