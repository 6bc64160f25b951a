"""Whether there is work for which the machine should be awake."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from specdojo.core import faults
from specdojo.core.config import Routine
from specdojo.core.decide.outlook import resumable_at
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task
from specdojo.core.values import Stall, State
from specdojo.scheduling.routines.slots import next_slot
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.system.layout import Layout
from specdojo.workspace import Workspace

# A five-hour limit is worth waiting up for; a weekly one is not.
_SOON = timedelta(hours=6)
_MOST_TRIALS = 32  # they take about as long
_MOST_DEFERRED = 20


def lease(layout: Layout) -> Path:
    """Renewed by each tick that finds the machine needed."""
    return layout.state / "awake"


def is_needed_by_ticks(workspace: Workspace) -> bool:
    routines = [routine for routine in workspace.config.routines.values() if routine.enabled]
    now = clock.now()

    def query(board: Projection) -> bool:
        return any(
            task.run
            or any(takes(routine, task) and fires_by(routine, at, now + _SOON) for routine in routines)
            for task, at in upcoming(workspace, board)
        )

    return workspace.store.read(query)


def is_needed_by_waiting(workspace: Workspace) -> bool:
    """For a command that waits, whatever the routines are."""
    return workspace.store.read(lambda board: any(upcoming(workspace, board)))


def takes(routine: Routine, task: Task) -> bool:
    if task.state is State.TODO:
        return routine.action != "exec-resume"
    return routine.action != "exec-auto" or task.stop is None or task.stop.at_once


def fires_by(routine: Routine, after: datetime, by: datetime) -> bool:
    """An interval is taken to be due at any time."""
    slot = after if routine.interval else next_slot(routine, after)
    return slot is not None and slot <= by


def upcoming(workspace: Workspace, board: Projection) -> Iterator[tuple[Task, datetime]]:
    """Some tasks of each sort that go on soon without a person, with when. Its cost doesn't grow with the queue."""
    now = clock.now()
    deferred = [task for task in islice(board.due(now + _SOON), _MOST_DEFERRED) if not task.spec.human]
    running, verifying = board.running(), next(board.in_state(State.VERIFYING), None)
    yield from ((task, now) for task in running)
    if verifying and not verifying.behind and not _is_lasting(board.project.stalls.get(faults.VERIFY), now):
        yield verifying, now
    if not (deferred or board.agent_lists()):
        return
    pool = workspace.pool(board)
    if _is_lasting(board.project.stalls.get(faults.SETUP), now):
        return

    def is_soon(at: datetime, wanted: tuple[str, ...]) -> bool:
        return at <= now + _SOON and not _all_are_broken(pool, wanted)

    for task in deferred:
        if (at := resumable_at(task, pool)) and is_soon(at, task.spec.agents):
            yield task, at
    for wanted in board.agent_lists():
        if (at := pool.available_at(wanted, new_work=True)) and is_soon(at, wanted):
            yield from ((task, at) for task in islice(board.ready("fifo", wanted.__eq__), 1))


def _all_are_broken(pool: AgentPool, wanted: tuple[str, ...]) -> bool:
    return all(_is_lasting(pool.stall(name), pool.now) for name in pool.eligible(wanted))


def _is_lasting(stall: Stall | None, now: datetime) -> bool:
    """A fault always has a trial coming, and one that nobody mends must not keep the machine up for good."""
    return stall is not None and (stall.failures > _MOST_TRIALS or now - stall.at > _SOON)
