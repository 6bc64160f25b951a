"""An open project: its places, its store and its configuration."""

from collections.abc import Callable
from shlex import quote
from typing import TYPE_CHECKING

from specdojo.config.in_force import ConfigFile
from specdojo.core.config import Config
from specdojo.core.events import Based, Event
from specdojo.core.names import did_you_mean
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task
from specdojo.errors import GitError, InputError, LogError
from specdojo.store.projection import Projection
from specdojo.store.store import Store
from specdojo.system import clock, locks
from specdojo.system.layout import Layout

if TYPE_CHECKING:
    from specdojo.git.command import Git


class Workspace:
    def __init__(self, layout: Layout, warn: Callable[[str], None]) -> None:
        try:
            layout.state.mkdir(mode=0o700, exist_ok=True)
            (layout.state / "locks").mkdir(exist_ok=True)
        except OSError as error:
            raise LogError(f"Can't make {error.filename}: {error.strerror}.") from None
        self.layout = layout
        self.warn = warn
        self.store = Store(layout.state, warn)
        self.config_file = ConfigFile(layout, self.git, self._logged_base)

    @property
    def config(self) -> Config:
        return self.config_file.in_force().config or Config()

    @property
    def config_note(self) -> str | None:
        """Says so if the file in the checkout is not the configuration in force."""
        return self.config_file.note()

    def pool(self, board: Projection) -> AgentPool:
        return AgentPool(self.config, board, clock.now())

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
