"""What is left for a command to wait for."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from specdojo.core import faults
from specdojo.core.decide.dispatch import RunRequest, has_free_slot, is_ready
from specdojo.core.decide.landing import awaited_for_repair, waiting_to_verify
from specdojo.core.pool import AgentPool, scopes, steps_needed
from specdojo.core.state import Task, TaskQueries
from specdojo.core.values import Stage, Stall, State


class Outlook(Struct, frozen=True):
    """`pending` is whether anything will become possible without a person, and `next_at` when, if that is known."""

    pending: bool
    next_at: datetime | None = None
    next_up: str = ""


def outlook(board: TaskQueries, pool: AgentPool, request: RunRequest) -> Outlook:
    stalls = [
        stall for scope, stall in board.project.stalls.items() if scope in (faults.VERIFY, faults.ACCEPT)
    ]
    if pool.opens_at is None:  # a pause with no end
        return Outlook(pending=bool(pool.running))
    landing = bool(stalls) or bool(waiting_to_verify(board))
    if not (request.resume and has_free_slot(pool, request)):
        return Outlook(pending=landing or bool(pool.running))
    deferred: Iterable[Task]
    if task := board.find(request.task) if request.task else None:
        deferred, agent_lists = [task], [task.spec.agents] if is_ready(board, task) else []
    else:
        deferred, agent_lists = board.in_state(State.DEFERRED), board.agent_lists() if request.start else []

    deferred = (t for t in deferred if not (t.spec.human or awaited_for_repair(board, t)))
    moments = [(at, f"{t.id} is due") for t in deferred if (at := resumable_at(t, pool))]
    set_up_at = pool.open_at(faults.SETUP) or pool.now
    moments += [
        (max(at, set_up_at), "a task can start")
        for wanted in agent_lists
        if (at := pool.available_at(wanted, new_work=True))
    ]
    moments += [(stall.retry_at, f"{stall.name} is tried again") for stall in stalls if stall.retry_at]
    running = any(request.task in (None, other.id) for other in pool.running)
    future = [moment for moment in moments if moment[0] > pool.now]
    return Outlook(running or landing or bool(moments), *min(future, default=(None, "")))


def resumable_at(task: Task, pool: AgentPool) -> datetime | None:
    """When a deferred task is due and has any agent that it needs; None if that takes a person."""
    if task.stop is None or task.stop.due_at is None:
        return None
    due = pool.now if task.stop.is_due(pool.now) else task.stop.due_at
    if task.spec.human:
        return due
    due = max(due, pool.steps_open_at(task))
    needs_agent = task.stage is not Stage.INTEGRATION
    free = pool.available_at(task.spec.agents, new_work=False) if needs_agent else due
    return free and pool.opening(max(due, free))


def waiting_on(board: TaskQueries, pool: AgentPool, stall: Stall) -> int:
    """How many tasks could go on now but for this stall, alone or with other waits."""
    if stall.scope in (faults.VERIFY, faults.ACCEPT):
        return board.count(State.VERIFYING if stall.scope == faults.VERIFY else State.REVIEW)

    def lacks_it(wanted: tuple[str, ...]) -> bool:
        names = pool.eligible(wanted)
        all_out = all(pool.stall(name) or pool.hold(name) for name in names)
        return all_out and any(stall.scope in scopes(pool.config, name) for name in names)

    for_setup = stall.scope == faults.SETUP
    due = (task for task in board.due(pool.now) if not task.spec.human)
    ready = sum(
        board.count_ready_for(wanted) for wanted in board.agent_lists() if for_setup or lacks_it(wanted)
    )
    return ready + sum(stall.scope in steps_needed(task) or lacks_it(task.spec.agents) for task in due)
