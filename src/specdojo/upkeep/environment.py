"""The environment that a scheduled tick is given, and what it will miss of this one."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from specdojo.core.config import Config

# Only these are copied. They say where things are, and hold no secret.
_LOCATORS = (
    *("HOME", "USER", "SHELL", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "GIT_CONFIG_GLOBAL"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "GH_CONFIG_DIR"),
    *("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "TZDIR", "AWS_CA_BUNDLE", "AZURE_CONFIG_DIR"),
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"),
)
# And these patterns, which choose a provider, a region or a model.
_SELECTORS = (
    *("CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_SUBAGENT_MODEL", "CLOUD_ML_REGION"),
    *("ANTHROPIC_MODEL", "ANTHROPIC_*_MODEL", "ANTHROPIC_*_REGION", "VERTEX_REGION_*", "VERTEX_LOCATION"),
    *("ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_FOUNDRY_RESOURCE"),
    *("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION"),
    *("OPENAI_ORGANIZATION", "OPENAI_ORG_ID", "OPENAI_PROJECT", "OPENAI_PROJECT_ID", "OPENAI_API_VERSION"),
    *("AZURE_OPENAI_API_VERSION", "AZURE_OPENAI_DEPLOYMENT", "AZURE_OPENAI_DEPLOYMENT_NAME"),
    *("AZURE_RESOURCE_NAME", "AZURE_COGNITIVE_SERVICES_RESOURCE_NAME"),
    *("GOOGLE_GENAI_USE_*", "GOOGLE_GENAI_API_VERSION", "GEMINI_MODEL", "GCLOUD_PROJECT"),
    *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION"),
    *("COPILOT_MODEL", "COPILOT_OFFLINE", "COPILOT_PROVIDER_TYPE", "COPILOT_PROVIDER_MODEL_ID", "GH_HOST"),
    *("COPILOT_PROVIDER_WIRE_API", "COPILOT_PROVIDER_WIRE_MODEL", "COPILOT_PROVIDER_AZURE_API_VERSION"),
)
_ADDRESSES = (
    *("ANTHROPIC_BASE_URL", "ANTHROPIC_*_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK*", "GOOGLE_*_BASE_URL"),
    *("OPENAI_BASE_URL", "OPENAI_API_BASE", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_BASE_URL"),
    *("CODEX_OSS_BASE_URL", "COPILOT_PROVIDER_BASE_URL", "OLLAMA_HOST"),
)
_PROXIES = "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"
_ROUTES = *_SELECTORS, *_ADDRESSES, *_PROXIES
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS")
# A host, and a path of short plain words. Anything else in an address may be a password or a token.
_PLAIN_ADDRESS = re.compile(r"(?:\w+://)?[\w.:\[\]-]+(?P<path>(?:/[\w.-]*)*)", re.ASCII)
_PLAIN_WORD = re.compile(r"[a-z]{0,15}|[a-z]{0,10}\d{1,4}(?:[a-z]{1,5}\d?)?")
_LONGEST_STEP = 24
_SYSTEM_PATH = "/usr/bin", "/bin"

_LOGINS = {
    "claude": ("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    "codex": ("OPENAI_*", "AZURE_OPENAI_*", "CODEX_API_KEY"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"),
    "copilot": ("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_*", "GH_TOKEN", "GITHUB_TOKEN"),
}
_ANY_LOGIN = ("*_API_KEY",)


def tick_environment() -> dict[str, str]:
    copied = {name: value for name, value in sorted(os.environ.items()) if value and _is_copied(name, value)}
    return {"PATH": _search_path()} | copied


def _is_copied(name: str, value: str) -> bool:
    if name == "GOOGLE_APPLICATION_CREDENTIALS":
        return value.startswith("/")  # some people put the key itself there
    if name in _LOCATORS:
        return True
    if name in _PROXIES:
        return "@" not in value if name.upper() == "NO_PROXY" else _is_plain_address(value)
    if _matches(name, _ADDRESSES):
        return _is_plain_address(value)
    return _matches(name, _SELECTORS) and "://" not in value and not _SECRET_NAME.search(name)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    is_plain = name.isascii() and name.isidentifier()
    return is_plain and any(fnmatchcase(name, pattern) for pattern in patterns)


def _is_plain_address(value: str) -> bool:
    if not (address := _PLAIN_ADDRESS.fullmatch(value)):
        return False
    return all(
        len(step) <= _LONGEST_STEP
        and not step.startswith("sk-")
        and all(map(_PLAIN_WORD.fullmatch, re.split(r"[._-]", step)))
        for step in address["path"].split("/")
    )


def _search_path() -> str:
    """All of PATH, since agents start other programs, and so do `setup` and `verify`."""
    folders = map(Path, [*os.get_exec_path(), *_SYSTEM_PATH])
    # fnm gives each shell a link of its own, which is gone after a logout.
    lasting = (folder.resolve() if "fnm_multishells" in folder.parts else folder for folder in folders)
    return os.pathsep.join(dict.fromkeys(str(f) for f in lasting if f.is_absolute() and f.is_dir()))


def shortfalls(config: Config, given: Mapping[str, str]) -> Iterator[str]:
    """What works in this shell but may not in a tick that has only the `given` variables."""
    absent = sorted(name for name, value in os.environ.items() if value and name not in given)
    addresses = [
        name
        for name in absent
        if _matches(name, (*_PROXIES, *_ADDRESSES)) and not _is_copied(name, os.environ[name])
    ]
    for name, agent in config.agents.items():
        patterns = _LOGINS.get(agent.provider, _ANY_LOGIN)
        used = [
            v for v in absent if v not in agent.env and not _matches(v, _ROUTES) and _matches(v, patterns)
        ]
        if agent.enabled and used:
            yield (
                f"Agent {name} may log in with {', '.join(used)}, which ticks won't have: no secret is copied. "
                "Log in with its own command, or make its `command` a script that loads them."
            )
    for key, command in {"setup": config.setup, "verify": config.verify, "notify": config.notify}.items():
        mentioned = set(re.findall(r"\$\{?(\w+)", command or "")) - {"PWD", "LOGNAME"}
        if used := [name for name in absent if name in mentioned]:
            yield f"`{key}` uses {', '.join(used)}, which ticks won't have. Have it read that from a file."
    if addresses:
        yield (
            f"{', '.join(addresses)} may hold a password or a token, so ticks won't have it. "
            "Make each agent's `command` a script that sets it."
        )
    stale = [name for name in absent if _matches(name, _ROUTES) and _is_copied(name, os.environ[name])]
    if stale:
        yield f"Ticks won't have {', '.join(stale)}. Run `specdojo routine install` again."


def python_is_temporary() -> bool:
    """Whether this is an environment that `uvx` or `pipx run` made in its cache."""
    return not {".cache", "Caches"}.isdisjoint(Path(sys.prefix).parts)
