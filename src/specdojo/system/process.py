"""A process that outlives its runner, and that any later runner can find, wait for and stop."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from threading import Timer

from msgspec import Struct

from specdojo.system import clock, locks
from specdojo.system.files import tail

# Records the group and the exit status, then ends whatever the program left running in its group.
_WRAPPER = 'job=$1; shift; echo $$ >"$job.pid"; (exec "$@"); echo $? >"$job.exit"; kill -KILL 0'
_NAMES = "setup", "agent", "hook", "verify"
_MARK = "SPECDOJO_JOB"
_POLL_SECONDS = 0.05
_GRACE_POLLS = 100


class Exit(Struct, frozen=True):
    code: int
    at: datetime


class DetachedProcess:
    """An agent, `setup`, a hook or `verify`.

    Its standard output is a locked file, so it counts as live for as long as any of its processes could
    still write there, whatever has become of the runner or the wrapper.
    """

    def __init__(self, run_folder: Path, name: str) -> None:
        self._stem = run_folder / name
        self.mark = f"{run_folder.name}/{name}"
        self.name = name
        self._process: subprocess.Popen[bytes] | None = None
        self.stdout = self._file("out")
        self.stderr = self._file("err")

    @classmethod
    def all_in(cls, folder: Path) -> list[DetachedProcess]:
        """Every job that was started in a run's folder, or in any of a task's."""
        outs = *folder.glob("*.out"), *folder.glob("*/*.out")
        return [cls(out.parent, out.stem) for out in outs if out.stem in _NAMES]

    def _file(self, suffix: str) -> Path:
        return self._stem.with_suffix(f".{suffix}")

    def _number(self, suffix: str) -> int | None:
        with suppress(FileNotFoundError, ValueError):
            return int(self._file(suffix).read_bytes())
        return None

    def start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: Path | None = None
    ) -> None:
        """Without `stdin` it is a plain command, whose errors go to `stdout` too."""
        self._stem.parent.mkdir(parents=True, exist_ok=True)
        # A hook may run again.
        for suffix in ("out", "pid", "exit", "timeout", "stopped"):
            self._file(suffix).unlink(missing_ok=True)
        # This clock is shared by all processes, can't be set back, and stands still while a laptop sleeps.
        self._file("start").write_text(str(time.monotonic_ns()))
        out = locks.acquire(self.stdout)
        try:
            with (stdin or Path(os.devnull)).open("rb") as given, self.stderr.open("wb") as err:
                self._process = subprocess.Popen(
                    ["/bin/sh", "-c", _WRAPPER, "specdojo-job", self._stem, *argv],
                    cwd=cwd,
                    env={**env, "PWD": str(cwd), _MARK: self.mark},
                    stdin=given,
                    stdout=out,
                    stderr=err if stdin else out,
                    pass_fds=[out],
                    start_new_session=True,
                )
        finally:
            os.close(out)  # not unlocked: the job keeps it

    @property
    def started(self) -> bool:
        return self.stdout.exists()

    @property
    def exit(self) -> Exit | None:
        """None while it runs, and for good if it was killed along with its wrapper."""
        if (code := self._number("exit")) is None:
            return None
        return Exit(code, clock.from_timestamp(self._file("exit").stat().st_mtime))

    @property
    def started_ns(self) -> int:
        """By the file system's clock."""
        return self._file("start").stat().st_mtime_ns

    @property
    def ended_ns(self) -> int:
        """The last moment at which it is known to have run."""
        files = map(self._file, ("start", "out", "err", "exit", "stopped"))
        return max(file.stat().st_mtime_ns for file in files if file.exists())

    @property
    def live(self) -> bool:
        return locks.is_held(self.stdout) and self.exit is None

    @property
    def timed_out(self) -> bool:
        return self._file("timeout").exists()

    def overdue(self, timeout: timedelta) -> bool:
        began = self._number("start")
        return began is not None and time.monotonic_ns() - began > timeout.total_seconds() * 1e9

    def wait(self, timeout: timedelta) -> None:
        deadline = Timer(timeout.total_seconds(), self.expire)
        deadline.daemon = True
        deadline.start()
        if self._process:
            self._process.wait()
        while self.live and not deadline.finished.wait(_POLL_SECONDS):
            pass  # the wrapper has died before the program
        deadline.cancel()
        deadline.join()

    def expire(self) -> None:
        if self.live:
            with suppress(OSError):  # a full disk must not keep it alive
                self._file("timeout").touch()
            self.stop()

    def stop(self) -> bool:
        """Asks it to end, then makes it. Returns whether it is gone."""
        if not self.live:
            return True
        for _ in range(_GRACE_POLLS):
            if self._signal(signal.SIGTERM):
                break
            time.sleep(_POLL_SECONDS)  # the wrapper has not yet written down its group
        self._ends_within(_GRACE_POLLS)
        self._signal(signal.SIGKILL)
        if not self._ends_within(10):
            kill_strays([self])
        with suppress(OSError):
            self._file("stopped").touch()
        return self._ends_within(_GRACE_POLLS)

    def _signal(self, number: signal.Signals) -> bool:
        group = self._process.pid if self._process else self._number("pid")
        if group is None:
            return False
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
        return True

    def _ends_within(self, polls: int) -> bool:
        for _ in range(polls):
            if not self.live:
                return True
            time.sleep(_POLL_SECONDS)
        return False

    def failure(self) -> str | None:
        """How it failed, if it did."""
        if self.timed_out:
            return "ran out of time"
        if self.exit is None:
            return "was killed"
        return f"exited {self.exit.code}" if self.exit.code else None

    def tail(self) -> str:
        with self.stdout.open("rb") as file:
            return tail(file).strip()


def kill_strays(jobs: Sequence[DetachedProcess], working_in: Path | None = None) -> None:
    """Kills the jobs' processes that have left their group: they still carry the mark in their environment."""
    import psutil

    marks = {job.mark for job in jobs}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            ours = process.environ().get(_MARK) in marks and process.pid != os.getpid()
            if ours and (working_in is None or Path(process.cwd()).is_relative_to(working_in)):
                process.kill()


def stop_all(folder: Path) -> str | None:
    """Stops every job of a run or of a task. Returns what a person must do if one won't go."""
    stuck = [job for job in DetachedProcess.all_in(folder) if not job.stop()]
    return f"A process can't be stopped. End whatever has {stuck[0].stdout} open." if stuck else None
