"""`routines.json`: how far each routine has got. It is disposable: the log has every firing that did something."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from msgspec import Struct, json

from specdojo import clock, locks
from specdojo.core.config import Routine
from specdojo.core.events import Fired
from specdojo.core.values import Instant
from specdojo.layout import Layout
from specdojo.routines.pulse import touched_at
from specdojo.routines.slots import MINUTE, counted_from, schedule
from specdojo.workspace import Workspace


class Note(Struct):
    """Every slot of `schedule` up to `served` has been dealt with. An interval that never fired has no such time."""

    schedule: str
    served: Instant | None
    fired_at: Instant | None = None
    result: str | None = None


@contextmanager
def open_notes(
    workspace: Workspace, routines: dict[str, Routine], *, save: bool = True
) -> Iterator[dict[str, Note]]:
    """A note for each routine, under a lock."""
    layout = workspace.layout
    path = layout.state / "routines.json"
    firings = workspace.store.read(lambda board: board.ledger.firings)
    with locks.holding(path.with_suffix(".lock")):
        saved, found = b"", {}
        with suppress(OSError, ValueError):
            found = json.decode(saved := path.read_bytes(), type=dict[str, Note])
        notes = {
            name: _up_to_date(layout, routine, found.get(name) or _recalled(firings.get(name)))
            for name, routine in routines.items()
        }
        yield notes
        if save and (content := json.encode(notes)) != saved:
            draft = path.with_suffix(".new")
            draft.write_bytes(content)
            draft.replace(path)


def _recalled(fired: Fired | None) -> Note:
    return Note("", fired.slot, fired.at, fired.result) if fired else Note("", None)


def _up_to_date(layout: Layout, routine: Routine, note: Note) -> Note:
    now = clock.now()
    if routine.cron and note.schedule != schedule(routine):
        start = _start_of_cron(layout, now)
        note.served = max(start, note.served or start)
    note.schedule, note.served = schedule(routine), counted_from(routine, note.served, now)
    return note


def _start_of_cron(layout: Layout, now: datetime) -> datetime:
    """A new expression is owed no slot from before it was written down, or before the last tick."""
    known = max(filter(None, map(touched_at, (layout.config, layout.ticked))), default=now)
    return min(known, now - MINUTE)
