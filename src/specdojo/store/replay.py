"""Folding events into changes for the projection."""

from array import array
from collections.abc import Callable, Iterable

from specdojo.core import machine
from specdojo.core.events import Event, TaskEvent
from specdojo.core.evolve import Rules, evolve, evolve_project
from specdojo.core.state import Task
from specdojo.errors import RefusedError
from specdojo.store.log import Log
from specdojo.store.projection import Changes, Projection

type Progress = Callable[[int, int], None]


def _fold(board: Projection, entries: Iterable[tuple[int, Event]], step: Rules) -> Changes:
    changes = Changes(board.project)
    tasks, offsets = changes.tasks, changes.offsets
    task: Task | None
    for offset, event in entries:
        if not isinstance(event, TaskEvent):
            changes.project = evolve_project(changes.project, event)
            continue
        name = event.task
        if (task := tasks.get(name)) is None:
            offsets[name] = array("q")
            if task := board.find(name):
                changes.before[name] = task
        tasks[name] = evolve(task, event, step)
        offsets[name].append(offset)
    return changes


def validate(board: Projection, entries: Iterable[tuple[int, Event]]) -> Changes:
    """What new events would change. The state machine refuses those that it does not allow."""
    return _fold(board, entries, machine.step)


def catch_up(board: Projection, log: Log, progress: Progress | None = None) -> None:
    """Brings the projection from its stamp to the end of the log."""
    stamp, size = board.stamp, log.size()
    offset, seq = stamp.position, stamp.seq

    def entries() -> Iterable[tuple[int, Event]]:
        nonlocal offset, seq
        for entry in log.read(stamp):
            offset, seq = entry[0], seq + 1
            if progress and not seq % 20_000:
                progress(offset, size)
            yield entry

    try:
        changes = _fold(board, entries(), machine.replay_step)
    except RefusedError as error:
        raise log.damaged(offset, str(error)) from None
    board.save(changes, log.stamp(seq))
