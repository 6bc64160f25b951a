"""Durations, as people and providers write them: "2h", "6m0s", "1 hour and 30 minutes".

Every idle tick imports this module to read the configuration, so it stays small.
"""

import re
from datetime import timedelta

_SECONDS_IN = {
    name: seconds
    for seconds, names in {
        0.001: "ms msec msecs millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w wk wks week weeks",
    }.items()
    for name in names.split()
}
_PART = re.compile(r"(,? ?(?:and )?)(\d+(?:\.\d+)?) ?([a-z]+)(?:\(s\))?", re.ASCII)


def parse_duration(text: str) -> timedelta | None:
    """Read `text` as a duration, or return None unless all of it is one."""
    text = " ".join(text.lower().split())
    match leading_duration(text):
        case duration, _, "":
            return duration
        case _:
            return None


def leading_duration(text: str) -> tuple[timedelta, float, str] | None:
    """Read the duration with which lower-case, single-spaced `text` starts.

    Returns it, its smallest unit in seconds, and the rest of the text.
    """
    seconds, smallest, end = 0.0, float("inf"), 0
    while part := _PART.match(text, end):
        separator, amount, name = part.groups()
        unit = _SECONDS_IN.get(name)
        if unit is None or unit >= smallest or (separator and not end):
            break
        seconds, smallest, end = seconds + float(amount) * unit, unit, part.end()
    if not end or seconds >= timedelta.max.total_seconds():
        return None
    return timedelta(seconds=seconds), smallest, text[end:]
