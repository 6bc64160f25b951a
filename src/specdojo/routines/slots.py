"""When a routine is due."""

from datetime import UTC, datetime, timedelta

from specdojo import clock
from specdojo.core.config import Routine
from specdojo.core.phrases import span

MINUTE = timedelta(minutes=1)
_CLOCK_SET_BACK = timedelta(hours=1)
_JITTER = timedelta(seconds=5)


def schedule(routine: Routine) -> str:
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


def counted_from(routine: Routine, last: datetime | None, now: datetime) -> datetime | None:
    """`last`, unless it is so far ahead that a clock which was once wrong would silence the routine."""
    if last is None or last - now <= min(routine.interval or _CLOCK_SET_BACK, _CLOCK_SET_BACK):
        return last
    return None if routine.interval else now - MINUTE
