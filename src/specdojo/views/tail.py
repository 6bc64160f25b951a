"""Reads output that may be huge and may still be growing, in bounded memory."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_BLOCK = 256 * 1024
_LONGEST_LINE = 1024 * 1024
_MOST_RECENT_LINES = 200


def _decoded(line: bytes) -> str:
    # A progress bar redraws its line after each carriage return, so only the last drawing counts.
    return line.rstrip(b"\r").rpartition(b"\r")[2].decode(errors="replace")


def recent_lines(path: Path) -> Iterator[str]:
    """The lines at the end of a file, the last one first. A missing file has none."""
    try:
        with path.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - _BLOCK))
            *lines, unfinished = file.read(_BLOCK).split(b"\n")
    except OSError:
        return
    if not unfinished.startswith((b"{", b"[{")):  # half an event can't be read
        lines.append(unfinished)
    whole = lines[1:] if start else lines
    yield from map(_decoded, reversed(whole[-_MOST_RECENT_LINES:]))


class Follower:
    """Reads a file bit by bit, from its `last` lines or its start. It may appear late, or be replaced."""

    def __init__(self, path: Path, last: int | None = None) -> None:
        self._path = path
        self._file = self._open()
        if self._file and last is not None:
            self._file.seek(_start_of_last(self._file, last))

    def _open(self) -> BinaryIO | None:
        try:
            return self._path.open("rb", buffering=0)
        except FileNotFoundError:
            return None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _is_at_path(self, status: os.stat_result) -> bool:
        """Its count of links doesn't tell, since verify's output has one in each task that it concerns."""
        try:
            return os.path.samestat(status, self._path.stat())
        except FileNotFoundError:
            return False

    def news(self) -> Iterator[bytes]:
        """What was written since the last call."""
        if self._file:
            status = os.fstat(self._file.fileno())
            yield from _blocks(self._file, status.st_size)
            if self._is_at_path(status):
                return
            self._file.close()
        self._file = self._open()
        if self._file:
            yield from _blocks(self._file, os.fstat(self._file.fileno()).st_size)


def _blocks(file: BinaryIO, size: int) -> Iterator[bytes]:
    while file.tell() < size and (block := file.read(_BLOCK)):
        yield block


def _start_of_last(file: BinaryIO, lines: int) -> int:
    size = file.seek(0, os.SEEK_END)
    if not lines:
        return size
    for stop in range(size - 1, 0, -_BLOCK):  # the final newline starts no line
        start = file.seek(max(0, stop - _BLOCK))
        before, *after = file.read(stop - start).rsplit(b"\n", lines)
        lines -= len(after)
        if not lines:
            return start + len(before) + 1
    return 0


class LineBuffer:
    """Makes lines of blocks. A line too long to hold is replaced by a remark."""

    def __init__(self) -> None:
        self._start = b""
        self._length = 0

    def feed(self, block: bytes) -> list[str]:
        """The lines that this block completes. An empty block is the end, and completes the last."""
        if not block:
            return [self._take()] if self._length else []
        first, *others = block.split(b"\n")
        self._extend(first)
        if not others:
            return []
        lines = [self._take(), *map(_decoded, others[:-1])]
        self._extend(others[-1])
        return lines

    def _extend(self, piece: bytes) -> None:
        if self._length <= _LONGEST_LINE:
            self._start += piece
        self._length += len(piece)

    def _take(self) -> str:
        start, length = self._start, self._length
        self._start, self._length = b"", 0
        if length > _LONGEST_LINE:
            return f"(a line of {length / 1e6:,.1f} MB, which --raw shows) {_decoded(start[:40])}…"
        return _decoded(start)
