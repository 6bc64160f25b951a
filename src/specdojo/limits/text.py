"""Undo what terminals and nested JSON do to a message."""

import re
import unicodedata

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[()][0-9A-Z])")
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u200b-\u200f\u2060\ufeff\ud800-\udfff]")
_JSON_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt]))?")
_TYPOGRAPHY = str.maketrans("‘’ʼ“”‐‑–−", "'''\"\"----")


def printable(text: str) -> str:
    """`text` without colours and invisible characters."""
    return _INVISIBLE.sub("", _ESCAPE_SEQUENCE.sub("", text))


def one_line(text: str) -> str:
    """The same words, printable and single-spaced."""
    return " ".join(printable(text).split())


def plain(text: str) -> str:
    """One line with ASCII quotes and hyphens and no JSON escapes: what the patterns are written for."""
    unescaped = _JSON_ESCAPE.sub(_unescape, printable(text))
    return one_line(unicodedata.normalize("NFKC", unescaped).translate(_TYPOGRAPHY))


def _unescape(escape: re.Match[str]) -> str:
    code, whitespace = escape.groups()
    if code:
        return chr(int(code, 16))
    return " " if whitespace else ""
