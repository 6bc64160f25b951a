"""A run's output, read in bounded time and memory: only the two ends of each stream."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, Self

type Record = dict[str, Any]

_WINDOW = 512 * 1024
_MOST_LINES = 1000
_LONGEST_SKIP = 32 * 1024 * 1024
# Stands for a last line that doesn't fit the window. Any piece of it could be quoted text.
_OMITTED = '{"type": "omitted"}'


@dataclass(frozen=True)
class Stream:
    """The first and the last whole lines of stdout or stderr. They overlap if the stream is short."""

    head: str = ""
    tail: str = ""

    @classmethod
    def of_text(cls, text: str) -> Self:
        return cls._of(lambda start, stop: text[start:stop], len(text))

    @classmethod
    def of_file(cls, path: Path) -> Self:
        """A file that can't be read is an empty stream."""
        try:
            with path.open("rb") as file:
                # Latin-1 keeps one character per byte while lines are cut.
                raw = cls._of(
                    lambda start, stop: os.pread(file.fileno(), stop - start, start).decode("latin-1"),
                    os.fstat(file.fileno()).st_size,
                )
        except OSError:
            return cls()
        return cls(*(end.encode("latin-1").decode("utf-8-sig", "replace") for end in (raw.head, raw.tail)))

    @classmethod
    def _of(cls, read: Callable[[int, int], str], size: int) -> Self:
        head = read(0, min(size, _WINDOW))
        if size <= _WINDOW:
            return cls(head, head)
        tail = _whole_lines_before(size, read)
        if not tail.strip():
            tail = _whole_lines_before(_start_of_line(size - _WINDOW, read), read) + _OMITTED
        return cls(head.rpartition("\n")[0], tail)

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

    @property
    def is_all_json(self) -> bool:
        return all(_looks_like_json(line) for line in self._last_lines if line.strip())

    @cached_property
    def _last_lines(self) -> list[str]:
        return self.tail.strip().rsplit("\n", _MOST_LINES)[-_MOST_LINES:]


@dataclass(frozen=True, kw_only=True)
class Output:
    """A finished run. `environment` is the agent's, or None if no other file may be read."""

    exit_code: int
    stdout: Stream
    stderr: Stream
    observed_at: datetime
    tz: tzinfo
    environment: Mapping[str, str] | None = None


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
    return found if isinstance(found, int | float) and 0 <= found < 1e15 else None


def status_at(value: object, *path: str) -> int | None:
    found = value_at(value, *path)
    return found if isinstance(found, int) and 400 <= found < 600 else None


def _events(lines: list[str]) -> list[Record]:
    return [event for line in lines for event in events_in(line)]


def _looks_like_json(text: str) -> bool:
    return text.lstrip("\ufeff").startswith(("{", "[{", "[\n"))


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
