"""The hours of the day in which agents may be started, such as "22:00-07:00", by the machine's clock."""

import re
from datetime import UTC, datetime, timedelta

_TIME = r"\s*(\d{1,2})(?:[:.h]?([0-5]\d))?\s*(?:([ap])\.?m\.?)?\s*"
_DAY = 24 * 60


def parse_hours(text: str) -> tuple[int, int] | None:
    """From which minute of the day until which. None if that is unclear, as in "10-7am"."""
    if not (found := re.fullmatch(f"{_TIME}(?:[-–—~]|to){_TIME}", text, re.IGNORECASE)):
        return None
    ends = found.groups()[:3], found.groups()[3:]
    if bool(ends[0][2]) != bool(ends[1][2]):
        return None
    minutes = []
    for hour, minute, half in ends:
        total = (int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)) * 60 + int(minute or 0)
        if total > _DAY or (half and not 1 <= int(hour) <= 12):
            return None
        minutes.append(total)
    return (minutes[0], minutes[1]) if minutes[0] != minutes[1] else None


def next_opening(hours: str, now: datetime) -> datetime:
    """`now` itself if that is within the hours."""
    opens, closes = parse_hours(hours) or (0, _DAY)
    wall = now.astimezone().replace(tzinfo=None)
    minute = wall.hour * 60 + wall.minute
    if (minute - opens) % _DAY < ((closes - opens) % _DAY or _DAY):
        return now
    opening = wall.replace(second=0, microsecond=0) + timedelta(minutes=(opens - minute) % _DAY)
    # In the hour that autumn repeats, the first reading may have passed.
    readings = (opening.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    return next((reading for reading in readings if reading > now), now)
