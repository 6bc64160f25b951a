"""A run's output, read in bounded memory: the two ends of each stream, or one event at a time."""

import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

type Record = dict[str, Any]

_WINDOW = 512 * 1024
_MOST_LINES = 1000
_LINES_THAT_TELL = 200
_LONGEST_EVENT = 8 * 1024 * 1024
_LONGEST_SKIP = 32 * 1024 * 1024
# Stands for a last line that doesn't fit the window. Any piece of it could be quoted text.
_OMITTED = '{"type": "omitted"}'


@dataclass(frozen=True)
class Stream:
    """The first and the last whole lines of stdout or stderr. They overlap if the stream is short."""

    head: str = ""
    tail: str = ""
    lines_backwards: Callable[[], Iterator[str]] = lambda: iter(())

    @classmethod
    def of_text(cls, text: str) -> Self:
        return cls._of(lambda start, stop: text[start:stop], len(text))

    @classmethod
    def of_file(cls, path: Path) -> Self:
        """A file that can't be read is an empty stream."""

        def read(start: int, stop: int) -> str:
            # Latin-1 keeps one character per byte while lines are cut.
            return read_file(path, start, stop).decode("latin-1")

        def decode(text: str) -> str:
            return text.encode("latin-1").decode("utf-8-sig", "replace")

        try:
            raw = cls._of(read, path.stat().st_size)
        except OSError:
            return cls()
        return cls(decode(raw.head), decode(raw.tail), lambda: map(decode, raw.lines_backwards()))

    @classmethod
    def _of(cls, read: Callable[[int, int], str], size: int) -> Self:
        head = read(0, min(size, _WINDOW))
        lines = partial(_lines_backwards, size, read)
        if size <= _WINDOW:
            return cls(head, head, lines)
        tail = _whole_lines_before(size, read)
        if not tail.strip():
            tail = _whole_lines_before(_start_of_line(size - _WINDOW, read), read) + _OMITTED
        return cls(head.rpartition("\n")[0], tail, lines)

    def events_backwards(self, mentioning: str = "") -> Iterator[Record]:
        """Every event, the last one first. `mentioning` saves parsing the lines that lack it."""
        if self.is_events:
            for line in self.lines_backwards():
                if mentioning in line:
                    yield from reversed(events_in(line))

    def last_event(self, *types: str) -> Record:
        """The last event of one of these types that is the main agent's, or an empty one."""
        events = self.events_backwards()
        return next((e for e in events if e.get("type") in types and not is_a_subagents(e)), {})

    @cached_property
    def first_events(self) -> list[Record]:
        return _events(self.head.split("\n", _MOST_LINES)[:_MOST_LINES])

    @cached_property
    def last_events(self) -> list[Record]:
        """The JSON events at the end, the last one first. Events quoted in mid-text are not among them."""
        lines = self._last_lines
        if lines[-1].rstrip() in ("}", "]"):  # One document, pretty-printed.
            starts = [n for n, line in enumerate(lines) if line.rstrip() in ("{", "[")]
            return events_in("\n".join(lines[starts[-1] :]))[::-1] if starts else []
        is_json = self.ends_in_json or _looks_like_json(self.head.lstrip())
        return _events(lines)[::-1] if is_json else []

    @property
    def ends_in_json(self) -> bool:
        return _looks_like_json(self._last_lines[-1])

    @cached_property
    def is_events(self) -> bool:
        """Whether this is a CLI's JSON output, perhaps with a wrapper's banner, and no reply that quotes some."""
        majority = 0
        for line in islice(filter(None, map(str.strip, self.lines_backwards())), _LINES_THAT_TELL):
            if _looks_like_json(line):
                majority += '"type":' in line
            elif line.endswith((":", "```")):
                return False
            else:
                majority -= 1
        return majority > 0

    def last_text(self, length: int) -> str:
        """The last whole lines: at least `length` characters, if there are so many."""
        lines = []
        for line in self.lines_backwards():
            lines.append(line)
            if (length := length - len(line) - 1) <= 0:
                break
        return "\n".join(reversed(lines))

    @cached_property
    def _last_lines(self) -> list[str]:
        return self.tail.strip().rsplit("\n", _MOST_LINES)[-_MOST_LINES:]


