"""Keeps the machine from sleeping, where it has a program for that and allows it. Nothing here ever fails."""

import os
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from specdojo.system import locks
from specdojo.system.layout import write_whole

if TYPE_CHECKING:
    from subprocess import Popen

# Runs its arguments, and keeps the machine awake meanwhile. Outside a login session, systemd may allow only
# the weaker lock. Its older versions lack the flag, and never ask.
_INHIBIT = """
command -v caffeinate >/dev/null && caffeinate -i "$@" && exit
quietly=--no-ask-password
systemd-inhibit $quietly --version >/dev/null || quietly=
for what in idle:sleep idle; do
    systemd-inhibit $quietly --what=$what --who=specdojo --why="Agents have work to do" "$@" && exit
done
"""
# Lasts while the file is there and keeps changing. It counts, since the wall clock can be set back.
_WHILE_RENEWED = """
last= left=0
while read -r now <"$1"; do
    [ "$now" = "$last" ] || { last=$now; left=$3; }
    [ $((left -= 1)) -ge 0 ] && sleep "$2" || break
done
exit 0
"""
_LOOK_SECONDS = 2.0
_LOOKS_PER_LEASE = 90
_RETRY_SECONDS = 600


def _start(*command: str, stdout: int | None = None) -> Popen[bytes] | None:
    import shutil
    import subprocess

    if not (shutil.which("caffeinate") or shutil.which("systemd-inhibit")):
        return None
    with suppress(OSError):
        process = subprocess.Popen(
            ["/bin/sh", "-c", _INHIBIT, "specdojo-awake", *command],
            cwd="/",
            stdin=subprocess.PIPE if stdout is None else subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if stdout is None else stdout,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        Thread(target=process.wait, daemon=True).start()
        return process
    return None


class Awake:
    """For this process. What holds the machine awake reads a pipe from it, and so ends with it however it dies."""

    def __init__(self) -> None:
        self._wanted = False
        self._holder: Popen[bytes] | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.set(False)

    def set(self, wanted: bool) -> None:
        if wanted == self._wanted:
            return
        self._wanted = wanted
        if self._holder and self._holder.stdin:
            self._holder.stdin.close()
        self._holder = _start("cat") if wanted else None


def renew_lease(lease: Path) -> None:
    """Keeps the machine awake beyond this process: for three minutes, or until the file is removed."""
    lock = lease.with_suffix(".lock")
    with suppress(OSError):
        is_new = not lease.exists()
        write_whole(lease, b"%d\n" % time.monotonic_ns())
        if (held := locks.try_lock(lock)) is None:
            if is_new:
                os.utime(
                    lock, (0, 0)
                )  # its holder may be about to end, and then the next tick must start one
            return
        try:
            # A machine that refuses is not asked every minute.
            if is_new or abs(time.time() - lock.stat().st_mtime) > _RETRY_SECONDS:
                lock.touch()
                pace = str(_LOOK_SECONDS), str(_LOOKS_PER_LEASE)
                _start("/bin/sh", "-c", _WHILE_RENEWED, "specdojo-awake", str(lease), *pace, stdout=held)
        finally:
            os.close(held)  # not unlocked: the holder keeps it


def end_lease(lease: Path) -> None:
    with suppress(OSError):
        lease.unlink()
