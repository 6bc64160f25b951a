"""Reads the source's JSON and YAML files into types. Every error names the file."""

import json
import os
import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from specdojo.config.toml import MIB, read_text
from specdojo.errors import InputError

_MOST_BYTES = 64 * MIB


def files_under(folder: Path, pattern: str) -> list[str]:
    """The files at any depth whose names match, in the order in which the source's tool finds them."""
    matches = re.compile(pattern).fullmatch

    def walk(parent: str) -> Iterator[str]:
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            if entry.is_dir():
                yield from walk(entry.path)
            elif matches(entry.name):
                yield entry.path

    try:
        return list(walk(str(folder))) if folder.exists() else []
    except OSError as error:
        raise InputError(f"Can't read {error.filename}: {error.strerror}.") from None


def read_json[T](path: Path, shape: type[T]) -> T:
    try:
        return shaped(path, _plain(json.loads(read_text(path, _MOST_BYTES))), shape)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None


def read_yaml[T](path: Path, shape: type[T]) -> T:
    try:
        data = _plain(YAML(typ="safe", pure=True).load(read_text(path, _MOST_BYTES)))
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}.") from None
    except (YAMLError, ValueError) as error:  # the latter for a date such as 2026-02-30
        raise InputError(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    return shaped(path, {} if data is None else data, shape)


def shaped[T](path: Path, data: object, shape: type[T]) -> T:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {str(error).replace('`$.', '`')}.") from None


def _plain(value: object) -> object:
    """The value as JSON would hold it, and without the keys that were left empty."""
    match value:
        case dict():
            return {str(key): _plain(item) for key, item in value.items() if item is not None}
        case list():
            return [_plain(item) for item in value]
        case date():
            return value.isoformat()
        case str():
            # The source cuts messages by UTF-16 units, which can leave half of a character.
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case _:
            return value
