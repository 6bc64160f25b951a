"""Keeps environment values out of the log when a program repeats one in its error."""

import os
import re

from specdojo.core.config import Config

_SECRET_NAME = re.compile(
    "KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE|PRIVATE|DSN|_URL|_URI|PROXY|_PAT$", re.IGNORECASE
)
_SHORTEST = 8  # below this, a value would match ordinary words
_IN_URL = re.compile(
    r"(?<=://)([^\s/:@]{0,256}:)[^\s/]{1,2048}(?=@)"  # a password
    r"|(?<=://)()[^\s/:@]{16,2048}(?=@)"  # a token, in place of a name
    r"|(?<=[?&])([\w-]{0,32}(?:key|token|secret|password|signature|sig|credential)=)[^\s&\"']+",
    re.IGNORECASE,
)
_LONGEST_OUTPUT = 3000


def redact(text: str, config: Config) -> str:
    """The text as valid Unicode, with the values of environment variables replaced by their names.

    Passwords and tokens in URLs go too.
    """
    configured = [variable for agent in config.agents.values() for variable in agent.env.items()]
    secret = [(name, value) for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    # A limit's message names the zone.
    stand_ins = {value: f"${name}" for name, value in (*secret, *configured) if name != "TZ"}
    # Any other value could be an ordinary word or path, and gives itself away only in a dump.
    stand_ins |= {f"{name}={value}": f"{name}=${name}" for name, value in os.environ.items() if value}
    for value in sorted(stand_ins, key=len, reverse=True):
        if len(value) >= _SHORTEST:
            text = text.replace(value, stand_ins[value])
    text = _IN_URL.sub(lambda found: f"{found[1] or found[3] or ''}***", text)
    return text.encode(errors="replace").decode()


def failure_report(what: str, output: str, config: Config) -> str:
    """What failed, and the end of its output. That is cut last, since half a secret would not be recognised."""
    return f"{redact(what, config)}\n{redact(output, config)[-_LONGEST_OUTPUT:]}".strip()
