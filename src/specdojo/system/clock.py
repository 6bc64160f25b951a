"""The one place that asks what time it is."""

import io
import os
import struct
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
        return _by_rule(name or os.environ.get("TZ", "")) or now().astimezone().tzinfo or UTC


def _by_rule(rule: str) -> tzinfo | None:
    """A POSIX rule such as JST-9 names no zone. `zoneinfo` reads one only as the footer of a zone file (RFC 8536)."""
    from zoneinfo import ZoneInfo

    block = b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 1, 1) + bytes(7)
    try:
        return ZoneInfo.from_file(io.BytesIO(2 * block + f"\n{rule}\n".encode())) if rule else None
    except ValueError:
        return None


def named_zone(name: str) -> tzinfo | None:
    """The IANA zone of this name, in any letter case."""
    from zoneinfo import ZoneInfo, available_timezones

    try:
        return ZoneInfo(name)
    except LookupError, ValueError, OSError:
        wanted = name.strip().replace(" ", "_").casefold()
        return next((ZoneInfo(key) for key in available_timezones() if key.casefold() == wanted), None)
