"""When agents of two repositories use the same account."""

import os
from pathlib import Path

from msgspec import Struct

from specdojo.core.config import Agent

# For each CLI: the variable that moves its login, that variable's default under HOME, and the folder within it.
_LOGINS = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude", ""),
    "codex": ("CODEX_HOME", ".codex", ""),
    "gemini": ("GEMINI_CLI_HOME", "", ".gemini"),
    "copilot": ("COPILOT_HOME", ".copilot", ""),
    "opencode": ("XDG_DATA_HOME", ".local/share", "opencode"),
}


class Account(Struct, frozen=True):
    """`login` is the folder with its login. A custom agent's may be unknown, and then the name decides."""

    name: str
    login: str | None

    def is_same(self, other: Account) -> bool:
        return self.name == other.name and (self.login == other.login or None in (self.login, other.login))


def account_of(agent: Agent, root: Path) -> Account | None:
    """None for a custom agent that names no account: two such programs have nothing in common."""
    if agent.provider == "custom" and not agent.account:
        return None
    # A custom agent may be a script round one of the CLIs.
    wrapped = (cli for cli, (variable, _, _) in _LOGINS.items() if variable in agent.env)
    cli = next((name for name in (agent.provider, agent.account, *wrapped) if name in _LOGINS), None)
    if cli is None:
        return Account(agent.account_name, None)

    def value(name: str, default: str = "") -> str:
        return os.path.expanduser(agent.env.get(name, os.environ.get(name)) or default)  # noqa: PTH111

    variable, default, inner = _LOGINS[cli]
    folder = value(variable) or Path(value("HOME", "~"), default)
    return Account(agent.account_name, os.path.realpath(root / folder / inner))
