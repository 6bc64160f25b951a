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
from specdojo.limits.vocabulary import Meaning
from specdojo.limits.wording import (
    LIMITS,
    PERIODS,
    Wording,
    deciding_wording,
    failing_test,
    http_status,
    is_about_a_limit,
    names_a_model,
    without_other_resets,
)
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
    Meaning.THROTTLE: Kind.RATE_LIMIT,
    Meaning.RATE: Kind.RATE_LIMIT,
    Meaning.SERVER_ERROR: Kind.OVERLOADED,
    Meaning.OVERLOADED: Kind.OVERLOADED,
    Meaning.TIMEOUT: Kind.TIMEOUT,
    Meaning.MEMORY: Kind.OOM,
}
_TROUBLE_OF = {
    Meaning.LOGIN: "login",
    Meaning.NETWORK: "network",
    Meaning.SANDBOX: "sandbox",
    Meaning.UNFINISHED: "unfinished",
    **dict.fromkeys([Meaning.LOST_CONVERSATION, Meaning.TOO_LONG, Meaning.REFUSED], "lost_conversation"),
}
_MEANING_OF_STATUS = {
    401: Meaning.LOGIN,
    402: Meaning.BILLING,
    413: Meaning.TOO_LONG,
    429: Meaning.RATE,
    **dict.fromkeys([408, 504, 524], Meaning.TIMEOUT),
    **dict.fromkeys([500, 502, 503, 520, 521, 522, 523, 529], Meaning.OVERLOADED),
}
# Waiting can't cure a request that the server called wrong, whatever its message quotes.
_BAD_REQUEST = {400, 401, 404, 413, 422}
_TRANSIENT = {
    Meaning.THROTTLE,
    Meaning.RATE,
    Meaning.OVERLOADED,
    Meaning.SERVER_ERROR,
    Meaning.TIMEOUT,
    Meaning.NETWORK,
}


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
    if wording.meaning not in LIMITS:
        return replace(_failure(error, rule), trouble=_TROUBLE_OF.get(wording.meaning))

    reset = stated_reset(without_other_resets(_whole(error), wording.meaning), now, tz)
    is_brief = reset is not None and reset.at - now <= _LONGEST_THROTTLE
    match wording.meaning:
        case Meaning.QUOTA if is_brief:
            return _limit(Kind.RATE_LIMIT, error, f"{rule}, and it resets within 5 min", reset)
        case Meaning.RETRYABLE if is_brief or reset is None:
            return _limit(Kind.RATE_LIMIT, error, rule, reset)
        case Meaning.USAGE | Meaning.QUOTA | Meaning.RETRYABLE if reset:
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
            return _limit(kind, error, rule, stated_reset(_whole(error), now, tz) if kind.is_limit else None)
    return None


def kind_of_unnamed_window(resets_at: datetime, now: datetime) -> Kind:
    return Kind.SESSION_LIMIT if resets_at - now <= LONGEST_SESSION else Kind.QUOTA_EXHAUSTED


def _deciding_wording(error: FinalError) -> Wording | None:
    message = plain(error.message[:_LONGEST_READ])
    if error.status is None and (test := failing_test(message)):
        return Wording(Meaning.NOT_A_LIMIT, test)
    status = error.status or http_status(message)
    by_status = _MEANING_OF_STATUS.get(status or 0)
    possible = set(Meaning)
    if status in _BAD_REQUEST:
        possible -= _TRANSIENT
    elif by_status:
        # A limit's status outranks incidental words, but gateways give an overlong request any status.
        possible = {*LIMITS, Meaning.TOO_LONG}
    text = f"{message} ; {plain(error.details[:_LONGEST_READ])}"
    if status != 429 and not is_about_a_limit(text):
        possible -= PERIODS
    wording = deciding_wording(text, possible)
    return wording or (Wording(by_status, f"HTTP {status}") if by_status else None)


def _whole(error: FinalError) -> str:
    return f"{error.message[:_LONGEST_READ]} ; {error.details[:_LONGEST_READ]}"


def _failure(error: FinalError, rule: str) -> Outcome:
    return Outcome(kind=Kind.FAILURE, message=_kept(error), rule=rule)


def _limit(kind: Kind, error: FinalError, rule: str, reset: Reset | None) -> Outcome:
    message = _kept(error)
    outcome = Outcome(
        kind=kind, message=message, rule=rule, model_only=kind.holds_account and names_a_model(plain(message))
    )
    if reset is None:
        return outcome
    return replace(outcome, reset_at=reset.at, reset_source=reset.source, to_the_minute=reset.to_the_minute)


def _kept(error: FinalError) -> str:
    return one_line((error.message or error.details)[:_LONGEST_READ])[:_LONGEST_KEPT]
