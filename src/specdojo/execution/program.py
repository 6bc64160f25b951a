"""Finds an agent's executable."""

import os
import shutil
from pathlib import Path

from specdojo import launch
from specdojo.core.config import Agent


def own_environment(agent: Agent) -> dict[str, str]:
    """As a shell would have it: with `~` expanded at the start of a value, and of each entry of a search path."""

    def expanded(name: str, value: str) -> str:
        entries = value.split(os.pathsep) if name.endswith("PATH") else [value]
        return os.pathsep.join(map(os.path.expanduser, entries))

    return {name: expanded(name, value) for name, value in agent.env.items()}


def program_name(agent: Agent) -> str:
    return agent.command[0] if agent.command else launch.get(agent.provider).executable or agent.provider


def find_program(agent: Agent, root: Path, search_path: str | None = None) -> str | None:
    """The agent's executable. A relative path is taken from the main checkout, where agents can't change it."""
    name = program_name(agent)
    if "/" in name:
        name = str(root / os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    found = shutil.which(name, path=own_environment(agent).get("PATH", search_path))
    return found and str(Path(found).absolute())
