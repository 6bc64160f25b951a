"""Decisions on what to start next."""

from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from specdojo.core.events import SPECDOJO, Claimed, Resumed, Started
from specdojo.core.roster import Roster
from specdojo.core.state import Board, Strategy, Task
from specdojo.core.values import Stage, State
from specdojo.errors import InputError


class Plan(Struct, frozen=True, kw_only=True):
    """What a command sets out to run. A task that is due at once, as after a crash, is always part of it.

    Attributes:
        resume: take deferred tasks whose time has come.
        start: take ready tasks.
        loop: go on until nothing can run now. Otherwise `start` fills the slots once, and `resume` takes
            each task once.
        wait: sleep through limits until nothing is left.
        task: take only this task.
        strategy: the order of ready tasks.
        parallel: how many runs the whole project may have, instead of the configured number.
        via: who asks, for the history.
    """

    resume: bool = False
    start: bool = False
    loop: bool = False
    wait: bool = False
    task: str | None = None
    strategy: Strategy = "critical-first"
    parallel: int | None = None
    via: str = ""

    def __post_init__(self) -> None:
        if self.strategy not in get_args(Strategy):
            raise InputError(f"The strategy {self.strategy!r} is none of: {', '.join(get_args(Strategy))}.")
        if self.parallel is not None and self.parallel < 1:
            raise InputError(f"parallel must be 1 or more, not {self.parallel}.")

    def after_round(self) -> Plan:
        """What is left of the plan once it has started some ready tasks."""
        return self if self.loop else replace(self, start=False)


class Pick(Struct, frozen=True):
    """A task that can start now, and its agent. Work that only needs integrating has none."""

    task: Task
    agent: str | None


def has_free_slot(roster: Roster, plan: Plan) -> bool:
    return len(roster.running) < (plan.parallel or roster.config.parallel)


def picks(board: Board, roster: Roster, plan: Plan) -> Iterator[Pick]:
    """What could take the next free slot, best first: a due task goes before a new one."""
    if not has_free_slot(roster, plan):
        return
    for task in _candidates(board, roster, plan):
        if task.state is State.TODO:
            agent = roster.to_start(task.spec.agents)
        elif task.stage is Stage.INTEGRATION:
            yield Pick(task, None)
            continue
        else:
            agent = roster.to_resume(task)
        if agent:
            yield Pick(task, agent)


def _candidates(board: Board, roster: Roster, plan: Plan) -> Iterator[Task]:
    if plan.task is not None:
        task = board.find(plan.task)
        if task and (_resumes(task, plan, roster.now) or (plan.start and is_ready(board, task))):
            yield task
        return
    yield from (task for task in board.due(roster.now) if _resumes(task, plan, roster.now))
    if plan.start:
        yield from board.ready(plan.strategy, lambda wanted: roster.to_start(wanted) is not None)


def _resumes(task: Task, plan: Plan, now: datetime) -> bool:
    stop = task.stop
    return stop is not None and stop.is_due(now) and (plan.resume or stop.at_once) and not task.spec.human


def is_ready(board: Board, task: Task) -> bool:
    return task.state is State.TODO and not task.spec.human and not board.unmet(task.id)


def start(pick: Pick, roster: Roster, *, run: str, worktree: str, via: str) -> Started:
    task, agent = pick.task, pick.agent
    event = Claimed if task.state is State.TODO else Resumed
    return event(
        at=roster.now,
        task=task.id,
        by=agent or task.actor or SPECDOJO,
        run=run,
        agent=agent,
        provider=roster.config.agents[agent].provider if agent else task.provider,
        attempts=task.attempts + (agent is not None),
        worktree=worktree,
        via=via,
    )
