"""An open project: its places, its store and its configuration."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from shlex import quote
from typing import TYPE_CHECKING

from specdojo.config.in_force import ConfigFile
from specdojo.core.config import Config
from specdojo.core.events import Based, Cleared, Event, Held
from specdojo.core.names import did_you_mean
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task
from specdojo.errors import GitError, InputError, LogError, SpecdojoError
from specdojo.store.projection import Projection
from specdojo.store.store import Store
from specdojo.system import clock, locks, repositories, shared_holds
from specdojo.system.layout import Layout

if TYPE_CHECKING:
    from specdojo.git.command import Git

_SHARE_SECONDS = 5


class Workspace:
    def __init__(self, layout: Layout, warn: Callable[[str], None]) -> None:
        try:
            layout.state.mkdir(mode=0o700, exist_ok=True)
            (layout.state / "locks").mkdir(exist_ok=True)
        except OSError as error:
            raise LogError(f"Can't make {error.filename}: {error.strerror}.") from None
        self.layout = layout
        self.warn = warn
        self.store = Store(layout.state, warn, self.share)
        self._shared_at: float | None = None
        self.config_file = ConfigFile(layout, self.git, self._logged_base)

    @property
    def config(self) -> Config:
        return self.config_file.in_force().config or Config()

    @property
    def config_note(self) -> str | None:
        """Says so if the file in the checkout is not the configuration in force."""
        return self.config_file.note()

    def pool(self, board: Projection, config: Config | None = None, *, heeds_pause: bool = True) -> AgentPool:
        config = config or self.config
        others = shared_holds.of_others(self.layout, config)
        elsewhere = {name: [hold.as_seen_elsewhere for hold in holds] for name, holds in others.items()}
        return AgentPool(config, board, clock.now(), heeds_pause=heeds_pause, elsewhere=elsewhere)

    def share(self, news: Sequence[Event] = ()) -> None:
        """Copies the project's path and holds for the user's other repositories.

        A change of a hold is copied at once. Otherwise this only restores, now and then, what has been deleted.
        """
        scopes = {event.scope for event in news if isinstance(event, Held | Cleared)}
        is_recent = self._shared_at is not None and time.monotonic() - self._shared_at < _SHARE_SECONDS
        if (is_recent and not scopes) or self.layout.unlisted.exists():
            return
        self._shared_at = time.monotonic()
        repositories.register(self.layout)
        with suppress(SpecdojoError):  # whatever the command does next reports that, if it matters
            self.store.read(
                lambda board: shared_holds.publish(self.layout, board.project, lambda: self.config, scopes)
            )

    @property
    def is_configured(self) -> bool:
        return self.layout.config.exists() or self.config_file.in_force().config is not None

    def task(self, task_id: str) -> Task:
        return self.store.read(lambda board: require(board, task_id))

    def abandoned(self) -> list[str]:
        """The tasks whose runner has died."""
        return self.store.read(
            lambda board: [t.id for t in board.running() if not has_runner(self.layout, t)]
        )

    def history(self, task_id: str, last: int | None = None) -> list[Event]:
        return self.store.events_of(lambda board: require(board, task_id), last)

    def git(self) -> Git:
        from specdojo.git.command import Git

        return Git(self.layout.root)

    def _logged_base(self) -> str | None:
        return self.store.read(lambda board: board.project.base)

    def base(self) -> str:
        """The branch that work lands on. Unless configured, it is the one checked out when first asked."""
        base = self.config.base or self._logged_base()
        if base is None:
            if (branch := self.git().current_branch()) is None:
                raise GitError(
                    f"No branch is checked out. Check one out, or set `base` in {self.layout.config}."
                )
            self.store.append(
                lambda board: [] if board.project.base else [Based(at=clock.now(), branch=branch)]
            )
            return self.base()
        return base

    def existing_base(self) -> str:
        if problem := self.base_problem(base := self.base()):
            raise GitError(problem)
        return base

    def base_problem(self, base: str) -> str | None:
        git = self.git()
        if git.tip(base):
            return None
        if git.current_branch() == base:
            return f"The branch {base} has no commit yet for tasks to start from. Make one."
        remedy = f"Run `git branch {quote(base)}`, or correct `base` in {self.layout.config}."
        return f"There is no base branch {base}. {remedy}"


def has_runner(layout: Layout, task: Task) -> bool:
    """Ask while reading the store: otherwise a run that has just ended looks abandoned."""
    return locks.is_held(layout.task_lock(task.id))


def require(board: Projection, task_id: str) -> Task:
    task = board.find(task_id)
    if task is None:
        hint = did_you_mean(task_id, board.ids()) or " `specdojo exec status` lists the tasks."
        raise InputError(f"There is no task {task_id}.{hint}")
    return task
