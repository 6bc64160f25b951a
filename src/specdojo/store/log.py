"""`events.jsonl`: one event a line, only ever appended to. Callers hold the lock."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from specdojo.core.events import FORMAT, AnyEvent, Event, Opened
from specdojo.errors import InputError, LogError
from specdojo.system import clock

if TYPE_CHECKING:
    from mmap import mmap

_TAIL_BYTES = 256


class Stamp(Struct, frozen=True, array_like=True):
    """A position in a log, with enough of the file's identity to notice when it was replaced or edited."""

    seq: int = 0
    position: int = 0
    inode: int = 0
    modified_ns: int = 0
    tail: bytes = b""


@cache
def decoder() -> msgspec.json.Decoder[Event]:
    return msgspec.json.Decoder(AnyEvent)


def encode(event: Event) -> bytes:
    return round_trip(event)[0]


def round_trip(event: Event) -> tuple[bytes, Event]:
    """The event's line, and the event as it reads back: a line that doesn't would break every replay."""
    try:
        line = msgspec.json.encode(event, enc_hook=clock.exact)  # the hook is for subclasses of datetime
        return line + b"\n", decoder().decode(line)
    except (ValueError, TypeError) as error:
        raise InputError(f"This {event.type} event can't be recorded: {error}.") from None


def sync(descriptor: int) -> None:
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, full_sync)  # on macOS, fsync stops at the drive's cache
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._batch = path.with_suffix(".batch")

    def _identity(self) -> tuple[int, int, int]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return 0, 0, 0
        return status.st_size, status.st_ino, status.st_mtime_ns

    def size(self) -> int:
        return self._identity()[0]

    def ends_at(self, stamp: Stamp) -> bool:
        return self._identity() == (stamp.position, stamp.inode, stamp.modified_ns)

    def continues(self, stamp: Stamp) -> bool:
        """Whether this is the stamped log with more appended."""
        size, inode, _ = self._identity()
        return inode == stamp.inode and size > stamp.position and self._before(stamp.position) == stamp.tail

    def stamp(self, seq: int) -> Stamp:
        """A stamp for the log's end, where event `seq` is."""
        size, inode, modified_ns = self._identity()
        return Stamp(seq, size, inode, modified_ns, self._before(size))

    def _before(self, position: int) -> bytes:
        if not position:
            return b""
        start = max(0, position - _TAIL_BYTES)
        with self.path.open("rb", buffering=0) as file:
            return os.pread(file.fileno(), position - start, start)

    def mend_tail(self) -> Path | None:
        """Undoes an append that a crash cut short. Returns where its remains were set aside."""
        size = whole = self.size()
        if self._batch.exists():
            with suppress(ValueError):  # if the record itself is torn, the batch was never begun
                start, end = msgspec.json.decode(self._batch.read_bytes(), type=tuple[int, int])
                whole = start if start < size < end else size
        if size and whole == size and not self._before(size).endswith(b"\n"):
            whole = self._end_of_whole_lines()
        if whole >= size:
            return None
        aside = self.path.with_name("events.torn")
        with self._mapped() as content, aside.open("ab") as torn:
            torn.write(content[whole:] + b"\n")
        os.truncate(self.path, whole)
        return aside

    def _end_of_whole_lines(self) -> int:
        """A last line that lacks only its newline is given one."""
        with self._mapped() as content:
            start = content.rfind(b"\n") + 1
            try:
                msgspec.json.decode(content[start:], type=dict)
            except ValueError:
                return start
        self.append([b"\n"])
        return self.size()

    def read(self, after: Stamp) -> Iterator[tuple[int, Event]]:
        """The events after a position, each with its offset."""
        if not self.size():
            return
        decode, seq, offset = decoder().decode, after.seq, after.position
        with self.path.open("rb") as file:
            file.seek(offset)
            for line in file:
                try:
                    event = decode(line)
                except ValueError as error:
                    if not line.isspace():
                        raise self._unreadable(offset, error) from None
                else:
                    seq += 1
                    if type(event) is Opened:
                        self.check_format(event.format)
                    if event.seq != seq:
                        raise self.damaged(offset, f"it has seq {event.seq} where {seq} belongs")
                    yield offset, event
                offset += len(line)

    def read_at(self, offsets: Iterable[int]) -> list[Event]:
        events = []
        with self.path.open("rb") as file:
            for offset in offsets:
                file.seek(offset)
                events.append(decoder().decode(file.readline()))
        return events

    def last(self, most: int | None) -> list[Event]:
        """The last events, or all."""
        if most is None or not self.size():
            return [event for _, event in self.read(Stamp())]
        with self._mapped() as content:
            start = len(content)
            for _ in range(most):
                start = content.rfind(b"\n", 0, max(start - 1, 0)) + 1
            return decoder().decode_lines(content[start:])

    def _mapped(self) -> mmap:
        from mmap import ACCESS_READ, mmap

        with self.path.open("rb") as file:
            return mmap(file.fileno(), 0, access=ACCESS_READ)

    def append(self, lines: list[bytes]) -> None:
        """Writes the lines to disk, or none of them."""
        rest = memoryview(b"".join(lines))
        with self.path.open("ab", buffering=0) as file:
            start = file.tell()
            self._announce((start, start + len(rest)) if len(lines) > 1 else None)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                sync(file.fileno())
            except BaseException:
                file.truncate(start)
                raise
        if len(lines) > 1:
            self._batch.unlink()
        if not start:
            sync_folder(self.path.parent.parent)

    def replace_with(self, other: Path) -> None:
        self._announce(None)
        other.replace(self.path)
        sync_folder(self.path.parent)

    def _announce(self, batch: tuple[int, int] | None) -> None:
        """Records where a batch of lines will go, so that `mend_tail` can tell half of one from a whole."""
        if batch:
            with self._batch.open("wb", buffering=0) as record:
                record.write(msgspec.json.encode(batch))
                sync(record.fileno())
        elif self._batch.exists():
            self._batch.unlink()  # of a batch that failed, whose place this line takes
        else:
            return
        sync_folder(self.path.parent)

    def check_format(self, version: int) -> None:
        if version > FORMAT:
            raise LogError(
                f"{self.path} was written by a newer version, in format {version}; "
                f"this one reads format {FORMAT}. Upgrade specdojo."
            )

    def _unreadable(self, offset: int, error: ValueError) -> LogError:
        if str(error).endswith("`$.type`"):
            problem = f"its event type is unknown ({error}). If a newer version wrote it, upgrade specdojo"
            return self.damaged(offset, problem)
        return self.damaged(offset, str(error))

    def damaged(self, offset: int, problem: str) -> LogError:
        number = 1
        with self.path.open("rb") as file:
            while chunk := file.read(min(1 << 20, offset - file.tell())):
                number += chunk.count(b"\n")
        return LogError(
            f"{self.path}, line {number}, can't be read: {problem.rstrip('.')}.\n"
            "Nothing was changed. Correct the line, or run `specdojo exec rebuild --repair`, "
            "which keeps a copy of the original."
        )
