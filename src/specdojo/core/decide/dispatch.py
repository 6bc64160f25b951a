"""Decisions on what to start next."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from specdojo.core import faults
from specdojo.core.decide.landing import awaited_for_repair
from specdojo.core.events import SPECDOJO, Claimed, Resumed, Started
from specdojo.core.pool import AgentPool
from specdojo.core.state import Strategy, Task, TaskQueries
from specdojo.core.values import Cause, Stage, State
from specdojo.errors import InputError

_LEFT_TO_A_NEW_TASK = timedelta(minutes=6)


class RunRequest(Struct, frozen=True, kw_only=True):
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
        restack: put the review stack on the base, should that have moved.
        via: who asks, for the history.
    """

    resume: bool = False
    start: bool = False
    loop: bool = False
    wait: bool = False
    task: str | None = None
    strategy: Strategy = "critical-first"
    parallel: int | None = None
    restack: bool = False
    via: str = ""

    def __post_init__(self) -> None:
        if self.strategy not in get_args(Strategy):
            raise InputError(f"The strategy {self.strategy!r} is none of: {', '.join(get_args(Strategy))}.")
        if self.parallel is not None and self.parallel < 1:
            raise InputError(f"parallel must be 1 or more, not {self.parallel}.")

    def after_round(self) -> RunRequest:
        """What is left of the request once it has started some ready tasks."""
        return self if self.loop else replace(self, start=False)


class Pick(Struct, frozen=True):
    """A task that can start now, and its agent. Work that only needs committing has none."""

    task: Task
    agent: str | None


def has_free_slot(pool: AgentPool, request: RunRequest) -> bool:
    return len(pool.running) < (request.parallel or pool.config.parallel)


def picks(board: TaskQueries, pool: AgentPool, request: RunRequest) -> Iterator[Pick]:
    """What could take the next free slot, best first: a due task goes before a new one."""
    if pool.is_paused or not has_free_slot(pool, request):
        return
    if pool.open_at(faults.SETUP) != pool.now:
        request = replace(request, start=False)
    for task in _in_turn(board, pool, request):
        if pool.steps_open_at(task) > pool.now or awaited_for_repair(board, task):
            continue
        if task.state is State.TODO:
            agent = pool.to_start(task.spec.agents)
        elif task.stage is Stage.INTEGRATION:
            yield Pick(task, None)
            continue
        else:
            agent = pool.to_resume(task)
        if agent:
            yield Pick(task, agent)


def _in_turn(board: TaskQueries, pool: AgentPool, request: RunRequest) -> Iterator[Task]:
    """A trial shows most if it is made with a task that has not met the fault, which may be that task's own."""
    stalls, suspects = pool.project.stalls, []
    for task in _candidates(board, pool, request):
        if met := [stalls[found.scope] for found in task.suspicions if found.scope in stalls]:
            suspects.append((task, met))
        else:
            yield task
    suspects.sort(key=lambda suspect: max(found.seq for found in suspect[0].suspicions))  # they take turns
    for task, met in suspects:
        in_doubt = [stall for stall in met if stall.fault.cause in (Cause.FAILURE, Cause.SETUP)]
        # A command that only resumes leaves such a trial, for a while, to one that starts tasks.
        leaves_it = not (request.start or request.task) and any(
            stall.retry_at and stall.retry_at <= pool.now < stall.retry_at + _LEFT_TO_A_NEW_TASK
            for stall in in_doubt
        )
        if not (leaves_it and board.agent_lists()):
            yield task


def _candidates(board: TaskQueries, pool: AgentPool, request: RunRequest) -> Iterator[Task]:
    if request.task is not None:
        task = board.find(request.task)
        if task and (_resumes(task, request, pool.now) or (request.start and is_ready(board, task))):
            yield task
        return
    yield from (task for task in board.due(pool.now) if _resumes(task, request, pool.now))
    if request.start:
        yield from board.ready(request.strategy, lambda wanted: pool.to_start(wanted) is not None)


def _resumes(task: Task, request: RunRequest, now: datetime) -> bool:
    stop = task.stop
    return stop is not None and stop.is_due(now) and (request.resume or stop.at_once) and not task.spec.human


def waits_on_a_stall(task: Task) -> bool:
    stop = task.stop
    if task.state is not State.DEFERRED or stop is None or stop.cause is None or stop.cause.repairable:
        return False
    return stop.unblocked_by == SPECDOJO or (stop.at_once and stop.unblocked_by is None)


def is_ready(board: TaskQueries, task: Task) -> bool:
    return task.state is State.TODO and not task.spec.human and not board.unmet(task.id)


def start(pick: Pick, pool: AgentPool, *, run: str, worktree: str, via: str) -> Started:
    task, agent = pick.task, pick.agent
    event: Callable[..., Started] = Claimed if task.state is State.TODO else Resumed
    if waits_on_a_stall(task):
        event = partial(Resumed, after_fault=True)
    return event(
        at=pool.now,
        task=task.id,
        by=agent or task.actor or SPECDOJO,
        run=run,
        agent=agent,
        provider=pool.config.agents[agent].provider if agent else task.provider,
        attempts=task.attempts + (agent is not None),
        worktree=worktree,
        via=via,
    )
