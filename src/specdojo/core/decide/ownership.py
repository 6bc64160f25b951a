"""Decides whose fault an error is: the task's, or that of its agent, its account or the project."""

import re
import zlib

from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.decide.endings import Ending, StopOrRetry
from specdojo.core.names import agent_scope
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task, TaskQueries
from specdojo.core.values import Cause, Fault, Limit, Stage, State, Suspicion

_TASKS_TO_BLAME_ANOTHER = 3
# An outage may come and go, so it takes several coincidences to blame a task for one.
_STRIKES, _STRIKES_FOR_AN_OUTAGE = 1, 4
_LONG_RUN_SECONDS = 300
_VARYING = re.compile(r"\b[\w-]*\d[\w-]*|\b[\w-]{20,}")  # ids, times and counts


def fingerprint(task: Task, fault: Fault) -> str:
    """The same for the same error, whichever task met it and when."""
    words = fault.reason[:2000].replace(task.worktree or "\0", "")
    words = _VARYING.sub("", re.sub(rf"(?<!\w){re.escape(task.id)}(?!\w)", "", words))
    return f"{zlib.crc32(f'{fault.cause} {words}'.encode(errors='replace')):08x}"


def faulted(
    board: TaskQueries, pool: AgentPool, end: Ending, scope: str, fault: Fault, own: StopOrRetry | None = None
) -> list[e.Event]:
    """Ends a run on an error that may be that of `scope`: its agent, or a step of the project.

    A `failure` is the task's until others meet it too. Any other cause is the scope's until that works for others.
    `own` is the ending if the task is at fault, which by default blocks it.
    """
    task, stall, is_known = end.task, pool.project.stalls.get(scope), fault.cause is not Cause.FAILURE
    suspicion, own = _suspect(pool, end, scope, fault), own or end.failed(fault)
    mark, others = suspicion.fingerprint, []
    if isinstance(own, e.Blocked):
        own = replace(own, suspicion=suspicion)
    elif not (stall and stall.fingerprint == mark):
        return [own]  # a repair or a reminder may yet do

    if suspicion.strikes >= (_STRIKES_FOR_AN_OUTAGE if is_known else _STRIKES):
        return [*(_held(pool, task, scope, fault, mark) if stall else ()), own]
    if not (is_known or stall):
        worked = pool.project.worked.get(scope, 0)
        others = [other for other in board.in_state(State.BLOCKED) if _met_the_same(other, suspicion, worked)]
        if len(others) + 1 < _TASKS_TO_BLAME_ANOTHER:
            return [own]
    msg = f"{_TASKS_TO_BLAME_ANOTHER} tasks have met the same error, so it is not their own"
    return [
        *_held(pool, task, scope, fault, mark),
        *(e.Unblocked(at=end.at, task=other.id, by=e.SPECDOJO, msg=msg) for other in others),
        replace(end.waits(fault), suspicion=suspicion, conversation=own.conversation),
    ]


def _suspect(pool: AgentPool, end: Ending, scope: str, fault: Fault) -> Suspicion:
    """The same error counts against the task if the scope has worked since, or if this run got far."""
    mark, earlier = fingerprint(end.task, fault), end.task.suspicion(scope)
    if not (earlier and earlier.fingerprint == mark):
        return Suspicion(scope=scope, fingerprint=mark, strikes=0)
    report = end.report if fault.cause is Cause.FAILURE and end.stage is Stage.AGENT else None
    got_far = bool(report and (report.tokens or report.seconds > _LONG_RUN_SECONDS))
    strike = got_far or pool.project.worked.get(scope, 0) > earlier.seq
    return Suspicion(scope=scope, fingerprint=mark, strikes=earlier.strikes + strike)


def _met_the_same(task: Task, suspicion: Suspicion, worked: int) -> bool:
    """And was blocked for it, since the scope last worked."""
    found = task.suspicion(suspicion.scope)
    if not (found and task.stop and task.stop.cause in (Cause.FAILURE, Cause.UNFINISHED, Cause.HOOK)):
        return False
    return (found.fingerprint, found.strikes) == (suspicion.fingerprint, 0) and found.seq > worked


def _held(
    pool: AgentPool, task: Task, scope: str, fault: Fault, mark: str = "", limit: Limit | None = None
) -> list[e.Held]:
    """A run that was under way when the fault was last met is no trial, and says nothing new."""
    if (stall := pool.project.stalls.get(scope)) and not faults.is_trial(task, stall):
        return []
    return faults.held(pool.project, pool.config, pool.now, scope, fault, fingerprint=mark, limit=limit)


def worked(pool: AgentPool, task: Task, *scopes: str) -> list[e.Cleared]:
    """The task's run has shown these to be in order."""
    tried = (scope for scope in scopes if faults.is_trial(task, pool.project.stalls.get(scope)))
    return faults.cleared(pool.project, pool.now, *tried)


def timeless(pool: AgentPool, end: Ending, limit: Limit, next_run: str) -> list[e.Event]:
    """A limit for which the provider names no time stops the task that first meets it, and no other."""
    task, scope = end.task, limit.scope or agent_scope(limit.actor)
    ending, fault = end.limited(pool, limit, next_run), Fault(Cause.LIMIT, f"{limit.kind}: {limit.message}")
    if scope in pool.project.stalls:
        if not isinstance(ending, e.Switched):
            ending = replace(end.waits(fault), suspicion=_suspect(pool, end, scope, fault))
    elif (
        limit.scope
        and limit.ends_at
        and not (task.claim and task.claim.stop and task.claim.stop.kind is limit.kind)
    ):
        return [ending]  # its cooldown holds the account, and mostly that is the end of it
    return [*_held(pool, task, scope, fault, limit=limit), ending]
