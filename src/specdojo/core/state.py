"""What the events add up to."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from specdojo.core.events import Accepting, Fired, Measured, Paused
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.outcome import Cost, Verdict
from specdojo.core.values import (
    Cause,
    Change,
    Fault,
    Instant,
    Limit,
    Stage,
    Stall,
    State,
    Suspicion,
    TaskSpec,
)

Strategy = Literal["critical-first", "fifo"]


class Claim(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The work in progress on a task that is `doing`."""

    run: str | None = None
    agent: str | None = None
    seq: int = 0  # at which its present run began
    stop: Stop | None = None  # the one that it was resumed from
    without_sandbox: bool = False  # since it has failed to start
    limits: tuple[Limit, ...] = ()  # those that earlier agents of this claim have met


class Stop(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Why a task is `deferred` or `blocked`, and until when."""

    reason: str = ""
    cause: Cause | None = None
    unblocked_by: str | None = None
    msg: str = ""
    dropped: tuple[str, ...] = ()
    kind: Kind | None = None
    limit: Limit | None = None  # as it was stated, whatever a person has scheduled or blocked since
    resume_at: Instant | None = None
    resume_source: ResumeSource | None = None
    due_at: Instant | None = None
    at_once: bool = False  # due whatever the clock says, even if it is set back

    def is_due(self, now: datetime) -> bool:
        return self.at_once or (self.due_at is not None and self.due_at <= now)


class Advice(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a person said on unblocking or reopening a task, and the agent's words that this answers."""

    msg: str
    answers: str = ""


class Task(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    id: str
    spec: TaskSpec
    added: int  # the `seq` at which it was queued
    since: Instant
    state: State = State.TODO
    claim: Claim | None = None
    stop: Stop | None = None
    actor: str | None = None
    provider: str | None = None
    stage: Stage = Stage.NEW
    worktree: str | None = None
    conversations: tuple[tuple[str, str], ...] = ()  # (agent, id), valid in this worktree only
    to_repair: Fault | None = None
    advice: tuple[Advice, ...] = ()
    verdict: Verdict | None = None  # of the agent that last called it done
    denied: tuple[str, ...] = ()
    cost: Cost = Cost()
    included: tuple[str, ...] = ()  # files that a person has let in
    change: Change | None = None  # its latest
    finished: int = 0  # the `seq` at which that was made
    last_run: str | None = None  # and the run that made it
    checks: tuple[str, ...] = ()  # the commands that it passed
    place: int | None = None  # orders the review stack, and is kept through a repair
    behind: tuple[str, ...] = ()  # the tasks that its change waits for
    in_turn: bool = False  # it waits only for its turn to be repaired, and doesn't build on those
    waived: tuple[str, ...] = ()  # cancelled tasks in its `after` that a person has let it go on without
    has_landed: bool = False  # even if it was reopened since
    commit: str | None = None
    attempts: int = 0
    deferrals: int = 0
    interruptions: int = 0
    repairs: int = 0
    restarts: int = 0  # how often a new conversation could not go on
    suspicions: tuple[Suspicion, ...] = ()
    reminders: int = 0  # how often in a row it was asked to go on

    @property
    def run(self) -> str | None:
        return self.claim.run if self.claim else None

    def suspicion(self, scope: str) -> Suspicion | None:
        return next((found for found in self.suspicions if found.scope == scope), None)

    def conversation(self, agent: str) -> str | None:
        return dict(self.conversations).get(agent)


class Night(Struct, frozen=True):
    """The latest stretch of agents' runs, from the start of the first to the end of the last."""

    since: Instant
    until: Instant
    runs: int = 0
    cost: Cost = Cost()


class ProjectState(Struct, frozen=True, kw_only=True):
    """What is known of the project beside its tasks."""

    format: int = 0
    base: str | None = None
    holds: dict[str, Limit] = {}
    usage: dict[str, Measured] = {}
    firings: dict[str, Fired] = {}
    stalls: dict[str, Stall] = {}
    worked: dict[str, int] = {}  # for each scope, the `seq` since which it is known to have worked
    pause: Paused | None = None
    accepting: Accepting | None = None
    night: Night | None = None


class TaskQueries(Protocol):
    """The present state, as decisions see it."""

    @property
    def project(self) -> ProjectState: ...

    def find(self, task_id: str) -> Task | None:
        """The task with this id, in any letter case."""

    def size(self) -> int:
        """How many tasks there are."""

    def in_state(self, state: State) -> Iterator[Task]:
        """The tasks in a state, in the order in which they were added."""

    def count(self, state: State) -> int:
        """How many tasks are in a state."""

    def with_changes(self) -> list[Task]:
        """The open tasks that have a change."""

    def count_ready_for(self, wanted: tuple[str, ...]) -> int:
        """How many ready tasks have that list of `agents`."""

    def agent_lists(self) -> list[tuple[str, ...]]:
        """The distinct `agents` lists of the ready agent tasks."""

    def running(self) -> list[Task]:
        """The tasks that have a run."""

    def due(self, now: datetime) -> Iterator[Task]:
        """The deferred tasks whose time has come, longest waiting first."""

    def ready(self, strategy: Strategy, takeable: Callable[[tuple[str, ...]], bool]) -> Iterator[Task]:
        """The agent tasks that could start, in order, where `takeable` accepts their list of agents."""

    def unmet(self, task_id: str) -> list[str]:
        """The dependencies that are neither in review nor done."""