@dataclass(frozen=True, kw_only=True)
class Output:
    """A finished run.

    Attributes:
        environment: the agent's, or None if no other file may be read.
        folder: where its output is, and whatever else the CLI was asked to write.
        result: the file in which a custom agent may have left its verdict.
    """

    exit_code: int
    stdout: Stream
    stderr: Stream
    observed_at: datetime
    tz: tzinfo
    environment: Mapping[str, str] | None = None
    folder: Path | None = None
    result: Path | None = None


def read_file(path: Path, start: int, stop: int) -> bytes:
    """Part of a regular file. Anything else is empty: an agent may have put a FIFO in its place."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            is_regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
            return os.pread(descriptor, stop - start, start) if is_regular else b""
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def is_a_subagents(event: Record) -> bool:
    marks = (
        event.get("parent_tool_use_id"),
        event.get("agentId"),
        value_at(event, "data", "parentToolCallId"),
    )
    return any(marks)


def events_in(line: str) -> list[Record]:
    """The JSON object that `line` holds, or those in its array."""
    if not _looks_like_json(line):
        return []
    try:
        value = json.loads(line.lstrip("\ufeff"))
    except ValueError, RecursionError:
        return []
    return [event for event in (value if isinstance(value, list) else [value]) if isinstance(event, dict)]


def value_at(value: object, *path: str) -> object:
    """What nested objects hold under `path`, or None. No CLI's format is stable enough to trust."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str:
    found = value_at(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: object, *path: str) -> list[object]:
    found = value_at(value, *path)
    return found if isinstance(found, list) else []


def number_at(value: object, *path: str) -> float | None:
    found = value_at(value, *path)
    return found if isinstance(found, int | float) and found is not True and 0 <= found < 1e15 else None


def values_at(value: object, *path: str) -> list[object]:
    """The values of the object under `path`."""
    found = value_at(value, *path)
    return list(found.values()) if isinstance(found, dict) else []


def tokens_in(records: Iterable[object], *keys: str) -> int | None:
    """The sum of these counts over `records`, or None if they have none. A dot separates nested keys."""
    counts = [number_at(record, *key.split(".")) for record in records for key in keys]
    known = [int(count) for count in counts if count is not None]
    return sum(known) if known else None


def status_at(value: object, *path: str) -> int | None:
    found = value_at(value, *path)
    return found if isinstance(found, int) and 400 <= found < 600 else None


def _events(lines: list[str]) -> list[Record]:
    return [event for line in lines for event in events_in(line)]


def _looks_like_json(text: str) -> bool:
    return text.lstrip("\ufeff").startswith(("{", "[{", "[\n"))


def _lines_backwards(size: int, read: Callable[[int, int], str]) -> Iterator[str]:
    pieces: list[str] = []  # of the line that goes on in an earlier block

    def line_from(beginning: str) -> str:
        is_too_long = len(pieces) > _LONGEST_EVENT // _WINDOW
        return _OMITTED if is_too_long else beginning + "".join(reversed(pieces))

    for stop in range(size, 0, -_WINDOW):
        first, *rest = read(max(0, stop - _WINDOW), stop).split("\n")
        if rest:
            yield line_from(rest.pop())
            yield from reversed(rest)
            pieces.clear()
        if len(pieces) <= _LONGEST_EVENT // _WINDOW:
            pieces.append(first)
    yield line_from("")


def _whole_lines_before(stop: int, read: Callable[[int, int], str]) -> str:
    if stop <= _WINDOW:
        return read(0, stop)
    return read(stop - _WINDOW, stop).partition("\n")[2]


def _start_of_line(inside: int, read: Callable[[int, int], str]) -> int:
    """Where the line around the position `inside` starts, or 0 if that is too far back."""
    for stop in range(inside, max(0, inside - _LONGEST_SKIP), -_WINDOW):
        start = max(0, stop - _WINDOW)
        if (newline := read(start, stop).rfind("\n")) >= 0:
            return start + newline + 1
    return 0
