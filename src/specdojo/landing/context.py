"""What the steps of landing share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event as Flag

from msgspec.structs import replace

from specdojo.checkout.worktree import Worktree
from specdojo.core.config import Config
from specdojo.core.decide.endings import MAX_REASON
from specdojo.core.events import Event
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task
from specdojo.errors import GitError, InputError
from specdojo.git.command import Git
from specdojo.store.projection import Projection
from specdojo.system import locks
from specdojo.system.secrets import redact
from specdojo.workspace import Workspace

_POLL_SECONDS = 0.05


class StopRequestedError(Exception):
    """The command was asked to stop."""


@dataclass(kw_only=True)
class Context:
    """One command's view of the project. All its threads share it.

    Attributes:
        announce: receives each event that the command appends.
        stopping: set once the command is to stop.
        heeds_pause: false for a command that names its task, which heeds only a pause that comes later.
        without_sandbox: the agents whose sandbox has failed to start.
    """

    workspace: Workspace
    announce: Callable[[Event], None] = lambda _: None
    stopping: Flag = field(default_factory=Flag)
    heeds_pause: bool = True
    without_sandbox: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.layout, self.store = self.workspace.layout, self.workspace.store
        self._seen: set[tuple[str, ...]] = set()
        self._last_good = self.workspace.config
        self._pause = self.store.read(lambda board: board.project.pause)
        self._git = self.workspace.git()
        self._git.check_version()
        self._git = self._git.with_identity()
        self.base = self.workspace.existing_base()

    @property
    def config(self) -> Config:
        with suppress(InputError):  # a slip while editing the file must not end the night's work
            self._last_good = self.workspace.config
        return self._last_good

    def pool(self, board: Projection, config: Config | None = None) -> AgentPool:
        is_newly_paused = board.project.pause not in (None, self._pause)
        return self.workspace.pool(
            board, config or self.config, heeds_pause=self.heeds_pause or is_newly_paused
        )

    def git(self, lock: int | None = None) -> Git:
        return replace(self._git, lock=lock, timeout=max(self.config.timeout.total_seconds(), 60))

    @contextmanager
    def locked(self, lock: Path) -> Iterator[Git]:
        """Waits for a lock. The git that it gives keeps that lock, should it outlive us."""
        descriptor = locks.acquire(lock)
        try:
            yield self.git(descriptor)
        finally:
            locks.release(descriptor)

    @contextmanager
    def idle_worktree(self, task: Task, patience: float = 0) -> Iterator[Worktree | None]:
        """The task's worktree, unless a run has it. Its runner may take `patience` seconds to let go."""
        descriptor = locks.try_lock(self.layout.task_lock(task.id))
        for _ in range(round(patience / _POLL_SECONDS)):
            if descriptor is not None or self.stopping.wait(_POLL_SECONDS):
                break
            descriptor = locks.try_lock(self.layout.task_lock(task.id))
        if descriptor is None:
            yield None
            return
        try:
            unclaimed = self.workspace.task(task.id).claim is None
            yield Worktree(self.layout, self.git(descriptor), task, self.base) if unclaimed else None
        finally:
            locks.release(descriptor)

    def append[E: Event](self, decide: Callable[[Projection], Sequence[E]]) -> list[E]:
        events = self.store.append(decide)
        for event in events:
            self.announce(event)
        return events

    def reason(self, text: object) -> str:
        """Text from a program, made fit for the log."""
        return redact(str(text), self.config)[:MAX_REASON]

    def pack_objects(self) -> None:
        """As git does after a commit of its own: only if there are many, and in the background."""
        with suppress(GitError):
            self.git().attempt("gc", "--auto", "--quiet")

    def is_first_time(self, *what: str) -> bool:
        """For second chances, of which there must be no more than one."""
        first = what not in self._seen
        self._seen.add(what)
        return first

    def check(self) -> None:
        if self.stopping.is_set():
            raise StopRequestedError
