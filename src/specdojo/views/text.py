"""Makes text from agents and users safe to print."""

import re

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """The text without anything that a terminal would act on, but for newlines and tabs."""
    if text.isprintable():
        return text
    return re.sub(f"{_ESCAPE_SEQUENCE}|{_CONTROL}", "", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())
