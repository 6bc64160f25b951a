"""What a finished run came to."""

from datetime import datetime
from math import inf
from typing import Literal

from msgspec import Struct

from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.values import Instant


class Window(Struct, frozen=True):
    """How much of one usage window is spent, as the agent's CLI reported it."""

    name: str
    used_percent: float
    resets_at: Instant | None = None

    @property
    def is_session(self) -> bool:
        return self.name.endswith("-hour")


class Verdict(Struct, frozen=True):
    """An agent's last word on its task. `subject` is its suggestion for the commit."""

    status: Literal["done", "question", "stuck"]
    summary: str
    subject: str | None = None


class Cost(Struct, frozen=True, gc=False):
    """What was used, as far as the CLI tells. Tokens are input, cached or not, and output."""

    tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: Cost) -> Cost:
        """What is not known counts as nothing, unless nothing is known."""
        tokens, dollars = [self.tokens, other.tokens], [self.cost_usd, other.cost_usd]
        return Cost(
            None if tokens == [None, None] else sum(filter(None, tokens)),
            None if dollars == [None, None] else round(sum(filter(None, dollars)), 9),
        )

    def since(self, earlier: Cost) -> Cost:
        """Of a running total. One that has gone down was started again."""
        if (self.tokens or inf) < (earlier.tokens or 0) or (self.cost_usd or inf) < (earlier.cost_usd or 0):
            return self
        return Cost(
            self.tokens and self.tokens - (earlier.tokens or 0),
            self.cost_usd and round(self.cost_usd - (earlier.cost_usd or 0), 9),
        )


class RunReport(Struct, frozen=True, kw_only=True, gc=False):
    """What one run of an agent took, and what it said.

    Attributes:
        seconds: from its launch to its end.
        tokens: for this run alone, or None if its CLI doesn't tell.
        cost_usd: likewise. With a subscription it is what the API would have charged.
        denied: the commands and edits that it was refused.
    """

    seconds: float
    tokens: int | None = None
    cost_usd: float | None = None
    denied: tuple[str, ...] = ()
    verdict: Verdict | None = None

    @property
    def cost(self) -> Cost:
        return Cost(self.tokens, self.cost_usd)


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
        denied_commands: the commands that it was not allowed to run, likewise.
        verdict: what the agent said of its task, if the run ended properly and it gave one.
        cost: what the CLI reported.
        cost_is_cumulative: that is for the whole conversation so far, and not for this run alone.
        usage: the account's usage windows, if the run reported any.
    """

    kind: Kind
    message: str = ""
    rule: str = ""
    reset_at: datetime | None = None
    reset_source: ResumeSource | None = None
    to_the_minute: bool = False
    model_only: bool = False
    trouble: Literal["login", "lost_conversation", "network", "unfinished", "sandbox"] | None = None
    denied: tuple[str, ...] = ()
    denied_commands: tuple[str, ...] = ()
    verdict: Verdict | None = None
    cost: Cost = Cost()
    cost_is_cumulative: bool = False
    usage: tuple[Window, ...] = ()
