"""The one place that asks what time it is."""

import time
from datetime import UTC, datetime, timedelta, tzinfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> datetime:
    return from_timestamp(time.time())


def from_timestamp(seconds: float) -> datetime:
    # By addition, so that the result is a real datetime even under freezegun: msgspec encodes no subclass.
    return _EPOCH + timedelta(seconds=seconds)


def exact(moment: datetime) -> datetime:
    """The same instant as a plain datetime in UTC."""
    return _EPOCH + (moment - _EPOCH)


def zone(name: str | None = None) -> tzinfo:
    """The zone of a process whose TZ variable is `name`; by default, this process's."""
    from zoneinfo import ZoneInfo

    import tzlocal

    try:
        return ZoneInfo(name.removeprefix(":")) if name else tzlocal.get_localzone()
    except LookupError, ValueError, OSError:
        # A POSIX rule such as JST-9 names no zone, but the C library knows its present offset.
        return now().astimezone().tzinfo or UTC


def named_zone(name: str) -> tzinfo | None:
    """The IANA zone of this name, in any letter case."""
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(name)
    except LookupError, ValueError, OSError:
        wanted = name.strip().replace(" ", "_").casefold()
        return next((ZoneInfo(key) for key in available_timezones() if key.casefold() == wanted), None)
