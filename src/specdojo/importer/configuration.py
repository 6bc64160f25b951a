"""Adds the imported settings to `.specdojo/config.toml`, after whatever is there."""

from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w
from msgspec import Struct, structs

from specdojo.config.reading import read_config
from specdojo.core.config import Config, Duration
from specdojo.errors import InputError, RefusedError
from specdojo.git.command import Git
from specdojo.importer.source import Source
from specdojo.text.phrases import listing, span

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


class Draft(Struct, frozen=True):
    """The whole file as it will be, and what that means."""

    content: bytes
    config: Config


def draft_config(source: Source, settings: Config, path: Path, git: Git) -> Draft:
    """The existing text is kept to the byte, and wins over an imported setting of the same name."""
    if path.exists():
        present, content, general = read_config(path), path.read_bytes(), {}
    else:
        present, content, general = Config(), b"", _general(git)
        source.left_out.append(
            f"Runs without a time limit: `timeout` ends one after {span(present.timeout)}."
        )

    blocks = [tomli_w.dumps(general)] if general else []
    clashes = []
    if present.cooldown:
        clashes += [
            f"cooldown.{k}" for k, wait in settings.cooldown.items() if present.cooldown.get(k) != wait
        ]
    elif settings.cooldown:
        blocks.append(
            tomli_w.dumps({"cooldown": {k: _spelled(wait) for k, wait in settings.cooldown.items()}})
        )
    for group in ("agents", "routines"):
        for name, value in getattr(settings, group).items():
            if name not in getattr(present, group):
                blocks.append(tomli_w.dumps({group: {name: _table(value)}}, multiline_strings=True))
            elif getattr(present, group)[name] != value:
                clashes.append(f"{group}.{name}")
    if clashes:
        source.left_out.append(f"Settings on which {path.name} already has its own say: {listing(clashes)}.")
    if blocks:
        heading = "\n\n" * bool(content) + "# Imported from the TypeScript SpecDojo.\n"
        content += (heading + "\n".join(blocks)).encode()
    return Draft(content, _read_back(content, path))


def _general(git: Git) -> dict[str, Any]:
    # The source installs each tracked lock file's packages in a new worktree.
    locks = git.paths("ls-files", "--", "package-lock.json", "*/package-lock.json")
    installs = [f"npm ci --include=dev --prefix {quote(str(Path(lock).parent))}" for lock in locks]
    table = {
        "base": git.current_branch(),
        "timeout": _spelled(Config().timeout),
        "setup": " && ".join(installs),
    }
    return {key: value for key, value in table.items() if value}


def _table(value: Struct) -> dict[str, Any]:
    """The fields that differ from their defaults."""
    given = {
        f.name: item for f in structs.fields(value) if (item := getattr(value, f.name)) not in (f.default, {})
    }
    return {key: _spelled(item) if isinstance(item, Duration) else item for key, item in given.items()}


def _spelled(length: Duration) -> str:
    """Exactly, in the largest unit that allows that."""
    seconds = round(length.total_seconds())
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if not seconds % size)


def _read_back(content: bytes, path: Path) -> Config:
    with TemporaryDirectory() as folder:
        (trial := Path(folder, path.name)).write_bytes(content)
        try:
            return read_config(trial)
        except InputError as error:
            problem = str(error).replace(str(trial), "the result")
    way_out = " Move it aside, import, and put your settings back." if path.exists() else ""
    raise RefusedError(f"The imported settings can't be added to {path}: {problem.rstrip('.')}.{way_out}")
