"""The environment that a scheduled tick is given, and what it will miss of this one."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from specdojo.core.config import Config

# Only these are copied. They say where things are, and hold no secret.
_LOCATORS = (
    *("HOME", "USER", "SHELL", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "GIT_CONFIG_GLOBAL"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "GH_CONFIG_DIR"),
    *("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"),
    *("AWS_PROFILE", "AWS_REGION", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
)
_PROXIES = "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"
_SYSTEM_PATH = "/usr/bin", "/bin"

_LOGINS = {
    "claude": ("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    "codex": ("OPENAI_*", "AZURE_OPENAI_*", "CODEX_API_KEY"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"),
    "copilot": ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_*", "GH_TOKEN", "GITHUB_TOKEN"),
}
_ANY_LOGIN = ("*_API_KEY",)


def tick_environment() -> dict[str, str]:
    # A proxy's address may hold a password.
    names = [*_LOCATORS, *(name for name in _PROXIES if "@" not in os.environ.get(name, ""))]
    return {"PATH": _search_path()} | {name: value for name in names if (value := os.environ.get(name))}


def _search_path() -> str:
    """All of PATH, since agents start other programs, and so do `setup` and `verify`."""
    folders = map(Path, [*os.get_exec_path(), *_SYSTEM_PATH])
    # fnm gives each shell a link of its own, which is gone after a logout.
    lasting = (folder.resolve() if "fnm_multishells" in folder.parts else folder for folder in folders)
    return os.pathsep.join(dict.fromkeys(str(f) for f in lasting if f.is_absolute() and f.is_dir()))


def shortfalls(config: Config, given: Mapping[str, str]) -> Iterator[str]:
    """What works in this shell but may not in a tick that has only the `given` variables."""
    absent = sorted(name for name, value in os.environ.items() if value and name not in given)
    for name, agent in config.agents.items():
        patterns = _LOGINS.get(agent.provider, _ANY_LOGIN)
        used = [v for v in absent if v not in agent.env and any(fnmatchcase(v, p) for p in patterns)]
        if agent.enabled and used:
            yield (
                f"Agent {name} may log in with {', '.join(used)}, which ticks won't have: no secret is copied. "
                "Log in with its own command, or make its `command` a script that loads them."
            )
    for key, command in {"setup": config.setup, "verify": config.verify, "notify": config.notify}.items():
        mentioned = set(re.findall(r"\$\{?(\w+)", command or "")) - {"PWD", "LOGNAME"}
        if used := [name for name in absent if name in mentioned]:
            yield f"`{key}` uses {', '.join(used)}, which ticks won't have. Have it read that from a file."
    if proxies := [name for name in absent if name in _PROXIES]:
        yield (
            f"{', '.join(proxies)} may hold a password, so ticks won't have it. "
            "Make each agent's `command` a script that sets it."
        )


def python_is_temporary() -> bool:
    """Whether this is an environment that `uvx` or `pipx run` made in its cache."""
    return not {".cache", "Caches"}.isdisjoint(Path(sys.prefix).parts)
