"""Finds the processes that one world's commands have started, orphans included, and no others."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.chaos.world import MARK


class Victim(NamedTuple):
    role: str
    process: psutil.Process
    launch: tuple[str, int] | None  # the task and attempt, for an agent and its wrapper

    def is_in(self, folder):
        with suppress(psutil.Error):
            return str(folder) in self.process.cmdline()
        return False

    def kill(self, *, group=False):
        """Returns whether that hit a live process."""
        with suppress(psutil.Error, ProcessLookupError, PermissionError):
            # `is_running` also tells when the pid has gone to another process.
            if self.process.is_running() and self.process.status() != psutil.STATUS_ZOMBIE:
                if group and os.getpgid(self.process.pid) == self.process.pid:
                    os.killpg(self.process.pid, signal.SIGKILL)
                else:
                    self.process.kill()
                return True
        return False


def _role(argv):
    if Path(argv[0]).name == "git":
        return "git"
    if "specdojo-job" in argv:
        return "wrapper" if any(word.endswith("agent.py") for word in argv) else "verify"
    return "agent" if any(word.endswith("agent.py") for word in argv) else "other"


class Victims:
    def __init__(self, world):
        self._top = str(world.top)
        self._strangers = set(psutil.pids())

    def find(self, *roles):
        """Those with one of these roles, or all."""
        pids = set(psutil.pids())
        self._strangers &= pids
        found = filter(None, map(self._identify, sorted(pids - self._strangers)))
        return [victim for victim in found if not roles or victim.role in roles]

    def _identify(self, pid):
        # On macOS, psutil raises SystemError for a process that ends while it is being read.
        with suppress(psutil.Error, SystemError):
            process = psutil.Process(pid)
            argv = process.cmdline()
            if any(self._top in word for word in argv) and (env := process.environ()).get(MARK) == self._top:
                role = _role(argv)
                is_launch = role in ("agent", "wrapper")
                launch = (env["SPECDOJO_TASK"], int(env["SPECDOJO_ATTEMPT"])) if is_launch else None
                return Victim(role, process, launch)
        return None
