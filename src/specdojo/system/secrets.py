"""Keeps environment values out of the log when a program repeats one in its error."""

import os
import re

from specdojo.core.config import Config

_SECRET_NAME = re.compile(
    "KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE|PRIVATE|DSN|_URL|_URI|PROXY|_PAT$", re.IGNORECASE
)
_SHORTEST = 8  # below this, a value would match ordinary words


def redact(text: str, config: Config) -> str:
    """The text as valid Unicode, with the values of environment variables replaced by their names."""
    configured = [variable for agent in config.agents.values() for variable in agent.env.items()]
    secret = [(name, value) for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    # A limit's message names the zone.
    stand_ins = {value: f"${name}" for name, value in (*secret, *configured) if name != "TZ"}
    # Any other value could be an ordinary word or path, and gives itself away only in a dump.
    stand_ins |= {f"{name}={value}": f"{name}=${name}" for name, value in os.environ.items() if value}
    for value in sorted(stand_ins, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, stand_ins[value])
    return text.encode(errors="replace").decode()
