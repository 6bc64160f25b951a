"""How each agent CLI is started: one module each, imported on first use. `providers` reads what they print."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from specdojo.launch.base import Launcher


def get(provider: str) -> Launcher:
    launcher: Launcher = import_module(f"{__name__}.{provider}").LAUNCHER
    return launcher
