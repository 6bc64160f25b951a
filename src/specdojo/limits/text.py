"""Undo what terminals and nested JSON do to a message."""

import re
import unicodedata

from specdojo.text.printable import one_line, printable

_ZERO_WIDTH = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]")
_JSON_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt]))?")
_TYPOGRAPHY = str.maketrans("‘’ʼ“”‐‑–−", "'''\"\"----")


def visible(text: str) -> str:
    """`text` without colours, and without the characters that would split a word unseen."""
    return _ZERO_WIDTH.sub("", printable(text))


def plain(text: str) -> str:
    """One line with ASCII quotes and hyphens and no JSON escapes: what the patterns are written for."""
    unescaped = _JSON_ESCAPE.sub(_unescape, visible(text))
    return one_line(unicodedata.normalize("NFKC", unescaped).translate(_TYPOGRAPHY))


def _unescape(escape: re.Match[str]) -> str:
    code, whitespace = escape.groups()
    if code:
        return chr(int(code, 16))
    return " " if whitespace else ""
