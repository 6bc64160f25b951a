"""Who waits on a fault that is no task's, and until when."""

import zlib
from datetime import datetime, timedelta

from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core.config import Config
from specdojo.core.state import ProjectState, Task
from specdojo.core.values import Cause, Fault, Limit, Stall

SETUP, COMMIT, VERIFY, ACCEPT = "project:setup", "project:commit", "project:verify", "project:accept"
FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=5), timedelta(minutes=15)


def _wait_after(cause: Cause, failures: int, cooldown: timedelta | None) -> timedelta | None:
    """None for what can be seen to be over without a trial, and so is looked at on every tick."""
    if cause in (Cause.BUSY, Cause.PROGRAM):
        return None
    backoff: timedelta = min(FIRST_RETRY * 2 ** min(failures - 1, 10), LONGEST_RETRY)
    if cause is Cause.LIMIT:
        return LONGEST_RETRY if cooldown is None else max(backoff, cooldown)
    return backoff


def settings_of(config: Config, scope: str) -> str:
    """Changes when the configuration does in any way that could cure a fault of that scope."""
    owner, _, name = scope.partition(":")
    settings: object
    match owner:
        case "agent":
            settings = config.agents.get(name)
        case "account":
            settings = (
                [agent for agent in config.agents.values() if agent.account_name == name],
                config.cooldown,
            )
        case _:
            settings = (
                config.base,
                config.setup,
                config.setup_inputs,
                config.verify,
                config.timeout,
                config.land,
            )
    return f"{zlib.crc32(repr(settings).encode()):08x}"


def held(
    project: ProjectState,
    config: Config,
    now: datetime,
    scope: str,
    fault: Fault,
    *,
    fingerprint: str = "",
    base: str | None = None,
    tried: int = 0,
    limit: Limit | None = None,
) -> list[e.Held]:
    """Records one more failure. What is looked at on every tick is logged only when its reason changes."""
    earlier, settings = project.stalls.get(scope), settings_of(config, scope)
    failures = earlier.failures + 1 if earlier else 1
    wait = _wait_after(fault.cause, failures, limit.ends_at - now if limit and limit.ends_at else None)
    if (
        earlier
        and wait is None
        and (earlier.fault, earlier.settings, earlier.retry_at) == (fault, settings, None)
    ):
        return []
    stall = Stall(
        scope=scope,
        fault=fault,
        failures=failures,
        at=now,
        retry_at=None if wait is None else now + wait,
        settings=settings,
        fingerprint=fingerprint,
        base=base,
        tried=tried,
        limit=limit,
    )
    return [e.Held(at=now, scope=scope, stall=stall)]


def cleared(project: ProjectState, now: datetime, *scopes: str) -> list[e.Cleared]:
    return [e.Cleared(at=now, scope=scope, by=e.SPECDOJO) for scope in scopes if scope in project.stalls]


def trial_at(stall: Stall, config: Config, now: datetime) -> datetime | None:
    """When the next trial is due, and no earlier than now. None if only a person can bring that about."""
    if stall.settings != settings_of(config, stall.scope) or stall.fault.cause is Cause.BUSY:
        return now
    if stall.retry_at is None:
        return None
    # A clock that is set back draws nothing out.
    return stall.retry_at if stall.at <= now < stall.retry_at else now


def is_due(stall: Stall | None, config: Config, now: datetime) -> bool:
    return stall is None or trial_at(stall, config, now) == now


def is_trial(task: Task, stall: Stall | None) -> bool:
    """Whether the task's run began after the fault was last met."""
    return stall is not None and task.claim is not None and task.claim.seq > stall.seq


def tried_at_once(project: ProjectState, now: datetime) -> list[e.Held]:
    """A person has asked, so every stall gets its next trial now."""
    waiting = (stall for stall in project.stalls.values() if stall.retry_at and stall.retry_at > now)
    return [e.Held(at=now, scope=stall.scope, stall=replace(stall, retry_at=now)) for stall in waiting]
