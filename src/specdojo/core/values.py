"""Values that both events and state are made of."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from specdojo.core.kinds import Kind, ResumeSource

# Stored types use this alias, which is bound at import: freezegun swaps the name `datetime` for a fake.
Instant = Annotated[datetime, Meta(tz=True)]


class State(StrEnum):
    """Where a task stands."""

    TODO = "todo"
    DOING = "doing"
    DEFERRED = "deferred"
    BLOCKED = "blocked"
    DONE = "done"
    CANCELLED = "cancelled"

    @property
    def closed(self) -> bool:
        return self in (State.DONE, State.CANCELLED)


class Stage(StrEnum):
    """Where the next run of a task picks up."""

    NEW = "new"
    AGENT = "agent"
    INTEGRATION = "integration"


class TaskSpec(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a task asks for.

    Attributes:
        prompt: what the agent is told.
        title: a line for people. The default is the prompt's first line.
        after: tasks whose work must be on the base branch first.
        agents: who may take it, in order of preference. Empty means every agent.
        verify: a shell command that replaces the project's `verify`.
        estimate: hours of work, for the critical-first order.
        earliest_start: hours into the plan at which it can start, for that order only.
        allow_empty: a run that changes nothing completes the task.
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
    """

    kind: Kind
    message: str
    actor: str
    provider: str | None = None
    scope: str | None = None
    resume_at: Instant | None = None
    resume_source: ResumeSource | None = None
    ends_at: Instant | None = None

    @property
    def resumable(self) -> bool:
        return self.kind.retryable and self.ends_at is not None

    def lasts_beyond(self, moment: datetime | None) -> bool:
        """Whether it is still in force after `moment`, where None is the end of time."""
        return moment is not None and (self.ends_at is None or self.ends_at > moment)
