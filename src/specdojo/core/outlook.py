"""What is left for a command to wait for."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from specdojo.core.dispatch import Plan
from specdojo.core.roster import Roster
from specdojo.core.state import Task
from specdojo.core.values import Stage


class Outlook(Struct, frozen=True):
    """`pending` is whether anything will become possible without a person, and `next_at` when, if that is known."""

    pending: bool
    next_at: datetime | None = None
    next_up: str = ""


def outlook(
    roster: Roster, plan: Plan, deferred: Iterable[Task], crews: Iterable[tuple[str, ...]]
) -> Outlook:
    """`crews` are the `agents` lists of the ready tasks."""
    moments: list[tuple[datetime, str]] = []
    for task in deferred:
        if task.stop is None or task.stop.due_at is None or task.spec.human:
            continue
        due = roster.now if task.stop.at_once else task.stop.due_at
        needs_agent = task.stage is not Stage.INTEGRATION
        if free := roster.available_at(task.spec.agents, new_work=False) if needs_agent else due:
            moments.append((max(due, free), f"{task.id} is due"))
    if plan.start:
        frees = (roster.available_at(crew, new_work=True) for crew in crews)
        moments += [(free, "an agent is free") for free in frees if free]

    running = any(plan.task in (None, task.id) for task in roster.running)
    future = [moment for moment in moments if moment[0] > roster.now]
    return Outlook(running or bool(moments), *min(future, default=(None, "")))
