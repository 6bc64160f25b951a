"""Looking after a project: its scheduler, its health and its leftovers. Each function takes a `Project`."""

from specdojo.upkeep.checks import Finding, doctor
from specdojo.upkeep.cleanup import Leftover, gc
from specdojo.upkeep.installation import Installation, install, uninstall

__all__ = ["Finding", "Installation", "Leftover", "doctor", "gc", "install", "uninstall"]
