"""Makes text from agents and users safe to print."""

import re

_ESCAPE_SEQUENCE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[()][0-9A-Z])"
_CONTROL = r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_LINE_BREAK = r"\r\n?|[\v\f\u2028\u2029]"


def printable(text: str) -> str:
    """The text without anything that a terminal would act on, but for newlines and tabs."""
    if text.isprintable():
        return text
    return re.sub(_LINE_BREAK, "\n", re.sub(f"{_ESCAPE_SEQUENCE}|{_CONTROL}", "", text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
