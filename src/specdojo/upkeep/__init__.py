"""Looking after a project: its scheduler, its health and its leftovers. Each function takes a `Project`."""

from specdojo.upkeep.checkup import Finding, doctor
from specdojo.upkeep.installation import Installation, install, uninstall
from specdojo.upkeep.leftovers import Leftover, gc

__all__ = ["Finding", "Installation", "Leftover", "doctor", "gc", "install", "uninstall"]
