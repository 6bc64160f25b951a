"""What is left for a command to wait for."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from specdojo.core.dispatch import Plan, has_free_slot, is_ready
from specdojo.core.roster import Roster
from specdojo.core.state import Board, Task
from specdojo.core.values import Stage, State


class Outlook(Struct, frozen=True):
    """`pending` is whether anything will become possible without a person, and `next_at` when, if that is known."""

    pending: bool
    next_at: datetime | None = None
    next_up: str = ""


def outlook(board: Board, roster: Roster, plan: Plan) -> Outlook:
    if not (plan.resume and has_free_slot(roster, plan)):
        return Outlook(pending=bool(roster.running))
    deferred: Iterable[Task]
    if task := board.find(plan.task) if plan.task else None:
        deferred, crews = [task], [task.spec.agents] if is_ready(board, task) else []
    else:
        deferred, crews = board.in_state(State.DEFERRED), board.crews() if plan.start else []

    moments = [
        (at, f"{t.id} is due") for t in deferred if not t.spec.human and (at := resumable_at(t, roster))
    ]
    moments += [
        (at, "an agent is free") for crew in crews if (at := roster.available_at(crew, new_work=True))
    ]
    running = any(plan.task in (None, other.id) for other in roster.running)
    future = [moment for moment in moments if moment[0] > roster.now]
    return Outlook(running or bool(moments), *min(future, default=(None, "")))


def resumable_at(task: Task, roster: Roster) -> datetime | None:
    """When a deferred task is due and has any agent that it needs; None if that takes a person."""
    if task.stop is None or task.stop.due_at is None:
        return None
    due = roster.now if task.stop.is_due(roster.now) else task.stop.due_at
    if task.spec.human or task.stage is Stage.INTEGRATION:
        return due
    free = roster.available_at(task.spec.agents, new_work=False)
    return free and max(due, free)
