"""Decides whose fault an error is: the task's, or that of its agent, its account or the project."""

import re
import zlib

from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.decide.endings import Ending
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task, TaskQueries
from specdojo.core.values import Cause, Fault, Limit, State, Suspicion

_TASKS_TO_BLAME_AN_AGENT = 3
# An outage may come and go, so it takes several coincidences to blame a task for one.
_STRIKES, _STRIKES_FOR_AN_OUTAGE = 1, 4
_VARYING = re.compile(r"\b[\w-]*(?:\d[\w-]*){6}|\d+")  # ids, times and counts


def fingerprint(task: Task, fault: Fault) -> str:
    """The same for the same error, whichever task met it and when."""
    words = fault.reason[:2000].replace(task.worktree or "\0", "")
    words = _VARYING.sub("", re.sub(rf"(?<!\w){re.escape(task.id)}(?!\w)", "", words))
    return f"{zlib.crc32(f'{fault.cause} {words}'.encode(errors='replace')):08x}"


def faulted(board: TaskQueries, pool: AgentPool, end: Ending, scope: str, fault: Fault) -> list[e.Event]:
    """Ends a run on an error that may be that of `scope`: its agent, or the project's setup."""
    task, project, mark = end.task, pool.project, fingerprint(end.task, fault)
    worked, strikes = project.worked.get(scope, 0), 0
    if (earlier := task.suspicion(scope)) and earlier.fingerprint == mark:
        strikes = earlier.strikes + (worked > earlier.seq)
    suspicion = Suspicion(scope=scope, fingerprint=mark, strikes=strikes)
    own = replace(end.failed(fault), suspicion=suspicion)
    if strikes >= (_STRIKES if fault.cause is Cause.FAILURE else _STRIKES_FOR_AN_OUTAGE):
        return [own]

    stall, others = project.stalls.get(scope), []
    if fault.cause is Cause.FAILURE and not (stall and stall.fingerprint == mark):
        others = [other for other in board.in_state(State.BLOCKED) if _met_the_same(other, suspicion, worked)]
        if len(others) + 1 < _TASKS_TO_BLAME_AN_AGENT:
            return [own]
    msg = f"the same error on {_TASKS_TO_BLAME_AN_AGENT} tasks is taken for the agent's"
    return [
        *(_held(pool, task, scope, fault, mark, anyway=bool(others))),
        *(e.Unblocked(at=end.at, task=other.id, by=e.SPECDOJO, msg=msg) for other in others),
        replace(end.waits(fault), suspicion=suspicion),
    ]


def _met_the_same(task: Task, suspicion: Suspicion, worked: int) -> bool:
    """And was blocked for it, since the agent last worked."""
    found = task.suspicion(suspicion.scope)
    if not (found and task.stop and task.stop.cause is Cause.FAILURE):
        return False
    return (found.fingerprint, found.strikes) == (suspicion.fingerprint, 0) and found.seq > worked


def _held(
    pool: AgentPool, task: Task, scope: str, fault: Fault, mark: str = "", *, anyway: bool = False
) -> list[e.Held]:
    """A run that was under way when the fault was last met is no trial, and says nothing new."""
    if not (anyway or is_trial(pool, task, scope) or scope not in pool.project.stalls):
        return []
    return faults.held(pool.project, pool.config, pool.now, scope, fault, fingerprint=mark)


def is_trial(pool: AgentPool, task: Task, scope: str) -> bool:
    stall = pool.project.stalls.get(scope)
    return stall is not None and task.claim is not None and task.claim.seq > stall.seq


def worked(pool: AgentPool, task: Task, *scopes: str) -> list[e.Cleared]:
    """The task's run has shown these to be in order."""
    return faults.cleared(pool.project, pool.now, *(scope for scope in scopes if is_trial(pool, task, scope)))


def timeless(pool: AgentPool, end: Ending, limit: Limit, next_run: str) -> list[e.Event]:
    """A limit on an account that names no time blocks the task that first meets it, and no other."""
    scope, fault = (
        limit.scope or "",
        Fault(Cause.LIMIT, f"{limit.kind}, with no time stated: {limit.message}"),
    )
    ending = end.limited(pool, limit, next_run)
    if scope in pool.project.stalls and isinstance(ending, e.Blocked) and ending.due_at is None:
        ending = end.waits(fault)
    held = _held(pool, end.task, scope, fault)
    return [*(replace(h, stall=replace(h.stall, limit=limit)) for h in held if h.stall), ending]
