"""What a finished run came to."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.values import Instant


class Window(Struct, frozen=True):
    """How much of one usage window is spent, as the agent's CLI reported it."""

    name: str
    used_percent: float
    resets_at: Instant | None = None


class Outcome(Struct, frozen=True, kw_only=True):
    """How a run ended, and the evidence for it.

    Attributes:
        kind: success, failure, or the kind of limit.
        message: the run's final error, in the provider's words.
        rule: which rule decided, for people.
        reset_at: the stated end of the limit, in UTC. Never an estimate.
        reset_source: whether `reset_at` was stated as a reset time or as a delay.
        to_the_minute: `reset_at` was printed without seconds, so the limit may last 59 s longer.
        model_only: the limit names one model, and the rest of the account still works.
        trouble: a failure that has its own remedy.
        denied: the files that the agent was not allowed to edit, if its CLI tells.
        usage: the account's usage windows, if the run reported any.
    """

    kind: Kind
    message: str = ""
    rule: str = ""
    reset_at: datetime | None = None
    reset_source: ResumeSource | None = None
    to_the_minute: bool = False
    model_only: bool = False
    trouble: Literal["login", "lost_conversation"] | None = None
    denied: tuple[str, ...] = ()
    usage: tuple[Window, ...] = ()
