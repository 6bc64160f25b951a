"""The `notify` hook. Nothing that it does, or fails to do, affects a task."""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from specdojo.core.events import Completed, Event, Halted, Postponed, Resumed
from specdojo.git.command import environment

NOTABLE = Halted, Postponed, Resumed, Completed

# A hook that takes more than a minute is ended, even if its runner is long gone.
_WRAPPER = '(sleep 60; kill -KILL 0) </dev/null >/dev/null 2>&1 & /bin/sh -c "$1" >"$2" 2>&1; kill 0'
_PATIENCE_SECONDS = 2


class Notifier:
    def __init__(self, root: Path, output: Path) -> None:
        self._root = root
        self._output = output
        self._hooks: list[subprocess.Popen[bytes]] = []

    def send(self, command: str | None, event: Event | dict[str, object]) -> None:
        if not command:
            return
        self._hooks = [hook for hook in self._hooks if hook.poll() is None]
        with suppress(OSError, ValueError), tempfile.TemporaryFile() as message:
            message.write(msgspec.json.encode(event) + b"\n")
            message.seek(0)
            hook = subprocess.Popen(
                ["/bin/sh", "-c", _WRAPPER, "specdojo-notify", command, self._output],
                cwd=self._root,
                env=environment(),
                stdin=message,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._hooks.append(hook)

    def linger(self) -> None:
        """Gives the last hooks a moment, since a container or CI job may end with this command."""
        for _ in range(_PATIENCE_SECONDS * 100):
            if all(hook.poll() is not None for hook in self._hooks):
                return
            time.sleep(0.01)
