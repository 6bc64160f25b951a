"""Decisions on what people, and other programs, do to a task by hand."""

from datetime import datetime
from shlex import quote
from typing import Literal

from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.config import Config
from specdojo.core.decide import endings
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.names import did_you_mean
from specdojo.core.outcome import Outcome
from specdojo.core.pool import AgentPool, account_scope, scopes
from specdojo.core.state import Task, TaskQueries
from specdojo.core.values import Cause, Fault, Stage, State
from specdojo.errors import InputError, RefusedError


def claim(task: Task, by: str, msg: str, now: datetime) -> e.Started:
    """Takes a ready task, or a deferred one that is due, with no run."""
    if task.state is State.DOING:
        raise RefusedError(f"Task {task.id} is claimed by {task.actor}. `specdojo exec release` frees it.")
    event = e.Resumed if task.state is State.DEFERRED else e.Claimed
    return event(at=now, task=task.id, by=by, msg=msg, attempts=task.attempts + 1)


def claim_due(board: TaskQueries, pool: AgentPool, by: str) -> list[e.Started]:
    holds, now = pool.project.holds, pool.now
    for task in board.due(now):
        hold = holds.get(task.stop.limit.scope or "") if task.stop and task.stop.limit else None
        if not (task.spec.human or (hold and hold.lasts_beyond(now)) or pool.elsewhere.get(task.actor or "")):
            return [claim(task, by, "", now)]
    return []


def check_holder(task: Task, by: str | None) -> None:
    """Whoever gives a name must be the holder of a task that was claimed by hand."""
    if by is not None and task.claim and task.run is None and by != task.actor:
        raise RefusedError(
            f"Task {task.id} is claimed by {task.actor}, not {by}. `specdojo exec release` frees it."
        )


def block(
    pool: AgentPool,
    task: Task,
    by: str,
    msg: str,
    kind: Kind | None,
    resume_at: datetime | None,
    agent: str | None,
    conversation: str | None,
) -> list[e.Event]:
    """Stops a task: for a person to look at, or on a limit that its holder met. `agent` names whom that holds."""
    config = pool.config
    ending = endings.Ending(
        task=task,
        by=by,
        at=pool.now,
        stage=Stage.AGENT if task.run else task.stage,
        conversation=conversation,
    )
    if kind is None:
        if resume_at or agent:
            raise InputError("A resume time or an agent belongs to a limit. Give its kind too.")
        return [ending.failed(Fault(Cause.MANUAL, msg or f"blocked by {by}"))]
    if not kind.is_limit:
        raise InputError(f"{kind} is not a kind of limit.")
    if agent is not None:
        check_agent(config, agent)

    source = ResumeSource.MANUAL if resume_at else None
    outcome = Outcome(
        kind=kind, message=msg or f"{kind} recorded by {by}", reset_at=resume_at, reset_source=source
    )
    limit = endings.limit_from(outcome, config, agent or task.actor or by, task, pool.now)
    if agent is None:
        limit = replace(limit, scope=None)
    return [*endings.hold(pool, limit), ending.stopped_by(limit, defer=limit.resumable)]


def unblock(
    board: TaskQueries, task: Task, by: str, msg: str, at: datetime | Literal["reset"] | None, now: datetime
) -> list[e.Event]:
    """Makes a task due. The person has the last word, so the hold that stopped the task ends by then too."""
    limit = task.stop.limit if task.stop else None
    if at != "reset":
        resume_at = due_at = at
    elif limit and limit.resume_at:
        resume_at, due_at = limit.resume_at, limit.ends_at
    else:
        raise RefusedError(f"Task {task.id} has no stated reset time. Give a time: --at 'tomorrow 9am'.")

    events: list[e.Event] = [
        e.Unblocked(at=now, task=task.id, by=by, msg=msg, resume_at=resume_at, due_at=due_at)
    ]
    if limit and limit.scope and (held := board.project.holds.get(limit.scope)) and held.kind is limit.kind:
        # An earlier unblock may have cut the hold short, and a later limit may have drawn it out.
        stated = held if held.lasts_beyond(limit.ends_at) or limit.ends_at is None else limit
        ends_at = due_at if at != "reset" and stated.lasts_beyond(due_at or now) else stated.ends_at
        if at is None and held.lasts_beyond(now):
            events.append(e.Cleared(at=now, scope=limit.scope, by=by))
        elif at and ends_at != held.ends_at:
            events.append(e.Held(at=now, scope=limit.scope, limit=replace(stated, ends_at=ends_at)))
    if at is None:
        events += faults.tried_at_once(board.project, now)
    if task.spec.human and at is None:
        events.append(e.Resumed(at=now, task=task.id, by=task.actor or by, attempts=task.attempts))
    return events


def unblock_all(
    board: TaskQueries,
    tasks: list[Task],
    by: str,
    msg: str,
    at: datetime | Literal["reset"] | None,
    now: datetime,
) -> list[e.Event]:
    """Tasks that wait on one hold end it only once."""
    events = [event for task in tasks for event in unblock(board, task, by, msg, at, now)]
    return list(dict.fromkeys(events))


def blocked(board: TaskQueries, *, with_reset: bool) -> list[Task]:
    tasks = board.in_state(State.BLOCKED)
    return [
        t
        for t in tasks
        if not with_reset or (t.stop and t.stop.kind and t.stop.limit and t.stop.limit.resume_at)
    ]


def resume_quotas(board: TaskQueries, config: Config, now: datetime) -> list[e.Event]:
    """`resume_quota` stands for a person's `unblock --at reset`, on each task that a quota has blocked."""
    if not config.resume_quota:
        return []
    tasks = [
        t
        for t in board.in_state(State.BLOCKED)
        if waits_for_a_reset(t) and t.deferrals < config.max_deferrals
    ]
    return unblock_all(board, tasks, e.STANDING, "", "reset", now)


def waits_for_a_reset(task: Task) -> bool:
    stop = task.stop
    return (
        stop is not None and stop.kind is Kind.QUOTA_EXHAUSTED and bool(stop.limit and stop.limit.resume_at)
    )


def complete(task: Task, by: str, msg: str, now: datetime) -> e.Completed:
    if task.run:
        raise RefusedError(
            f"{task.actor} is working on task {task.id}. `specdojo exec block {quote(task.id)}` stops it."
        )
    return e.Completed(at=now, task=task.id, by=by, msg=msg)


def check_agent(config: Config, name: str) -> None:
    if name not in (agents := config.agents):
        hint = did_you_mean(name, agents) or " `specdojo agent list` shows them."
        raise InputError(f"There is no agent {name}.{hint}")


def clear(pool: AgentPool, name: str, by: str) -> list[e.Event]:
    """Lifts whatever keeps an agent from being launched."""
    check_agent(pool.config, name)
    holds = pool.project.holds
    lifted = {s for s in scopes(pool.config, name) if s in holds and holds[s].lasts_beyond(pool.now)}
    lifted.update(scope for scope in scopes(pool.config, name) if scope in pool.project.stalls)
    if pool.reserved(name):
        lifted.add(account_scope(pool.config, name))
    return [e.Cleared(at=pool.now, scope=scope, by=by) for scope in sorted(lifted)]
