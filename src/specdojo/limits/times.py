"""Points in time, as people and providers write them: "3pm", "Jan 8th, 2027 2:07 PM", "in 2h".

A time is a run of parts in any order: a weekday, a date, a clock, a zone. It needs a clock, and a
time that can be read only in part is no time.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from specdojo.limits.durations import leading_duration
from specdojo.limits.text import plain
from specdojo.limits.zones import ZONE, zone_named

# Providers drop the seconds and clocks drift, so a time this far back is not tomorrow's.
JUST_NOW = timedelta(minutes=15)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH = r"""(?P<month> jan(?:uary)? | feb(?:ruary)? | mar(?:ch)? | apr(?:il)? | may | june? | july?
    | aug(?:ust)? | sep(?:t|tember)? | oct(?:ober)? | nov(?:ember)? | dec(?:ember)? ) \b \.?"""
_DAY = r"(?P<day> \d{1,2} ) (?: st|nd|rd|th )? \b (?! :\d | \ ?[ap]\.?m\b )"
_YEAR = r"(?: ,? [\ -] (?P<year> \d{4} ) \b )?"
_FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE
_PARTS = [
    (name, re.compile(rf"(?: ,?\ ? (?: (?:at|on|of|@)\ )? (?:the\ )? ) (?P<{name}> {pattern} )", _FLAGS))
    for name, pattern in [
        ("date", r"(?P<year> \d{4} ) [-/] (?P<month> \d\d? ) [-/] (?P<day> \d\d? ) (?: T | \b )"),
        # Qwen's "07-27 09:25:00". Nobody types seconds, so a typed 01-08 stays ambiguous.
        ("date", r"(?P<month> \d\d ) - (?P<day> \d\d ) (?P<year>) (?= \ \d\d:\d\d:\d\d )"),
        ("date", rf"{_MONTH} \  {_DAY} {_YEAR}"),
        ("date", rf"{_DAY} [\ -] (?:of\ )? {_MONTH} {_YEAR}"),
        ("weekday", r"(?: mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun ) (?:day)? \b \.?"),
        ("relative", r"(?: today | tomorrow ) \b"),
        ("clock", r"(?: noon | midnight ) \b"),
        (
            "clock",
            r"""(?P<hour> \d\d? ) (?= :\d\d | \ ?[ap]\.?m\b )
                (?: :(?P<minute> \d\d ) (?: :(?P<second> \d\d ) (?: [.,](?P<fraction> \d+ ) )? )? )?
                (?: \ ? (?P<half> [ap] ) (?: m\b | \.m\b\.? ) )?""",
        ),
        ("zone", ZONE),
    ]
]
_EPOCH = re.compile(r"@?(?:(?P<milliseconds>\d{13})|(?P<seconds>\d{9,10}(?:\.\d+)?))\b", re.ASCII)
# What follows a time when it was only the beginning of one.
_MORE_TIME = re.compile(
    r"""\w | [:./+-]\d | ,?\ (?: and\ )? (?: \d | an?\ (?:half|quarter) ) | \ ?\( [a-z_]+/
      | ,?\ (?: on\ (?:the\ )?\d | (?:on\ )?next\b | yesterday | ago\b | [ap]\.?$ )
      | \ (?: in\ (?-i:[A-Z]) | in\ the\ (?:morning|afternoon|evening) | \w+\ time\b )""",
    _FLAGS,
)


class Reading(NamedTuple):
    """A time found at the start of some text."""

    at: datetime
    rest: str
    to_the_minute: bool = False


def parse_time(text: str, now: datetime, tz: tzinfo) -> datetime | None:
    """Read `text` as a time in UTC, or return None unless all of it is one."""
    text = plain(text)
    if text.lower() == "now":
        return now.astimezone(UTC)
    reading = leading_delay(re.sub(r"(?i)^(in |\+ ?)", "", text), now) or leading_time(
        re.sub(r"(?i)^(at|on) ", "", text), now, tz
    )
    return reading.at if reading and not reading.rest else None


def leading_delay(text: str, now: datetime) -> Reading | None:
    """Read the duration with which plain `text` starts, counted from `now`."""
    if not (found := leading_duration(text.lower())):
        return None
    delay, smallest_unit, rest = found
    if _MORE_TIME.match(rest):
        return None
    try:
        return Reading(_round_up(now.astimezone(UTC) + delay), rest, to_the_minute=smallest_unit >= 60)
    except OverflowError:
        return None


def leading_time(text: str, now: datetime, tz: tzinfo, *, date_grace: timedelta = JUST_NOW) -> Reading | None:
    """Read the time with which plain `text` starts.

    A date without a year is this year's until it is `date_grace` past.
    """
    if epoch := _EPOCH.match(text):
        at = from_epoch(float(epoch["seconds"] or int(epoch["milliseconds"]) / 1000))
        return Reading(at, text[epoch.end() :]) if at else None
    parts, rest = _split(text)
    if "clock" not in parts or _MORE_TIME.match(rest):
        return None
    zone = zone_named(parts["zone"]["zone"], tz, now) if "zone" in parts else tz
    if zone is None:
        return None
    try:
        at = _resolve(parts, now, zone, date_grace)
    except ValueError, OverflowError:  # 25:00, February 30, the year 0
        return None
    return Reading(at, rest, to_the_minute=not parts["clock"].groupdict().get("second")) if at else None


def from_epoch(seconds: object) -> datetime | None:
    """The time that a JSON value counts in seconds since 1970, if it is such a number."""
    if isinstance(seconds, int | float) and 1e8 <= seconds < 1e10:
        return _round_up(datetime.fromtimestamp(seconds, UTC))
    return None


def _split(text: str) -> tuple[dict[str, re.Match[str]], str]:
    """The parts with which `text` starts, and what follows them. No parts if they contradict each other."""
    parts: dict[str, re.Match[str]] = {}
    end = 0
    while True:
        for name, pattern in _PARTS:
            if (part := pattern.match(text, end)) and (name != "zone" or "clock" in parts):
                break
        else:
            return parts, text[end:]
        # A second zone only glosses the first, as in "+09:00 (JST)".
        if parts.setdefault(name, part) is not part and name != "zone":
            return {}, text
        end = part.end()


def _resolve(
    parts: dict[str, re.Match[str]], now: datetime, zone: tzinfo, date_grace: timedelta
) -> datetime | None:
    clock, round_up = _clock(parts["clock"])
    today = now.astimezone(zone).date()
    earliest: datetime | None = None
    if written := parts.get("date"):
        days = list(_dates(written, today))
        earliest = None if written["year"] else now - date_grace
    elif relative := parts.get("relative"):
        days = [today + timedelta(days=relative["relative"].lower() == "tomorrow")]
    else:
        days = [today + timedelta(days=ahead) for ahead in range(-1, 15)]
        earliest = now - JUST_NOW
    if weekday := parts.get("weekday"):
        days = [day for day in days if _WEEKDAYS[day.weekday()] == weekday["weekday"][:3].lower()]
    for day in days:
        at = _in_utc(datetime.combine(day, clock, zone))
        if at and (earliest is None or at >= earliest):
            return at + round_up
    return None


def _clock(written: re.Match[str]) -> tuple[time, timedelta]:
    """The time of day in whole seconds, and the second that a fraction adds to it."""
    if named := {"noon": time(12), "midnight": time(0)}.get(written["clock"].lower()):
        return named, timedelta()
    hour, minute, second = (int(written[field] or 0) for field in ("hour", "minute", "second"))
    if half := written["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(written["clock"])
        hour = hour % 12 + (12 if half in "pP" else 0)
    return time(hour, minute, second), timedelta(seconds=bool((written["fraction"] or "").strip("0")))


def _dates(written: re.Match[str], today: date) -> Iterator[date]:
    name = written["month"].lower()
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    for year in [int(written["year"])] if written["year"] else range(today.year - 1, today.year + 2):
        with suppress(ValueError):
            yield date(year, month, int(written["day"]))


def _in_utc(wall: datetime) -> datetime | None:
    """A wall time in UTC: the later one if DST repeats it, None if DST skips it."""
    first, second = (wall.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    return second if second >= first else None


def _round_up(at: datetime) -> datetime:
    return at.replace(microsecond=0) + timedelta(seconds=bool(at.microsecond))
