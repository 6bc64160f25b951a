"""When a routine is due."""

from datetime import UTC, datetime, timedelta

from specdojo import clock
from specdojo.core.config import Routine

_CLOCK_SET_BACK = timedelta(hours=1)


def next_slot(routine: Routine, last: datetime) -> datetime | None:
    """The first slot after `last`; None for a cron expression that never matches again."""
    if routine.interval is not None:
        return last + routine.interval
    from cronsim import CronSim

    zone = clock.named_zone(routine.timezone) if routine.timezone else clock.zone()
    slots = (clock.exact(slot.astimezone(UTC)) for slot in CronSim(routine.cron or "", last.astimezone(zone)))
    # In the repeated hour of an autumn night, the first match may be the one that has just passed.
    return next((slot for slot in slots if slot > last), None)


def due_slot(routine: Routine, last: datetime, now: datetime) -> datetime | None:
    """The slot to fire for now, in which all those missed since `last` are included."""
    if last - now > min(routine.interval or _CLOCK_SET_BACK, _CLOCK_SET_BACK):
        # Without this, a clock that was once wrong would silence the routine until it caught up.
        return now if routine.interval else due_slot(routine, now - timedelta(minutes=1), now)
    slot = next_slot(routine, last)
    if slot is None or slot > now:
        return None
    return now - (now - last) % routine.interval if routine.interval else now
