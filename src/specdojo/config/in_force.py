"""Which configuration applies. It runs commands, so one that arrives by checking out another branch never does."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from specdojo.config.reading import parse_config
from specdojo.config.toml import MIB, read_text
from specdojo.core.config import Config
from specdojo.errors import InputError
from specdojo.system.layout import Layout, linked_git_dir, write_whole

if TYPE_CHECKING:
    from specdojo.git.command import Git

_RECHECK_SECONDS = 2
_SWITCH_SECONDS = 0.3


class InForce(Struct, frozen=True):
    """`config` is None if there has never been one. `instead_of` says why the file doesn't count, if it doesn't."""

    config: Config | None
    instead_of: str | None = None


class ConfigFile:
    """Git is asked only if the file differs from our copy of the last one in force."""

    def __init__(self, layout: Layout, git: Callable[[], Git], logged_base: Callable[[], str | None]) -> None:
        self._layout = layout
        self._git = git
        self._logged_base = logged_base
        self._copy = layout.state / "config-in-force.toml"
        self._known: tuple[object, float, InForce] | None = None

    def in_force(self) -> InForce:
        version, known = _version(self._layout.config), self._known
        if known is None or known[0] != version or (known[2].instead_of and time.monotonic() > known[1]):
            self._known = known = version, time.monotonic() + _RECHECK_SECONDS, self._decide(version)
        return known[2]

    def adopt(self) -> Config:
        """Puts the file in force, wherever it came from."""
        self._known = None
        return self._adopt(read_text(self._layout.config, MIB))

    def _adopt(self, text: str) -> Config:
        config = parse_config(text, self._layout.config)
        with suppress(OSError):  # status must work on a full disk
            write_whole(self._copy, text.encode(), durably=True)
        return config

    def _decide(self, version: object) -> InForce:
        file = self._layout.config
        last = read_text(self._copy, MIB) if self._copy.exists() else None
        if version is None:
            return InForce(None) if last is None else InForce(parse_config(last, self._copy), "it is gone")
        try:
            text: str | InputError = read_text(file, MIB)
        except InputError as error:
            text = error  # which matters only if the file counts
        if last is not None and text == last:
            return InForce(parse_config(last, file))
        config = None if last is None else parse_config(last, self._copy)
        git = self._git()
        named = config or (parse_config(text, file) if isinstance(text, str) else Config())
        base = named.base or self._logged_base() or git.current_branch()
        doubt = base and (self._doubt(git, base) or (_version(file) != version and "it is being changed"))
        if doubt and (config := config or self._committed(git, base or "")):
            return InForce(config, doubt)
        if isinstance(text, InputError):
            raise text
        return InForce(self._adopt(text))

    def _doubt(self, git: Git, base: str) -> str | None:
        root, file = self._layout.root, self._layout.config
        # A switch writes the files first, then the index, and moves HEAD last.
        if (linked_git_dir(root) or self._layout.common).joinpath("index.lock").exists():
            return f"git is at work in {root}"
        for path in {path.relative_to(root) for path in (file, file.resolve()) if path.is_relative_to(root)}:
            if git.resolve(f":{path}") != (head := git.resolve(f"HEAD:{path}")):
                time.sleep(_SWITCH_SECONDS)
                head = git.resolve(f"HEAD:{path}")
            if head != git.resolve(f"refs/heads/{base}:{path}") and git.tip(base):
                return f"the commit that is checked out has another version of it than {base} has"
        return None

    def _committed(self, git: Git, base: str) -> Config | None:
        """With none in force yet, the base's own is the one to trust."""
        path = self._layout.config.relative_to(self._layout.root)
        found = git.attempt("cat-file", "blob", f"refs/heads/{base}:{path}")
        return self._adopt(found.out.removeprefix("\N{BYTE ORDER MARK}")) if found.ok else None


def _version(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
