"""Runs git."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Timer

from msgspec import Struct
from msgspec.structs import replace

from specdojo.errors import GitError

# Inside a git hook these are set, and would point every command at the wrong checkout.
_LOCATING = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
}
_SETTINGS = (
    "core.fsync=committed,reference",  # a worktree is removed on the strength of its commit
    # Background work would outlive a worktree, and race with the other runs.
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
)
# The shell keeps the lock as its input. Git doesn't get it, or a hook's daemon would hold it for good.
_WRAPPER = 'git "$@" <"$0"; exit $?'
_NOT_FOUND = 127
_STAND_IN_IDENTITY = "user.name=specdojo", "user.email=specdojo@localhost"


class GitKilledError(GitError):
    """Git was killed from outside, as when memory runs out. That says nothing about the repository."""


def environment() -> dict[str, str]:
    """This process's environment, for a child that finds its repository by its working directory."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs that match just these names, whatever characters they have."""
    return [f":(literal){path}" for path in paths]


class Result(Struct, frozen=True):
    ok: bool
    out: str
    err: str

    @property
    def said(self) -> str:
        return f"{self.out}{self.err}".strip()


class StatusEntry(Struct, frozen=True):
    """One line of `git status`."""

    code: str
    path: str

    @property
    def untracked(self) -> bool:
        return self.code == "??"

    @property
    def unmerged(self) -> bool:
        return "U" in self.code or self.code in ("AA", "DD")


class Git(Struct, frozen=True):
    """Git in one folder. The descriptor `lock` stays held until git ends, even if we are killed."""

    folder: Path
    lock: int | None = None
    timeout: float = 600
    settings: tuple[str, ...] = _SETTINGS

    def at(self, folder: Path) -> Git:
        return replace(self, folder=folder)

    def with_identity(self) -> Git:
        """One that can commit even where nobody has told git a name."""
        if self.attempt("var", "GIT_COMMITTER_IDENT").ok:
            return self
        return replace(self, settings=self.settings + _STAND_IN_IDENTITY)

    def attempt(self, *args: str | Path, stdin: str = "") -> Result:
        result = self._run(*args, stdin=stdin)
        if not result.ok and "/commondir" in result.err and self._mend_commondirs():
            return self._run(*args, stdin=stdin)
        return result

    def _mend_commondirs(self) -> bool:
        """A killed `worktree add` can leave this file empty, and git then fails for every worktree."""
        common = self.folder / self._run("rev-parse", "--git-common-dir").out.removesuffix("\n")
        empty = [file for file in common.glob("worktrees/*/commondir") if not file.stat().st_size]
        for file in empty:
            file.write_text("../..\n")
        return bool(empty)

    def _run(self, *args: str | Path, stdin: str = "") -> Result:
        options = [word for setting in self.settings for word in ("-c", setting)]
        # Files, because a hook's background process would keep a pipe open.
        with (
            tempfile.NamedTemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            given.write(os.fsencode(stdin))
            given.flush()
            command = ["--no-optional-locks", "-C", self.folder, *options, *args]
            process = subprocess.Popen(
                ["/bin/sh", "-c", _WRAPPER, given.name if stdin else os.devnull, *command],
                stdin=subprocess.DEVNULL if self.lock is None else self.lock,
                stdout=out,
                stderr=err,
                env=environment(),
                start_new_session=True,  # Ctrl-C must not stop git halfway through a person's checkout
            )
            deadline = Timer(self.timeout, _signal, [process.pid, signal.SIGTERM])
            deadline.daemon = True
            deadline.start()
            code = process.wait()
            deadline.cancel()
            out.seek(0)
            err.seek(0)
            errors = os.fsdecode(err.read())
            if code == _NOT_FOUND and not shutil.which("git"):
                raise GitError("git is not on PATH. Install it.")
            # Git or one of its helpers was killed. Callers would take a failure for git's answer.
            if code in (-signal.SIGKILL, 128 + signal.SIGKILL) or (code and " died of signal 9" in errors):
                _signal(process.pid, signal.SIGKILL)  # the others must not go on alone
                raise GitKilledError(f"git was killed in {self.folder}. Try again.")
            ended = f"\ngit was ended by signal {-code}; its time limit is `timeout`" if code < 0 else ""
            return Result(code == 0, os.fsdecode(out.read()), errors + ended)

    def __call__(self, *args: str | Path, stdin: str = "") -> str:
        result = self.attempt(*args, stdin=stdin)
        if not result.ok:
            raise GitError(f"git {args[0]} failed in {self.folder}: {result.said}")
        return result.out.removesuffix("\n")

    def paths(self, command: str, *args: str) -> list[str]:
        return self(command, "-z", *args).split("\0")[:-1]

    def unstage(self, paths: Iterable[str]) -> None:
        """Give it at least one path: to git, none means all."""
        pathspecs = "\0".join(literal(paths))
        self("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=pathspecs)

    def tip(self, branch: str) -> str | None:
        return self.attempt("show-ref", "--verify", "--hash", f"refs/heads/{branch}").out.strip() or None

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", ancestor, commit).ok

    def current_branch(self) -> str | None:
        return self.attempt("symbolic-ref", "-q", "HEAD").out.strip().removeprefix("refs/heads/") or None

    def status(self) -> tuple[str, list[StatusEntry]]:
        """The branch that is checked out, and every path that differs from it."""
        header, *entries = self.paths("status", "--porcelain", "--branch", "--no-renames", "-uall")
        return header[3:].partition("...")[0], [StatusEntry(entry[:2], entry[3:]) for entry in entries]

    def checkouts(self) -> dict[str, Path]:
        """Where each branch is checked out."""
        found, folder = {}, Path()
        for line in self("worktree", "list", "--porcelain", "-z").split("\0"):
            key, _, value = line.partition(" ")
            if key == "worktree":
                folder = Path(value)
            elif key == "branch":
                found[value.removeprefix("refs/heads/")] = folder
        return found


def _signal(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
