"""Keeps environment values out of the log when a program repeats one in its error."""

import os
import re

from specdojo.core.config import Config

_SECRET_NAME = re.compile(
    "KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE|PRIVATE|DSN|_URL|_URI|PROXY|_PAT$", re.IGNORECASE
)
_SHORTEST = 8  # below this, a value would match ordinary words


def redact(text: str, config: Config) -> str:
    """The text as valid Unicode, with secret-looking and configured values replaced by their names."""
    names = {value: name for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    names |= {value: name for agent in config.agents.values() for name, value in agent.env.items()}
    for value in sorted(names, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, f"${names[value]}")
    return text.encode(errors="replace").decode()
