"""Find when an error message says that its limit ends."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from specdojo.core.kinds import ResumeSource
from specdojo.limits.chinese import in_english
from specdojo.limits.durations import parse_duration
from specdojo.limits.text import plain
from specdojo.limits.times import Reading, leading_delay, leading_time

# Outside these bounds a time was more likely misprinted or misread than meant.
_LONGEST_AHEAD = timedelta(days=400)
_LONGEST_AGO = timedelta(days=31)
# "Jan 4" on January 5 is a stale reset, not next year's.
_STALE_DATE = timedelta(days=7)
_LONGEST_INTO_UNNAMED_YEAR = timedelta(days=183)

_IS = r"""["']? \ ?[:=]\ ? ["']?"""
# What introduces a time, the most exact first, with the unit of a bare number after it.
_CUES = [
    (re.compile(pattern, re.IGNORECASE | re.VERBOSE), unit)
    for pattern, unit in [
        (rf"\b retry[-_]?after[-_]?ms {_IS}", "ms"),
        (rf"\b retry[-_]?after (?: [-_]?seconds )? (?: {_IS} | \  )", "s"),
        (r"limit\ reached \ ?\|\ ?", ""),
        (rf"(?: resets?_?(?: at | time(?:stamp)? ) | ratelimit(?:-unified)?-reset ) {_IS}", ""),
        (rf"resets_in_seconds {_IS}", "s"),
        (
            r"""\b (?: resets? (?:\ time)? | resetting | renews? | refresh(?:e[sd])? | try\ again | retry | wait
                     | available\ again | (?:regain|restore)\ access | restored | resumes? | until )
                :?\  (?: (?: at | on | in | after | for | until ) :?\  )?
                (?: about\  | approximately\  | around\  | at\ least\  | ~\ ? )?""",
            "",
        ),
        (rf"(?: retry | reset ) _?delay {_IS}", ""),
    ]
]
_BARE_NUMBER = re.compile(r"\d{1,8}(?:\.\d+)?(?![\w:/-]|[.,]\d)", re.ASCII)
_HEADER_AND_NEXT_WORD = re.compile(r"((?i:retry-after): ?\d+)\n([a-z]+)")
_ONE_UNIT = re.compile(
    r"(?P<at_most>less than |under |< ?)?(?:an?|one|1) (?P<unit>second|minute|hour|day|week)\b", re.IGNORECASE
)


class Reset(NamedTuple):
    """The stated end of a limit."""

    at: datetime
    source: ResumeSource
    to_the_minute: bool


def stated_reset(text: str, now: datetime, tz: tzinfo) -> Reset | None:
    """The reset time or retry delay that `text` states, if it states a believable one."""
    text = in_english(plain(_HEADER_AND_NEXT_WORD.sub(_close_header, text)))
    return next((reset for reset in _resets(text, now, tz) if is_believable(reset.at, now)), None)


def _close_header(found: re.Match[str]) -> str:
    """A header ends with its line, unless a terminal has wrapped that just before a unit."""
    header, word = found.groups()
    return found[0] if parse_duration(f"1 {word}") else f"{header} ; {word}"


def is_believable(at: datetime, now: datetime) -> bool:
    return -_LONGEST_AGO <= at - now <= _LONGEST_AHEAD


def _resets(text: str, now: datetime, tz: tzinfo) -> Iterator[Reset]:
    for pattern, unit in _CUES:
        for cue in pattern.finditer(text):
            after = text[cue.end() : cue.end() + 200]
            if time := _time(after, now, tz):
                source = ResumeSource.RETRY_AFTER if unit else ResumeSource.PROVIDER_RESET
                yield Reset(time.at, source, time.to_the_minute)
            elif delay := _delay(after, unit, now):
                yield Reset(delay.at, ResumeSource.RETRY_AFTER, delay.to_the_minute)


def _time(text: str, now: datetime, tz: tzinfo) -> Reading | None:
    time = leading_time(text, now, tz, date_grace=_STALE_DATE)
    if time and time.at.year > now.year and time.at - now > _LONGEST_INTO_UNNAMED_YEAR:
        written = text.removesuffix(time.rest)
        return time if re.search(r"\d{4}", written) else None
    return time


def _delay(text: str, unit: str, now: datetime) -> Reading | None:
    if one := _ONE_UNIT.match(text):
        delay = leading_delay(f"1 {one['unit']}{text[one.end() :]}", now)
        return delay._replace(to_the_minute=False) if delay and one["at_most"] else delay
    if delay := leading_delay(text, now):
        return delay
    number = _BARE_NUMBER.match(text) if unit else None
    # "Retry-After: 2 hours 5 fortnights" and "Retry-After: 8 Jan" are not counts of seconds.
    if number and not re.match(r" (?:[a-z]+\b(?![:=-])|[A-Z][a-z]{2} \d{4})", text[number.end() :]):
        return leading_delay(number[0] + unit, now)
    return None
