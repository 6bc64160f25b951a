"""Finds an agent's executable."""

import os
import shutil
from pathlib import Path

from specdojo import providers
from specdojo.core.config import Agent


def program_name(agent: Agent) -> str:
    return agent.command[0] if agent.command else providers.get(agent.provider).executable or agent.provider


def find_program(agent: Agent, root: Path, search_path: str | None = None) -> str | None:
    """The agent's executable. A relative path is taken from the main checkout, where agents can't change it."""
    name = program_name(agent)
    if "/" in name:
        name = str(root / os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    found = shutil.which(name, path=agent.env.get("PATH", search_path))
    return found and str(Path(found).absolute())
