"""Values that both events and state are made of."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from specdojo.core.kinds import Kind, ResumeSource

# Stored types use this alias, which is bound at import: freezegun swaps the name `datetime` for a fake.
Instant = Annotated[datetime, Meta(tz=True)]


class State(StrEnum):
    """Where a task stands."""

    TODO = "todo"
    DOING = "doing"
    VERIFYING = "verifying"
    REVIEW = "review"
    DEFERRED = "deferred"
    BLOCKED = "blocked"
    DONE = "done"
    CANCELLED = "cancelled"

    @property
    def closed(self) -> bool:
        return self in (State.DONE, State.CANCELLED)

    @property
    def meets_dependency(self) -> bool:
        return self in (State.REVIEW, State.DONE)


class Stage(StrEnum):
    """Where the next run of a task picks up: in a new worktree, with an agent, or with the work as it is."""

    NEW = "new"
    AGENT = "agent"
    INTEGRATION = "integration"


class Cause(StrEnum):
    """Why a task was stopped, or why a step of the project waits."""

    LIMIT = "limit"
    FAILURE = "failure"
    LOGIN = "login"
    NETWORK = "network"
    PROGRAM = "program"
    QUESTION = "question"
    STUCK = "stuck"
    UNFINISHED = "unfinished"
    SETUP = "setup"
    VERIFY = "verify"
    CONFLICT = "conflict"
    HOOK = "hook"
    NO_CHANGE = "no_change"
    PROTECTED = "protected"
    SUBMODULE = "submodule"
    OTHER_BRANCH = "other_branch"
    DEPENDENCY = "dependency"
    INTERRUPTIONS = "interruptions"
    DEFERRALS = "deferrals"
    MANUAL = "manual"
    BUSY = "busy"
    ERROR = "error"

    @property
    def repairable(self) -> bool:
        """Whether an agent that is told of it may put it right."""
        return self in (Cause.VERIFY, Cause.CONFLICT, Cause.HOOK)


class Fault(Struct, frozen=True, gc=False):
    """Something that keeps work from going on. Code acts on the `cause`, and people read the `reason`."""

    cause: Cause
    reason: str


class Stall(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A fault that is no task's, on which its owner waits. Nobody has said when it will end, so it is tried again.

    Attributes:
        scope: its owner: `agent:NAME`, `account:NAME`, or a step such as `project:verify`.
        failures: how often in a row it has been met, last `at` that time.
        retry_at: when it gets one trial. With none, every tick looks whether it is over.
        settings: a digest of the configuration that failed. Another gets a trial at once.
        fingerprint: tells the same error from another.
        base: for verify, the commit that failed.
        tried: for verify, no change that was finished up to this `seq` cures it.
        limit: the limit that stated no time, if that is the fault.
        seq: that of the event that recorded the last failure, once it is known.
    """

    scope: str
    fault: Fault
    failures: int = 1
    at: Instant
    retry_at: Instant | None = None
    settings: str = ""
    fingerprint: str = ""
    base: str | None = None
    tried: int = 0
    limit: Limit | None = None
    seq: int = 0

    @property
    def name(self) -> str:
        return self.scope.partition(":")[2]

    @property
    def subject(self) -> str:
        return subject_of(self.scope)


def subject_of(scope: str) -> str:
    """Such as "agent claude", or "verify"."""
    return scope.removeprefix("project:").replace(":", " ", 1)


class Suspicion(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A task met an error that may be its own, or that of `scope`.

    Attributes:
        strikes: how often it has met it again after that scope had worked for another task.
        seq: that of the event that recorded it, once it is known.
    """

    scope: str
    fingerprint: str
    strikes: int = 0
    seq: int = 0


class Change(Struct, frozen=True, kw_only=True, gc=False):
    """A task's finished work.

    Attributes:
        commit: the work as one commit. Its parent is what the task started from.
        empty: it changes nothing, which the task allows.
        left_out: new files that are plainly not work, and stay in the worktree.
    """

    commit: str
    empty: bool = False
    left_out: tuple[str, ...] = ()


class TaskSpec(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a task asks for.

    Attributes:
        prompt: what the agent is told.
        title: a line for people. The default is the prompt's first line.
        after: tasks whose work it starts from: they must be in review, or done.
        agents: who may take it, in order of preference. Empty means every agent.
        verify: a shell command that must pass as well as the project's `verify`.
        estimate: hours of work, for the critical-first order.
        earliest_start: hours into the plan at which it can start, for that order only.
        allow_empty: a run that changes nothing finishes the task.
        human: no agent takes it.
    """

    prompt: str
    title: str = ""
    after: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    verify: str | None = None
    estimate: float = 1.0
    earliest_start: float = 0.0
    allow_empty: bool = False
    human: bool = False

    @property
    def headline(self) -> str:
        return self.title or self.prompt[:200].strip().partition("\n")[0][:72].rstrip()


class Limit(Struct, frozen=True, kw_only=True, gc=False):
    """A limit that an agent met.

    Attributes:
        kind: which kind of limit.
        message: the provider's words.
        actor: who met it.
        provider: that agent's provider.
        scope: what it holds: `account:NAME`, `agent:NAME`, or nothing but the run.
        resume_at: when it ends, exactly as stated.
        resume_source: who stated that.
        ends_at: when it is safe to launch again, never before `resume_at`.
        met_in: the repository that met it, if that is another.
    """

    kind: Kind
    message: str
    actor: str
    provider: str | None = None
    scope: str | None = None
    resume_at: Instant | None = None
    resume_source: ResumeSource | None = None
    ends_at: Instant | None = None
    met_in: str | UnsetType = UNSET

    @property
    def resumable(self) -> bool:
        return self.kind.retryable and self.ends_at is not None

    def lasts_beyond(self, moment: datetime | None) -> bool:
        """Whether it is still in force after `moment`, where None is the end of time."""
        return moment is not None and (self.ends_at is None or self.ends_at > moment)
