"""Time zones, as messages name them: "Asia/Tokyo", "JST", "GMT+5:30", "Pacific Time"."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_ABBREVIATIONS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3.5: "NST",
    -3: "BRT ART",
    -2.5: "NDT",
    0: "Z UT UTC GMT WET",
    1: "CET WEST WAT",
    2: "CEST EET CAT SAST",
    3: "EEST MSK EAT",
    5: "PKT",
    5.75: "NPT",
    7: "ICT WIB",
    8: "HKT SGT PHT AWST",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_HOURS_EAST = {name: hours for hours, names in _ABBREVIATIONS.items() for name in names.split()}
# Several zones share each of these, so they count only in a process whose own zone uses them.
_AMBIGUOUS = ["AST", "BST", "CST", "GST", "IST"]
_REGIONS = {
    **dict.fromkeys(["PT", "PACIFIC", "PACIFIC TIME"], "America/Los_Angeles"),
    **dict.fromkeys(["MT", "MOUNTAIN TIME"], "America/Denver"),
    **dict.fromkeys(["CT", "CENTRAL TIME"], "America/Chicago"),
    **dict.fromkeys(["ET", "EASTERN", "EASTERN TIME"], "America/New_York"),
}
_LOCAL = ["LOCAL", "LOCAL TIME", "YOUR TIME", "YOUR LOCAL TIME"]
_NAMES = "|".join(sorted([*_HOURS_EAST, *_AMBIGUOUS, *_REGIONS, *_LOCAL], key=len, reverse=True))
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d{1,2})(?::?([0-5]\d))?")

# Whatever looks like a zone, known or not: a time in an unknown zone must not be read as a local one.
ZONE = rf"""
    \( \ ? (?: [a-z_]+ \ ?/ [\w/+\ -]+ | (?:UTC|GMT)? \ ?[+-][\d:]+ | [a-z][\w+-]* | [a-z\ ]+\ time ) \ ? \)
  | \[ [a-z_]+ / [\w/+-]+ \]
  | (?:UTC|GMT) \ ?[+-][\d:]*\d | [+-]\d[\d:]*\d
  | [a-z_]+ / [\w/+-]+
  | (?-i: (?:[A-Z][a-z]+\ ){{1,3}} [Tt]ime ) \b
  | (?:{_NAMES.replace(" ", r"\ ")}) \b
  | (?-i: [A-Z]{{2,5}} ) \b
"""


def zone_named(name: str, local: tzinfo, now: datetime) -> tzinfo | None:
    """The zone that `name` stands for, or None if it is unknown or ambiguous."""
    name = name.strip("()[] ")
    upper = name.upper()
    if upper in _LOCAL:
        return local
    if offset := _OFFSET.fullmatch(upper):
        sign, hours, minutes = offset.groups("0")
        east = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-east if sign == "-" else east) if east <= timedelta(hours=14) else None
    for season in (now, now + timedelta(days=120), now + timedelta(days=240)):
        here = season.astimezone(local)
        if here.tzname() == upper:
            return timezone(here.utcoffset() or timedelta())
    if upper in _HOURS_EAST:
        return timezone(timedelta(hours=_HOURS_EAST[upper]))
    return _iana(_REGIONS.get(upper, name.replace(" ", "")))


def _iana(key: str) -> tzinfo | None:
    for spelling in (key, key.title()):
        try:
            return ZoneInfo(spelling)
        except KeyError, ValueError, OSError:
            continue
    return None
