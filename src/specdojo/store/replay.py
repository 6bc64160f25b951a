"""Folding events into changes for the projection."""

from array import array
from collections.abc import Callable, Iterable
from functools import partial

from specdojo.core import machine, rules
from specdojo.core.events import Event, Finished, TaskEvent
from specdojo.core.evolve import Rules, evolve, evolve_by_run, evolve_project
from specdojo.core.state import Task
from specdojo.errors import RefusedError
from specdojo.store.log import Log
from specdojo.store.projection import Changes, Projection

type Progress = Callable[[int, int], None]


def _fold(board: Projection, entries: Iterable[tuple[int, Event]], step: Rules, changes: Changes) -> Changes:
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
        if task and task.claim and (report := getattr(event, "report", None)):
            changes.project = evolve_by_run(changes.project, task.claim, event.at, report)
        if type(event) is Finished:
            changes.project = evolve_project(changes.project, event)
    return changes


def validate(board: Projection, entries: Iterable[tuple[int, Event]], *, past: bool = False) -> Changes:
    """What new events would change. The machine refuses those that it does not allow.

    Events that tell of the `past` are held to its table, but not to its conditions.
    """
    changes = Changes(board.project)

    def unmet(task: Task) -> list[str]:
        others = ((name, changes.tasks.get(name) or board.find(name)) for name in task.spec.after)
        return [name for name, other in others if not (other and other.state.meets_dependency)]

    return _fold(board, entries, machine.replay_step if past else partial(rules.step, unmet=unmet), changes)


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
        changes = _fold(board, entries(), machine.replay_step, Changes(board.project))
    except RefusedError as error:
        raise log.damaged(offset, str(error)) from None
    board.save(changes, log.stamp(seq))
