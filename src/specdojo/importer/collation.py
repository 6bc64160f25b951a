"""The order of JavaScript's `localeCompare`, in which the source lists its tasks and events."""

import re
import unicodedata

# ICU puts these before the digits, in this order.
_SYMBOLS = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_WEIGHTS = str.maketrans(_SYMBOLS, "".join(map(chr, range(len(_SYMBOLS)))))
_ACCENT = re.compile("[\u0300-\u036f]")


def collated(text: str) -> tuple[str, str, str]:
    """A sort key: by letters, then by accents, then lower case first. Exact for Latin scripts."""
    accented = unicodedata.normalize("NFD", text).lower().translate(_WEIGHTS)
    return accented if text.isascii() else _ACCENT.sub("", accented), accented, text.swapcase()
