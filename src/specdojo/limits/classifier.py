"""Decide what a run's final error amounts to."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo

from msgspec import Struct
from msgspec.structs import replace

from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.outcome import Outcome
from specdojo.errors import InputError
from specdojo.limits.resets import Reset, stated_reset
from specdojo.limits.text import plain
from specdojo.limits.wording import Meaning, Wording, failing_test, http_status, meanings, names_a_model
from specdojo.text.printable import one_line

# Five hours, and some slack for providers that round the reset up.
LONGEST_SESSION = timedelta(hours=5, minutes=15)
# Google calls its per-minute limits quotas too. Only the delay tells them apart.
_LONGEST_THROTTLE = timedelta(minutes=5)
_LONGEST_READ = 16_000
_LONGEST_KEPT = 4_000

_KIND_OF = {
    Meaning.SESSION_WINDOW: Kind.SESSION_LIMIT,
    Meaning.LONG_WINDOW: Kind.QUOTA_EXHAUSTED,
    Meaning.DAILY_WINDOW: Kind.QUOTA_EXHAUSTED,
    Meaning.BILLING: Kind.QUOTA_EXHAUSTED,
    Meaning.RATE: Kind.RATE_LIMIT,
    Meaning.OVERLOADED: Kind.OVERLOADED,
    Meaning.TIMEOUT: Kind.TIMEOUT,
    Meaning.MEMORY: Kind.OOM,
}
_MEANING_OF_STATUS = {
    401: Meaning.LOGIN,
    402: Meaning.BILLING,
    429: Meaning.RATE,
    **dict.fromkeys([408, 504, 524], Meaning.TIMEOUT),
    **dict.fromkeys([500, 502, 503, 520, 521, 522, 523, 529], Meaning.OVERLOADED),
}
# Waiting can't cure a request that the server called wrong, whatever its message quotes.
_BAD_REQUEST = {400, 401, 404, 413, 422}
_TRANSIENT = {Meaning.RATE, Meaning.OVERLOADED, Meaning.TIMEOUT}


class FinalError(Struct, frozen=True):
    """What a run said last.

    Attributes:
        message: the words, as printed.
        details: error types, codes, the response body and its retry headers.
        status: the HTTP status, if it was reported apart from the message.
        structured: it came from a JSON event, not from lines of text.
        from_cli: the CLI surely said this itself. If not, it may be the agent's words or a tool's.
    """

    message: str
    details: str = ""
    status: int | None = None
    structured: bool = False
    from_cli: bool = True


def judge(error: FinalError, now: datetime, tz: tzinfo) -> Outcome:
    """Classify `error` by the built-in rules."""
    if not error.from_cli:
        return _failure(error, "the run failed without an error from the agent's CLI")
    wording = _deciding_wording(error)
    if wording is None:
        return _failure(error, "the final error names no limit")
    rule = f'the final error {wording.meaning.value} ("{wording.words}")'
    match wording.meaning:
        case Meaning.NOT_A_LIMIT:
            return _failure(error, rule)
        case Meaning.LOGIN:
            return replace(_failure(error, rule), trouble="login")
        case Meaning.LOST_CONVERSATION:
            return replace(_failure(error, rule), trouble="lost_conversation")

    reset = _reset(error, now, tz)
    is_brief = reset is not None and reset.at - now <= _LONGEST_THROTTLE
    match wording.meaning:
        case Meaning.QUOTA if is_brief:
            return _limit(Kind.RATE_LIMIT, error, f"{rule}, and it resets within 5 min", reset)
        case Meaning.USAGE | Meaning.QUOTA if reset:
            kind = kind_of_unnamed_window(reset.at, now)
            lasts = "at most" if kind is Kind.SESSION_LIMIT else "over"
            return _limit(kind, error, f"{rule}, and it lasts {lasts} 5 h 15 min", reset)
        case Meaning.USAGE | Meaning.QUOTA:
            return _limit(Kind.QUOTA_EXHAUSTED, error, f"{rule}, and states no reset", None)
        case Meaning.DAILY_WINDOW if is_brief and reset and reset.source is ResumeSource.RETRY_AFTER:
            # Google attaches the per-minute delay to a daily quota as well.
            return _limit(Kind.QUOTA_EXHAUSTED, error, f"{rule}, which a brief delay doesn't end", None)
        case meaning:
            return _limit(_KIND_OF[meaning], error, rule, reset)


def judge_by_patterns(
    error: FinalError, patterns: Mapping[str, Kind], now: datetime, tz: tzinfo
) -> Outcome | None:
    """Classify `error` by the first of the user's patterns that it matches, if any."""
    texts = [one_line(text[:_LONGEST_READ]) for text in (error.message, error.details) if text]
    for pattern, name in patterns.items():
        try:
            regex, kind = re.compile(pattern, re.IGNORECASE), Kind(name)
        except (re.PatternError, ValueError) as problem:
            raise InputError(f"limit_patterns: {pattern!r}: {problem}. Correct or remove it.") from None
        if any(regex.search(text) or regex.search(plain(text)) for text in texts):
            rule = f"the final error matches {pattern!r} in limit_patterns"
            return _limit(kind, error, rule, _reset(error, now, tz) if kind.is_limit else None)
    return None


def kind_of_unnamed_window(resets_at: datetime, now: datetime) -> Kind:
    return Kind.SESSION_LIMIT if resets_at - now <= LONGEST_SESSION else Kind.QUOTA_EXHAUSTED


def _deciding_wording(error: FinalError) -> Wording | None:
    message = plain(error.message[:_LONGEST_READ])
    if error.status is None and (test := failing_test(message)):
        return Wording(Meaning.NOT_A_LIMIT, test)
    status = error.status or http_status(message)
    wordings = meanings(f"{message} ; {plain(error.details[:_LONGEST_READ])}")
    by_status = _MEANING_OF_STATUS.get(status or 0)
    if status in _BAD_REQUEST:
        wordings = [wording for wording in wordings if wording.meaning not in _TRANSIENT]
    elif by_status:
        # A limit's status outranks incidental words, such as advice to shorten the context.
        about_limits = {*_KIND_OF, Meaning.USAGE, Meaning.QUOTA}
        wordings = [wording for wording in wordings if wording.meaning in about_limits]
    if wordings:
        return wordings[0]
    return Wording(by_status, f"HTTP {status}") if by_status else None


def _reset(error: FinalError, now: datetime, tz: tzinfo) -> Reset | None:
    return stated_reset(f"{error.message[:_LONGEST_READ]} ; {error.details[:_LONGEST_READ]}", now, tz)


def _failure(error: FinalError, rule: str) -> Outcome:
    return Outcome(kind=Kind.FAILURE, message=_kept(error), rule=rule)


def _limit(kind: Kind, error: FinalError, rule: str, reset: Reset | None) -> Outcome:
    message = _kept(error)
    outcome = Outcome(
        kind=kind, message=message, rule=rule, model_only=kind.holds_account and names_a_model(message)
    )
    if reset is None:
        return outcome
    return replace(outcome, reset_at=reset.at, reset_source=reset.source, to_the_minute=reset.to_the_minute)


def _kept(error: FinalError) -> str:
    return one_line((error.message or error.details)[:_LONGEST_READ])[:_LONGEST_KEPT]
