"""When a routine is due, and how far it has been served."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from msgspec import Struct, json

from specdojo.core.config import Routine
from specdojo.core.events import Fired
from specdojo.core.values import Instant
from specdojo.system import clock, locks
from specdojo.system.layout import Layout, write_whole
from specdojo.text.phrases import span
from specdojo.workspace import Workspace

MINUTE = timedelta(minutes=1)
_CLOCK_SET_BACK = timedelta(hours=1)
_JITTER = timedelta(seconds=5)


def _schedule(routine: Routine) -> str:
    if routine.interval:
        return f"every {span(routine.interval)}"
    return f"{routine.cron} ({routine.timezone or 'local time'})"


def next_slot(routine: Routine, last: datetime) -> datetime | None:
    """The first slot after `last`; None for a cron expression that never matches again."""
    if routine.interval is not None:
        return last + min(routine.interval, datetime.max.replace(tzinfo=UTC) - last)
    from cronsim import CronSim

    zone = clock.named_zone(routine.timezone) if routine.timezone else clock.zone()
    slots = (clock.exact(slot.astimezone(UTC)) for slot in CronSim(routine.cron or "", last.astimezone(zone)))
    # In the repeated hour of an autumn night, the first match may be the one that has just passed.
    return next((slot for slot in slots if slot > last), None)


def is_due(routine: Routine, last: datetime | None, now: datetime) -> bool:
    """Whether any slot has come since `last`. One firing serves them all."""
    if last is None:
        return True
    # A tick that starts a moment sooner than the one before must not put an interval off by a whole tick.
    slack = min(routine.interval / 12, _JITTER) if routine.interval else timedelta()
    slot = next_slot(routine, last)
    return slot is not None and slot <= now + slack


def _counted_from(routine: Routine, last: datetime | None, now: datetime) -> datetime | None:
    """`last`, unless it is so far ahead that a clock which was once wrong would silence the routine."""
    if last is None or last - now <= min(routine.interval or _CLOCK_SET_BACK, _CLOCK_SET_BACK):
        return last
    return None if routine.interval else now - MINUTE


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
    """A note for each routine, under a lock. Their file is disposable: the log has each firing that did work."""
    layout = workspace.layout
    path = layout.state / "routines.json"
    firings = workspace.store.read(lambda board: board.project.firings)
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
            write_whole(path, content)


def _recalled(fired: Fired | None) -> Note:
    return Note("", fired.slot, fired.at, fired.result) if fired else Note("", None)


def _up_to_date(layout: Layout, routine: Routine, note: Note) -> Note:
    now = clock.now()
    if routine.cron and note.schedule != _schedule(routine):
        start = _start_of_cron(layout, now)
        note.served = max(start, note.served or start)
    note.schedule, note.served = _schedule(routine), _counted_from(routine, note.served, now)
    return note


def _start_of_cron(layout: Layout, now: datetime) -> datetime:
    """A new expression is owed no slot from before it was written down, or before the last tick."""
    known = max((file.stat().st_mtime for file in (layout.config, layout.ticked) if file.exists()), default=0)
    return min(clock.from_timestamp(known), now - MINUTE)
