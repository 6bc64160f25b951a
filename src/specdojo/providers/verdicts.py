"""Read an agent's verdict. What is malformed, huge or only quoted is none."""

import json
import re
from collections import deque

from msgspec import ValidationError, convert

from specdojo.core.outcome import Verdict
from specdojo.text.printable import printable

_LONGEST_SUMMARY = 100_000
# JSON may spell one character with twelve.
LONGEST_VERDICT = 13 * _LONGEST_SUMMARY
_MOST_INNER_OBJECTS = 20
_OBJECT_START = re.compile(r'\{\s*"')
_OPENING_FENCE = re.compile(r"(?:`+|~{3,}) ?\w*\s*\Z")
_QUOTING_LINE = re.compile(r"""\s*[>│└⎿|$+#]|.*(?:["'\[,]|":)\s*\Z""")
_QUOTING_WORDS = re.compile(
    r"\b(?:contain(?:s|ed)|say(?:s|ing)?|said|reads?|print(?:s|ed)|returned|show(?:s|ed)|replied|wrote"
    r"|example|e\.g\.|such as|like(?: this)?|(?:end|reply|answer|respond) with)\s*:?\Z",
    re.IGNORECASE,
)


def verdict_in(message: str) -> Verdict | None:
    """The verdict with which `message` ends. A code fence may close after it, but nothing else may follow."""
    return _split(message[-LONGEST_VERDICT:])[1]


def with_verdict_in_words(message: str) -> str:
    """`message`, with "done: ..." on a line of its own in place of the verdict with which it ends."""
    before, verdict = _split(message[-LONGEST_VERDICT:])
    if verdict is None:
        return message
    words = f"{verdict.status}: {verdict.summary}" if verdict.summary else verdict.status
    return f"{(message[:-LONGEST_VERDICT] + before).rstrip()}\n{words}".lstrip()


def _split(message: str) -> tuple[str, Verdict | None]:
    text = message.rstrip().rstrip("`~").rstrip()
    decoder = json.JSONDecoder(object_pairs_hook=_without_twins)
    for start in reversed(deque(_OBJECT_START.finditer(text), _MOST_INNER_OBJECTS)):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except ValueError, RecursionError:
            continue
        if end == len(text):
            before, lead = text[: start.start()][:-500], text[: start.start()][-500:]
            if verdict := None if _introduces_a_quotation(lead) else verdict_of(value):
                return before + _OPENING_FENCE.sub("", lead), verdict
            break
    return message, None


def verdict_of(value: object) -> Verdict | None:
    """The verdict that a JSON value is."""
    if not isinstance(value, dict):
        return None
    fields = {key.lower(): field for key, field in value.items()}
    texts = {key: text for key in Verdict.__struct_fields__ if isinstance(text := fields.get(key), str)}
    if any(len(text) > _LONGEST_SUMMARY for text in texts.values()):
        return None
    fields |= {key: printable(text).strip() for key, text in texts.items()}
    try:
        return convert(
            {
                "status": texts.get("status", "") and fields["status"].lower(),
                "summary": fields.get("summary"),
                "subject": fields.get("subject") or None,
            },
            Verdict,
        )
    except ValidationError:
        return None


def _without_twins(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """An object that gives two statuses says nothing."""
    return dict(pairs) if len({key.lower() for key, _ in pairs}) == len(pairs) else {}


def _introduces_a_quotation(before: str) -> bool:
    before = _OPENING_FENCE.sub("", before)
    return bool(_QUOTING_LINE.match(before.rpartition("\n")[2]) or _QUOTING_WORDS.search(before.rstrip()))
