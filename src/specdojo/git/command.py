"""Runs git."""

import os
import re
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from specdojo.errors import GitError
from specdojo.system.files import tail

# Inside a git hook these are set, and would point every command at the wrong checkout, or give it a wrong date.
_LOCATING = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_AUTHOR_DATE",
}
# Nobody is there to close an editor or to type a password.
_NO_PROMPTS = {
    "GIT_EDITOR": "true",
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_SETTINGS = (
    "core.fsync=committed,reference",  # a worktree is removed on the strength of its commit
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",  # its daemon would outlive a worktree
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "submodule.recurse=false",
)
# However the person keeps their own index, ours is plain and has every file.
_PLAIN_INDEX = tuple(
    f"{key}=false"
    for key in (
        "core.sparseCheckout",
        "index.sparse",
        "core.splitIndex",
        "core.untrackedCache",
        "core.ignoreStat",
    )
)
_OLDEST = 2, 38
_STAND_IN_IDENTITY = "user.name=specdojo", "user.email=specdojo@localhost"


class GitKilledError(GitError):
    """Git was killed from outside, as when memory runs out. That says nothing about the repository."""


def environment() -> dict[str, str]:
    """This process's environment, for a child that finds its repository by its working directory."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def unattended() -> dict[str, str]:
    """The same, for a child whose git must not ask anything."""
    return environment() | _NO_PROMPTS


def nul_separated(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def literal(paths: Iterable[str]) -> list[str]:
    """Pathspecs that match just these names, whatever characters they have."""
    return [f":(literal){path}" for path in paths]


class Result(Struct, frozen=True):
    ok: bool
    out: str
    err: str


class Git(Struct, frozen=True):
    """Git in one folder. The descriptor `lock` stays held until git ends, even if we are killed."""

    folder: Path
    lock: int | None = None
    timeout: float = 600
    settings: tuple[str, ...] = _SETTINGS
    variables: dict[str, str] = {}

    def at(self, folder: Path) -> Git:
        """The git of whichever repository that folder is."""
        return replace(self, folder=folder, variables={})

    def over(self, common: Path, folder: Path, index: Path) -> Git:
        """The repository `common`, with another folder and index. It ignores any `.git` in that folder."""
        places = {"GIT_DIR": str(common), "GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index)}
        return replace(self, folder=folder, variables=places, settings=self.settings + _PLAIN_INDEX)

    def with_variables(self, **variables: str | Path) -> Git:
        return replace(
            self, variables=self.variables | {name: str(value) for name, value in variables.items()}
        )

    def with_identity(self) -> Git:
        """One that can commit even where nobody has told git a name."""
        if self.attempt("var", "GIT_COMMITTER_IDENT").ok:
            return self
        return replace(self, settings=self.settings + _STAND_IN_IDENTITY)

    def command(self, *args: str | Path) -> list[str | Path]:
        options = [word for setting in self.settings for word in ("-c", setting)]
        return ["git", "--no-optional-locks", "-C", self.folder, *options, *args]

    def attempt(self, *args: str | Path, stdin: str | bytes = "") -> Result:
        # Errors go to a file, because they may be endless, and a filter's daemon would keep a pipe open.
        with tempfile.TemporaryFile() as err, _input(os.fsencode(stdin)) as given:
            try:
                process = subprocess.Popen(
                    self.command(*args),
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=err,
                    env=unattended() | self.variables,
                    pass_fds=[] if self.lock is None else [self.lock],
                    start_new_session=True,  # Ctrl-C must not stop git halfway through a person's checkout
                )
            except FileNotFoundError:
                raise GitError("git is not on PATH. Install it.") from None
            try:
                out = _read_until(process, time.monotonic() + self.timeout)
            finally:
                code = process.wait()  # also after Ctrl-C: whoever tidies up must not race with git
            errors = tail(err).strip()
        # Git or one of its helpers was killed. Callers would take a failure for git's answer.
        if code in (-signal.SIGKILL, 128 + signal.SIGKILL) or (code and " died of signal 9" in errors):
            _signal(process.pid, signal.SIGKILL)  # the others must not go on alone
            raise GitKilledError(f"git was killed in {self.folder}. Try again.")
        ended = f"\ngit was ended by signal {-code}; its time limit is `timeout`" if code < 0 else ""
        return Result(code == 0, os.fsdecode(out), errors + ended)

    def __call__(self, *args: str | Path, stdin: str | bytes = "") -> str:
        result = self.attempt(*args, stdin=stdin)
        if not result.ok:
            raise GitError(f"git {args[0]} failed in {self.folder}: {result.err or result.out.strip()}")
        return result.out.removesuffix("\n")

    def attended(self, *args: str, stdin: str) -> str:
        """On the person's terminal, where a key's passphrase can be asked for."""
        env = environment() | self.variables
        done = subprocess.run(self.command(*args), input=os.fsencode(stdin), env=env, capture_output=True)
        if done.returncode:
            raise GitError(f"git {args[0]} failed in {self.folder}: {os.fsdecode(done.stderr).strip()}")
        return done.stdout.decode().strip()

    def paths(self, command: str, *args: str, stdin: str = "") -> list[str]:
        return self(command, "-z", *args, stdin=stdin).split("\0")[:-1]

    def check_version(self) -> str:
        version = self("version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
            raise GitError(f"{version} is too old. Install {_OLDEST[0]}.{_OLDEST[1]} or later.")
        return version

    def hooks_folder(self) -> Path:
        as_configured = replace(self, settings=())
        return Path(as_configured("rev-parse", "--path-format=absolute", "--git-path", "hooks"))

    def resolve(self, name: str) -> str | None:
        return self.attempt("rev-parse", "--quiet", "--verify", "--end-of-options", name).out.strip() or None

    def tip(self, branch: str) -> str | None:
        return self.attempt("show-ref", "--verify", "--hash", f"refs/heads/{branch}").out.strip() or None

    def contains(self, commit: str, ancestor: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", ancestor, commit).ok

    def merge_base(self, commit: str, *others: str) -> str | None:
        return self.attempt("merge-base", commit, *others).out.strip() or None

    def differences(self, tree: str, other: str) -> list[str]:
        return self.paths("diff-tree", "-r", "--name-only", "--no-renames", tree, other, "--")

    def current_branch(self) -> str | None:
        return self.attempt("symbolic-ref", "-q", "HEAD").out.strip().removeprefix("refs/heads/") or None

    def uncommitted(self, *pathspecs: str) -> list[str]:
        """Every path that differs from what is checked out, staged or not."""
        options = "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"
        return [entry[3:] for entry in self.paths("status", *options, "--", *pathspecs)]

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


@contextmanager
def _input(content: bytes) -> Iterator[IO[bytes] | int]:
    if not content:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


def _read_until(process: subprocess.Popen[bytes], deadline: float) -> bytes:
    """All its output. `communicate` would do, but with a timeout it polls, which doubles the cost of a short call."""
    assert process.stdout is not None
    chunks = []
    with process.stdout as pipe, selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while selector.select(max(deadline - time.monotonic(), 0)):
            if not (chunk := os.read(pipe.fileno(), 1 << 16)):
                break
            chunks.append(chunk)
        else:
            _signal(process.pid, signal.SIGTERM)
    return b"".join(chunks)


def _signal(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
