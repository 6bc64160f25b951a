"""Reads a TOML file into a type."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from specdojo.core.config import Duration
from specdojo.errors import InputError
from specdojo.limits.durations import parse_duration

MIB = 1024 * 1024
_LONGEST_DAYS = 3660
_PASTED = {
    "```": "Remove the Markdown fence.",
    "\N{NO-BREAK SPACE}": "The line has a no-break space. Type a plain one in its place.",
    "\N{IDEOGRAPHIC SPACE}": "The line has a full-width space. Type a plain one in its place.",
    "“": 'The line has curly quotes. Type straight ones (") in their place.',
}


def read_text(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = (
                file.read(most_bytes + 1) if not path.is_file() or path.stat().st_size <= most_bytes else None
            )
        if content is None or len(content) > most_bytes:
            raise InputError(f"{path} is over the limit of {most_bytes // MIB} MiB.")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}). Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml[T](path: Path, shape: type[T], most_bytes: int) -> T:
    return parse_toml(read_text(path, most_bytes), path, shape)


def parse_toml[T](text: str, path: Path, shape: type[T]) -> T:
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1]
        causes = (f"\n{cause}" for sign, cause in _PASTED.items() if sign in line)
        raise InputError(
            f"{path}, line {error.lineno}: {error.msg}, in: {line.strip()[:100]}{next(causes, '')}"
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    try:
        return _convert(data, shape)
    except msgspec.ValidationError:
        from specdojo.config.spelling import respell

    try:
        return _convert(respell(data, msgspec.inspect.type_info(shape), "", _convert), shape)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None


def shell_problem(command: str | None) -> str | None:
    """What would keep a shell from reading the command as it looks."""
    if command and "\N{NO-BREAK SPACE}" in command:
        return "has a no-break space, which a shell takes for a letter. Type a plain one in its place."
    return None


def _convert[T](data: object, shape: type[T]) -> T:
    return msgspec.convert(data, shape, strict=False, dec_hook=_duration)


def _duration(shape: type, value: Any) -> Duration:
    length = parse_duration(value) if isinstance(value, str) else None
    if length is None:
        raise ValueError(f'{value!r} is not a duration. Give it a unit, as in "90s", "15m" or "1h 30m"')
    if length.days > _LONGEST_DAYS:
        raise ValueError(f"{value!r} is over the limit of ten years")
    return Duration(seconds=length.total_seconds())
