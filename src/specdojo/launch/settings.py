"""Reads the settings that a user keeps for an agent's CLI, so that ours can be added to them."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from specdojo.errors import InputError

type Table = dict[str, Any]

_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")


def parse_json(text: str, source: object) -> Table:
    """With the comments and trailing commas that some of the CLIs accept."""
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found[1] or " ", text)
    try:
        settings = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}. Correct it.") from None
    if not isinstance(settings, dict):
        raise InputError(f"{source} must be a JSON object. Correct it.")
    return settings


def read_file(file: Path, *, required: bool = False) -> Table:
    try:
        text = file.read_text(encoding="utf-8-sig")
        return tomllib.loads(text) if file.suffix == ".toml" else parse_json(text, file)
    except (OSError, ValueError) as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not required:
            return {}
        reason = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"The agent's settings in {file} can't be read: {reason}. Correct that.") from None


def merged(*layers: Table) -> Table:
    """Tables are merged key by key. Any other value replaces the one before."""
    result: Table = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both else value
    return result


def table_at(settings: Table, path: str, source: object) -> Table:
    """The table at a dotted path; empty if there is none."""
    for key in path.split("."):
        if not isinstance(settings := settings.get(key, {}), dict):
            raise InputError(f"In {source}, `{key}` must be an object. Correct it.")
    return settings


def strings_at(settings: Table, path: str, source: object) -> list[str]:
    """The list at a dotted path; empty if there is none."""
    outer, _, key = path.rpartition(".")
    found = (table_at(settings, outer, source) if outer else settings).get(key, [])
    if not (isinstance(found, list) and all(isinstance(entry, str) for entry in found)):
        raise InputError(f"In {source}, `{path}` must be a list of strings. Correct it.")
    return found
