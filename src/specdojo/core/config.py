"""The project's configuration, as `.specdojo/config.toml` spells it."""

from datetime import timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

from specdojo.core.kinds import Kind
from specdojo.core.state import Strategy

ProviderName = Literal["claude", "codex", "gemini", "copilot", "opencode", "custom"]
Action = Literal["exec-resume", "exec-auto", "exec-cycle"]
Positive = Annotated[int, Meta(ge=1)]
Count = Annotated[int, Meta(ge=0)]
Percent = Annotated[float, Meta(gt=0, le=100)]


class Duration(timedelta):
    """A length of time that a file gives in words, such as "1h 30m"."""


class Ceilings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For a window of some hours, and for any longer one."""

    session: Percent | None = None
    weekly: Percent | None = None


class Agent(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    provider: ProviderName
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    model: str | None = None
    account: str | None = None
    env: dict[str, str] = {}
    max_concurrency: Positive | None = None
    stop_at_percent: Percent | Ceilings | None = None
    enabled: bool = True
    default: bool = True
    limit_patterns: dict[str, Kind] = {}

    @property
    def account_name(self) -> str:
        return self.account or self.provider


class Routine(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    action: Action
    interval: Duration | None = None
    cron: str | None = None
    timezone: str | None = None
    enabled: bool = True
    parallel: Positive | None = None
    strategy: Strategy = "critical-first"
    loop: bool = True


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    base: str | None = None
    parallel: Positive = 1
    timeout: Duration = Duration(hours=2)
    idle_timeout: Duration | None = None
    setup: str | None = None
    setup_inputs: tuple[str, ...] = ()
    verify: str | None = None
    land: Literal["review", "merge"] = "review"
    notify: str | None = None
    repair_rounds: Count = 1
    max_deferrals: Count = 20
    max_interruptions: Count = 5
    instructions: str = ""
    hours: str | None = None
    resume_quota: bool = False
    stop_at_percent: Percent | Ceilings | None = None
    cooldown: dict[Kind, Duration] = {}
    agents: dict[str, Agent] = {}
    routines: dict[str, Routine] = {}
