"""A process that outlives its runner, and that any later runner can find, wait for and stop."""

import math
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread

from msgspec import Struct

from specdojo.system import clock, descendants, locks
from specdojo.system.descendants import Descendants
from specdojo.system.files import tail
from specdojo.system.silence import Patience, Silence

# Records the group and the exit status, then ends whatever the program left running in its group.
# The second copy of the output keeps its lock for a program that redirects the first.
_WRAPPER = f"""_job=$1 _mark=$2 _seconds=$3; shift 3
{descendants.SET_LIMIT} && true >"$_job.marked"
echo $$ >"$_job.pid"
if [ -n "$_seconds" ]; then (
    exec >/dev/null 2>&1; sleep "$_seconds" || exit
    trap '' TERM; true >"$_job.timeout"; kill -TERM 0; sleep 5; kill -KILL 0
) & fi
(exec "$@" 8>&1); echo $? >"$_job.exit"; kill -KILL 0"""
_NAMES = "setup", "agent", "hook", "verify"
_RECORDS = "out", "pid", "marked", "exit", "heard", "timeout", "silent", "lingered", "stopped", "swept"
_POLL_SECONDS = 0.05
_GRACE_POLLS = 100
_LOOK_SECONDS = 5
_YOUNG_NS = 10**9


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
        self.name = name
        self._process: subprocess.Popen[bytes] | None = None
        self._own_mark: int | None = None
        self._bystanders: frozenset[int] = frozenset()
        self._noted: set[str] = set()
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

    def _note(self, what: str) -> None:
        self._noted.add(what)
        with suppress(OSError):  # a full disk must not keep it alive
            self._file(what).touch()

    def _has(self, what: str) -> bool:
        return what in self._noted or self._file(what).exists()

    def _mark(self) -> int:
        """With the inode, so that a copy of the repository has no claim to the original's processes."""
        name = f"{self._stem.parent.name}/{self.name}/{self.stdout.stat().st_ino}"
        return descendants.mark_from(sha256(name.encode()).digest())

    def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        stdin: Path | None = None,
        timeout: timedelta | None = None,
    ) -> None:
        """Without `stdin` it is a plain command, whose errors go to `stdout` too.

        With `timeout` it is ended then, even if there is no runner any more.
        """
        self._stem.parent.mkdir(parents=True, exist_ok=True)
        # A hook may run again.
        self._noted.clear()
        for suffix in _RECORDS if self.started else ():
            self._file(suffix).unlink(missing_ok=True)
        # This clock is shared by all processes, can't be set back, and stands still while a laptop sleeps.
        self._file("start").write_text(str(time.monotonic_ns()))
        seconds = str(math.ceil(timeout.total_seconds())) if timeout else ""
        self._bystanders = descendants.bystanders()
        out = locks.acquire(self.stdout)
        try:
            self._own_mark = mark = self._mark()
            with (stdin or Path(os.devnull)).open("rb") as given, self.stderr.open("wb") as err:
                self._process = subprocess.Popen(
                    ["/bin/sh", "-c", _WRAPPER, "specdojo-job", self._stem, str(mark), seconds, *argv],
                    cwd=cwd,
                    env=descendants.marked(env, mark) | {"PWD": str(cwd)},
                    stdin=given,
                    stdout=out,
                    stderr=err if stdin else out,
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
        return self._has("timeout") or self.fell_silent

    @property
    def fell_silent(self) -> bool:
        return self._has("silent")

    @property
    def lingered(self) -> bool:
        """Whether it was ended because it had given its verdict, and yet did not exit."""
        return self._has("lingered")

    def _age_ns(self) -> int:
        began = self._number("start")
        return 0 if began is None else time.monotonic_ns() - began

    def wait(self, timeout: timedelta, patience: Patience | None = None) -> None:
        """Until it has ended, and all that it started."""
        over = Event()
        watcher = Thread(target=self._watch, args=(over, timeout, patience), daemon=True)
        watcher.start()
        if self._process and self._process.returncode is None:
            with suppress(ChildProcessError):  # where SIGCHLD is ignored
                os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOWAIT)  # its pid stays reserved
        while self.live and watcher.is_alive():
            time.sleep(_POLL_SECONDS)  # the wrapper has died before the program
        over.set()
        watcher.join()
        self._sweep()
        if self._process:
            self._process.wait()

    def _watch(self, over: Event, timeout: timedelta, patience: Patience | None) -> None:
        spans = [patience.idle, patience.after_verdict] if patience else []
        pause = min([_LOOK_SECONDS, *(span.total_seconds() / 4 for span in spans if span)])
        deadline = time.monotonic() + timeout.total_seconds()
        while not over.wait(max(_POLL_SECONDS, min(pause, deadline - time.monotonic()))):
            if self.enforce(timeout, patience, overdue=time.monotonic() >= deadline):
                return

    def enforce(self, timeout: timedelta, patience: Patience | None, *, overdue: bool = False) -> bool:
        """Ends it if it has run or been silent for too long. Returns whether it had."""
        why = self._too_silent(patience) if patience and self.started else None
        if why is None and (overdue or self._age_ns() > timeout.total_seconds() * 1e9):
            why = "timeout"
        if why is None:
            return False
        if self.live:
            self._note(why)
        self.stop()
        return True

    def _too_silent(self, patience: Patience) -> str | None:
        try:
            began, began_wall = int(self._file("start").read_bytes()), self.started_ns
        except OSError, ValueError:
            return None
        silence = Silence([self.stdout, self.stderr, patience.result], self._file("heard"), began, began_wall)
        idle = patience.idle is not None and silence.length >= patience.idle
        if (idle or silence.length >= patience.after_verdict) and silence.follows(patience.has_verdict):
            return "lingered"
        return "silent" if idle else None

    def stop(self) -> bool:
        """Asks it to end, then makes it, with all that it started. Returns whether it is gone."""
        if not self.live:
            self._sweep()
            return True
        for _ in range(_GRACE_POLLS):
            if self._number("pid") or not self.live:
                break
            time.sleep(_POLL_SECONDS)  # the wrapper has not yet marked itself
        if processes := self._processes():
            processes.terminate()
        self._ends_within(_GRACE_POLLS)
        if processes := self._processes():
            processes.kill()
        self._note("stopped")
        return self._ends_within(_GRACE_POLLS)

    def _sweep(self) -> None:
        """Kills what a job that has ended left behind. Once none is left, none can come."""
        if self._has("swept") or not (processes := self._processes()) or not processes.leader or self.live:
            return
        if processes.kill():
            self._note("swept")

    def _processes(self) -> Descendants | None:
        try:
            mark = self._own_mark or self._mark()
        except FileNotFoundError:
            return None
        return Descendants(
            mark=mark,
            by_limit=self._has("marked"),
            leader=self._process.pid if self._process else self._number("pid"),
            is_our_child=self._process is not None and self._process.returncode is None,
            output=self.stdout if locks.is_held(self.stdout) else None,
            is_young=self._process is not None and self._age_ns() < _YOUNG_NS,
            bystanders=self._bystanders,
        )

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


def stop_all(folder: Path) -> str | None:
    """Stops every job of a run or of a task. Returns what a person must do if one won't go."""
    stuck = [job for job in DetachedProcess.all_in(folder) if not job.stop()]
    return f"A process can't be stopped. End whatever has {stuck[0].stdout} open." if stuck else None
