"""Decisions on finished changes: their order, whom they wait for, and when a step is worth trying."""

from collections.abc import Callable, Iterable
from datetime import datetime

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.config import Config
from specdojo.core.state import Task, TaskQueries
from specdojo.core.values import Stage, State


def in_stack_order(tasks: Iterable[Task]) -> list[Task]:
    """Those that have had a place keep it. The others go on top, as they were finished."""
    return sorted(tasks, key=lambda task: (task.place is None, task.place or task.finished))


def dependencies(board: TaskQueries, task: Task) -> list[Task]:
    """The tasks in its `after` whose work is not on the base, and that it is not to go on without."""
    others = (other for other in map(board.find, task.spec.after) if other and not other.has_landed)
    return [other for other in others if not (other.state is State.CANCELLED and other.id in task.waived)]


def needs(board: TaskQueries, task: Task) -> list[Task]:
    """The tasks that must be below this one's change in the stack."""
    named = dependencies(board, task)
    others = (other for other in map(board.find, task.behind) if other and other not in named)
    return [
        *named,
        *(other for other in others if (is_coming_back(other) if task.in_turn else not other.state.closed)),
    ]


def is_coming_back(task: Task) -> bool:
    """Whether its change is in the stack, or will be with no person's help."""
    return task.change is not None and task.state is not State.BLOCKED


def awaited_for_repair(board: TaskQueries, task: Task) -> list[str]:
    """A repair is made on the review stack, so the task's dependencies must be there."""
    if not (task.to_repair and task.change and task.stage is Stage.AGENT):
        return []
    return [
        other.id for other in dependencies(board, task) if other.state not in (State.REVIEW, State.CANCELLED)
    ]


def may_wait_for(board: TaskQueries, task: Task, other: Task) -> bool:
    """Whether `other` will come back to the stack without waiting for `task` in turn."""
    seen, ahead = set[str](), [other]
    while ahead:
        if (found := ahead.pop()).id == task.id:
            return False
        if found.id not in seen:
            seen.add(found.id)
            ahead += needs(board, found)
    return not other.state.closed


def displaced(task: Task, behind: list[Task], now: datetime, *, in_turn: bool) -> list[e.Displaced]:
    """That also takes it to the top, so it is said again if one of them has come back above it."""
    names = tuple(other.id for other in behind)
    if task.behind == names and not any(other.state is State.REVIEW for other in behind):
        return []
    return [e.Displaced(at=now, task=task.id, by=e.SPECDOJO, behind=names, in_turn=in_turn)]


def waiting_to_verify(board: TaskQueries) -> list[Task]:
    """The `verifying` tasks, less those that are known to wait for another."""

    def still_waits(task: Task) -> bool:
        out = [other for other in needs(board, task) if other.id in task.behind]
        return any(other.state not in (State.REVIEW, State.CANCELLED) for other in out)

    return [task for task in board.in_state(State.VERIFYING) if not (task.behind and still_waits(task))]


def verify_is_due(board: TaskQueries, config: Config, now: datetime) -> bool:
    stall, waiting = board.project.stalls.get(faults.VERIFY), waiting_to_verify(board)
    if stall is None:
        return bool(waiting)
    untried = any(task.finished > stall.tried for task in waiting)
    is_moot = not waiting and stall.base is not None
    return untried or is_moot or faults.is_due(stall, config, now)


def accept_is_due(board: TaskQueries, config: Config, now: datetime) -> bool:
    stall = board.project.stalls.get(faults.ACCEPT)
    if board.project.accepting or (config.land == "merge" and board.count(State.REVIEW)):
        return faults.is_due(stall, config, now)
    return stall is not None  # to say that it is over


def has_work(board: TaskQueries, config: Config, now: datetime) -> bool:
    return verify_is_due(board, config, now) or accept_is_due(board, config, now)


def first_failing(good: int, bad: int, passes: Callable[[int], bool]) -> int:
    """Bisects between a number that passes and a higher one that doesn't."""
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if passes(middle) else (good, middle)
    return bad


def accepted(board: TaskQueries, intent: e.Accepting, now: datetime) -> list[e.Event]:
    """The base has the tasks now, whatever was done to them while a dead command's accept was unfinished."""
    tasks = filter(None, map(board.find, intent.commits))
    completed = [
        e.Completed(at=now, task=task.id, by=intent.by, commit=intent.commits[task.id])
        for task in tasks
        if task.change and not task.run
    ]
    return [*completed, e.Accepted(at=now)]
