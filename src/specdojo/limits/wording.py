"""Read a message clause by clause: the first that says what happened decides, and advice never does."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from specdojo.limits.clauses import SPENT, clauses, words_of
from specdojo.limits.vocabulary import MODEL_FAMILY, OF_A_CLAUSE, OF_THE_WHOLE, Meaning, Table

PERIODS = {Meaning.SESSION_WINDOW, Meaning.LONG_WINDOW, Meaning.DAILY_WINDOW, Meaning.THROTTLE}
_ALLOWANCES = {*PERIODS, Meaning.BILLING, Meaning.USAGE, Meaning.QUOTA, Meaning.RETRYABLE}
LIMITS = {
    *_ALLOWANCES,
    Meaning.RATE,
    Meaning.OVERLOADED,
    Meaning.SERVER_ERROR,
    Meaning.TIMEOUT,
    Meaning.MEMORY,
}

# A vague clause yields to a later one that says which: "Too many requests: insufficient_quota".
_YIELDS_TO = {
    Meaning.RATE: {*_ALLOWANCES, Meaning.OVERLOADED},
    Meaning.QUOTA: {*_ALLOWANCES, Meaning.OVERLOADED} - {Meaning.QUOTA},
    Meaning.RETRYABLE: {*PERIODS, Meaning.OVERLOADED},
    Meaning.USAGE: PERIODS,
    # A spend limit that "resets with your session limit" lasts only that long.
    Meaning.BILLING: {Meaning.SESSION_WINDOW},
    # Claude Code says "Failed to authenticate" of any 403, and Kimi's limits are 403s.
    Meaning.LOGIN: _ALLOWANCES,
    Meaning.SERVER_ERROR: {*LIMITS, Meaning.TOO_LONG},
    Meaning.NETWORK: set(Meaning) - {Meaning.NETWORK, Meaning.UNFINISHED},
}

_BEFORE_STATUS = [
    r"""(?i:api ?error|last error|http(?:/[\d.]+| ?error)?|status(?:[ _]?code)?)["']?[:=]? ?[("]?""",
    r"""(?i:error code|rejected|"code"):? ?[("]?""",
    r"(?:^\W{0,3}|: )(?=\d{3}:? (?:[A-Z{]|status code))|(?i:error): (?=\d{3}(?:$| ;))",
    r"\b(?=\d{3} (?:Too Many Req|Payment Req|Service Unav|Bad Gate|Client Error))",
]
_STATUS = re.compile(rf"(?:{'|'.join(_BEFORE_STATUS)})([45]\d\d)(?!\w|[.,:]\d)")
_FAILING_TEST = re.compile(r"""\b(?:test|spec)(?: case)? (['"`]).{1,200}?\1 (?:has )?failed""", re.IGNORECASE)
_STATES = re.compile(
    r"\b(?:is|are|has|have|includes?|allows?)\b(?!.*\b(?:overloaded|busy|high|capacity|too|no|out of|insufficient)\b)"
)
_RESETS = re.compile(r"\bresets?\b|\btry again (?:at|in)\b")
_ABOUT_A_LIMIT = re.compile(
    rf"\b(?:limit\w*|quota|cap|allowance|budget|too (?:many|quickly)|exceeds?|{SPENT})\b"
)
_OTHER_WINDOWS_RESET = {
    meaning: re.compile(rf"(?i)\b(?:{others})\s+(?:\w+\s+)?(?:limit|quota)\s+(?:will\s+)?resets?\b")
    for meaning, others in [
        (Meaning.SESSION_WINDOW, "weekly|monthly|daily"),
        (Meaning.LONG_WINDOW, "session|5.hour"),
    ]
}
_NAMES_A_MODEL = re.compile(rf"\b(?:(?:this|selected|for) model|{MODEL_FAMILY}|gpt \w+|gemini \d)\b")
_OFFERS_ANOTHER_MODEL = re.compile(r"\b(?:(?:another|different) model|switch models?)\b", re.IGNORECASE)


class Wording(NamedTuple):
    meaning: Meaning
    words: str


def _compiled(table: Table) -> list[tuple[Meaning, re.Pattern[str]]]:
    return [(meaning, re.compile(rf"\b(?:{'|'.join(forms)})\b")) for meaning, forms in table]


_OF_THE_WHOLE, _OF_A_CLAUSE = _compiled(OF_THE_WHOLE), _compiled(OF_A_CLAUSE)


def deciding_wording(text: str, possible: Collection[Meaning]) -> Wording | None:
    """The wording that says what plain `text` means, among the meanings that are `possible`."""
    whole = words_of(text)
    for meaning, pattern in _OF_THE_WHOLE:
        if meaning in possible and (found := pattern.search(whole)):
            return Wording(meaning, found[0][-80:])
    decided = advised = None
    has_a_reset = False
    for clause in clauses(text):
        # "The weekly limit is separate" explains nothing, nor does a second reset, which is another limit's.
        is_a_remark = _STATES.search(clause.words) or (has_a_reset and "reset" in clause.words)
        has_a_reset = has_a_reset or bool(_RESETS.search(clause.words))
        if decided and is_a_remark and not clause.reports_an_end:
            continue
        wording = next((w for w in wordings_in(clause.words) if w.meaning in possible), None)
        if wording is None:
            continue
        if not clause.is_advice:
            if decided is None or wording.meaning in _YIELDS_TO.get(decided.meaning, ()):
                decided = wording
        elif wording.meaning is Meaning.LOGIN:  # "Please run /login" may be all that is said.
            advised = wording
    return decided or advised


def is_about_a_limit(text: str) -> bool:
    """Whether "per day" or "rpm" in plain `text` can be the period of a limit."""
    return bool(_ABOUT_A_LIMIT.search(words_of(text)))


def without_other_resets(text: str, meaning: Meaning) -> str:
    """`text` without what would lend another window's reset to the one that `meaning` names."""
    others = _OTHER_WINDOWS_RESET.get(meaning)
    return others.sub("", text) if others else text


def wordings_in(clause: str) -> Iterator[Wording]:
    """Every known wording in one clause, the most telling first."""
    return (
        Wording(meaning, found[0]) for meaning, pattern in _OF_A_CLAUSE if (found := pattern.search(clause))
    )


def http_status(text: str) -> int | None:
    """The error status that plain `text` reports. A number that merely looks like one doesn't count."""
    found = _STATUS.search(text)
    return int(found[1]) if found else None


def failing_test(text: str) -> str | None:
    """The report of a failed test, whose name may quote any status or wording."""
    found = _FAILING_TEST.search(text)
    return found[0] if found else None


def names_a_model(text: str) -> bool:
    """Whether the limit in plain `text` is one model's. Advice to use Sonnet doesn't make it so."""
    reports = (clause.words for clause in clauses(text) if not clause.is_advice)
    return any(map(_NAMES_A_MODEL.search, reports)) or bool(_OFFERS_ANOTHER_MODEL.search(text))
