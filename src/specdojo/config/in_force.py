"""Which configuration applies. It runs commands, so one that arrives by checking out another branch never does."""

import os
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
        git = self._git()
        config = self._committed(git) if last is None else parse_config(last, self._copy)
        base = (config.base or self._logged_base() or self._main_line(git)) if config else None
        doubt = base and (self._doubt(git, base) or (_version(file) != version and "it is being changed"))
        if doubt:
            return InForce(config, doubt)
        if isinstance(text, InputError):
            raise text
        return InForce(self._adopt(text))

    def note(self) -> str | None:
        """Why the file is not in force; or that it is only because it was, while the base has another by now."""
        found = self.in_force()
        if found.instead_of:
            way_out = " Read it, and `specdojo config adopt` puts it in force." * self._layout.config.exists()
            return f"The last configuration stays in force, and not {self._layout.config}: {found.instead_of}.{way_out}"
        base = (found.config.base or self._logged_base()) if found.config else None
        if not base or self._is_on(base):
            return None
        git, path = self._git(), self._layout.config.relative_to(self._layout.root)
        if git.attempt("diff", "--name-only", f"HEAD...refs/heads/{base}", "--", path).out:
            return f"{base} has a newer {path} than the one in force. It applies once you check that out."
        return None

    @property
    def _git_dir(self) -> Path:
        return linked_git_dir(self._layout.root) or self._layout.common

    def _is_on(self, branch: str) -> bool:
        return (self._git_dir / "HEAD").read_bytes() == os.fsencode(f"ref: refs/heads/{branch}\n")

    def _doubt(self, git: Git, base: str) -> str | None:
        root, file = self._layout.root, self._layout.config
        # A switch writes the files first, then the index, and moves HEAD last.
        if any((self._git_dir / name).exists() for name in ("index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD")):
            return f"git is at work in {root}"
        for path in {path.relative_to(root) for path in (file, file.resolve()) if path.is_relative_to(root)}:
            if git.resolve(f":{path}") != (head := git.resolve(f"HEAD:{path}")):
                time.sleep(_SWITCH_SECONDS)
                head = git.resolve(f"HEAD:{path}")
            if head != git.resolve(f"refs/heads/{base}:{path}") and git.tip(base):
                return f"the commit that is checked out has another version of it than {base} has"
        return None

    def _committed(self, git: Git) -> Config | None:
        """With none in force yet, that of the repository's main line: a file can't vouch for itself."""
        path, branch = (
            self._layout.config.relative_to(self._layout.root),
            self._logged_base() or self._main_line(git),
        )
        for ref in (f"refs/heads/{branch}", "refs/remotes/origin/HEAD"):
            if (found := git.attempt("cat-file", "blob", f"{ref}:{path}")).ok:
                with suppress(InputError):  # the file may be what mends it
                    return self._adopt(found.out.removeprefix("\N{BYTE ORDER MARK}"))
        return None

    def _main_line(self, git: Git) -> str | None:
        default = (
            git.attempt("symbolic-ref", "--short", "refs/remotes/origin/HEAD").out.strip().partition("/")[2]
        )
        return next(filter(git.tip, filter(None, [default, "main", "master"])), None) or git.current_branch()


def _version(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError, NotADirectoryError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
