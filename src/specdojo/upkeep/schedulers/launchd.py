"""A launchd agent, on macOS."""

import os
import plistlib
from pathlib import Path
from typing import override

from specdojo.upkeep.schedulers.base import Scheduler, Tick, ask, tell, write_files

_GUARDED_FOLDERS = "Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage"


class Launchd(Scheduler):
    name = "launchd"

    @override
    def works_here(self) -> bool:
        # Someone who has only logged in over ssh has no such domain.
        return ask("launchctl", "print", _domain()).ok

    @override
    def texts(self, tick: Tick) -> dict[str, str]:
        job = {
            "Label": tick.name,
            "ProgramArguments": tick.command(background=True),
            "EnvironmentVariables": tick.environment,
            "StartInterval": 60,
            "RunAtLoad": True,
            "AbandonProcessGroup": True,  # or launchd would end the tick as soon as it is in the background
            "ProcessType": "Interactive",  # or the agents' builds and tests would be throttled
        }
        return {str(_plist(tick.name)): plistlib.dumps(job, sort_keys=False).decode()}

    @override
    def install(self, tick: Tick) -> None:
        self._unload(tick.name)  # launchd reads the file only when it loads the job
        write_files(self.texts(tick))
        ask("launchctl", "enable", f"{_domain()}/{tick.name}")
        tell("launchctl", "bootstrap", _domain(), str(_plist(tick.name)))

    @override
    def remove(self, name: str) -> None:
        self._unload(name)
        _plist(name).unlink(missing_ok=True)

    def _unload(self, name: str) -> None:
        if self.is_active(name):
            tell("launchctl", "bootout", f"{_domain()}/{name}")

    @override
    def has(self, name: str) -> bool:
        return _plist(name).exists()

    @override
    def is_active(self, name: str) -> bool:
        return ask("launchctl", "print", f"{_domain()}/{name}").ok

    @override
    def warnings(self, root: Path) -> list[str]:
        return [
            f"macOS keeps background jobs out of ~/{folder}. If no tick comes, move the repository elsewhere."
            for folder in _GUARDED_FOLDERS
            if root.is_relative_to(Path.home() / folder)
        ]


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _plist(name: str) -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
