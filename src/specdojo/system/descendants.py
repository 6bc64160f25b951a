"""Finds the processes that a job has started, wherever they have gone, by a mark that they inherit.

A pid proves nothing, since it is reused. The mark is a number, and is in the environment. On Linux it is also
the soft limit on file locks, which the kernel ignores: that outlasts `env -i` and a server that overwrites
its environment, and takes one system call to read.
"""

import os
import resource
import signal
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_VARIABLE = "SPECDOJO_JOB"
_RLIMIT_LOCKS = 10
_LEAST_MARK = 1 << 61
_FEW_PIDS = 1000
_MOST_FORKS = 3
_PAUSES = 0.001, 0.002, 0.005, 0.02, 0.05, 0.1, 0.3, 0.5, 1

HAS_LIMITS = sys.platform == "linux"
# For the wrapper of a job. Shells differ on the letter.
SET_LIMIT = '{ ulimit -S -x "$_mark" || ulimit -S -w "$_mark"; } 2>/dev/null' if HAS_LIMITS else "false"


def mark_from(digest: bytes) -> int:
    return _LEAST_MARK + int.from_bytes(digest) % _LEAST_MARK


def marked(env: Mapping[str, str], mark: int) -> dict[str, str]:
    """A job that runs specdojo keeps its claim to that one's jobs."""
    return {**env, _VARIABLE: f"{env.get(_VARIABLE, '')} {mark}".strip()}


def bystanders() -> frozenset[int]:
    """The processes that are there before a job starts, if a search for its own would be slow otherwise."""
    if HAS_LIMITS:
        return frozenset()
    import psutil

    return frozenset(psutil.pids())


class Descendants(Struct, frozen=True, kw_only=True):
    """The living processes of one job.

    Attributes:
        by_limit: they carry the mark as a limit too.
        leader: the pid that the job's session began with, which may be a stranger's by now.
        is_our_child: the leader has not been reaped, so the pid is still its own.
        output: the job's standard output, for as long as any process holds its lock.
        is_young: it began too lately for the machine to have gone through all its pids.
        bystanders: the pids that were in use when it began.
    """

    mark: int
    by_limit: bool
    leader: int | None
    is_our_child: bool = False
    output: Path | None = None
    is_young: bool = False
    bystanders: Collection[int] = ()

    def __iter__(self) -> Iterator[int]:
        found = self._by_limit() if self.by_limit else self._by_environment()
        return (pid for pid in found if pid != os.getpid())

    def terminate(self) -> None:
        """The leader's group goes first and at once, so that the wrapper takes this for no exit."""
        groups = {pid: _group_of(pid) for pid in self}
        if self.leader and self.leader in groups.values():
            _send(-self.leader, signal.SIGTERM)
        for pid, group in groups.items():
            if group != self.leader:
                _send(pid, signal.SIGTERM)

    def kill(self) -> bool:
        """Looks again until none is left, since one may fork meanwhile. Returns whether it came to that."""
        for pause in _PAUSES:
            if not [pid for pid in self if _send(pid, signal.SIGKILL)]:
                return True
            time.sleep(pause)
        return False

    def _by_limit(self) -> Iterator[int]:
        if sys.platform == "linux":
            own = resource.prlimit(0, _RLIMIT_LOCKS)[0]
            for pid in self._candidates():
                try:
                    limit = resource.prlimit(pid, _RLIMIT_LOCKS)[0]
                except OSError:
                    continue
                # Another job's mark may hide ours, if ours started that job.
                may_hide = limit != own and _LEAST_MARK <= limit < 2 * _LEAST_MARK
                if (limit == self.mark and _is_alive(pid)) or (may_hide and self._is_in_environ(pid)):
                    yield pid

    def _candidates(self) -> Iterator[int]:
        """Linux hands out pids in order, so a young job's are the few since its leader's."""
        last = _last_pid()
        if self.is_young and self.leader and 0 <= last - self.leader < _FEW_PIDS:
            yield from range(self.leader, last + 1)
        else:
            yield from map(int, filter(str.isdigit, os.listdir("/proc")))  # noqa: PTH208 (it is far quicker)
        # A daemon may have forked and exited before its turn came.
        for _ in range(_MOST_FORKS):
            before, last = last, _last_pid()
            if not 0 < last - before < _FEW_PIDS:
                break
            yield from range(before + 1, last + 1)

    def _is_in_environ(self, pid: int) -> bool:
        prefix = f"{_VARIABLE}=".encode()
        found = (entry for entry in _proc(pid, "environ").split(b"\0") if entry.startswith(prefix))
        return b"%d" % self.mark in next(found, b"").removeprefix(prefix).split()

    def _by_environment(self) -> Iterator[int]:
        """macOS hides some environments, so the job's session, output and children count as well."""
        import psutil

        # On macOS, psutil raises SystemError for a process that ends while it is being read.
        unreadable = psutil.Error, OSError, SystemError
        mark, session = str(self.mark), self.leader if self.is_our_child else None
        with suppress(*unreadable):
            if self.leader and mark in psutil.Process(self.leader).cmdline():
                session = self.leader
        output = (str(self.output.resolve()), 1) if self.output else None

        def is_ours(process: psutil.Process) -> bool:
            if os.getsid(process.pid) == session or mark in process.environ().get(_VARIABLE, "").split():
                return True
            return output is not None and output in ((file.path, file.fd) for file in process.open_files())

        found: list[int] = []
        children: dict[int, list[int]] = {}
        for pid in set(psutil.pids()).difference(self.bystanders if self.is_young else (), [0]):
            with suppress(*unreadable):
                if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    children.setdefault(process.ppid(), []).append(pid)
                    if is_ours(process):
                        found.append(pid)
        for pid in found:  # which grows
            found.extend(children.pop(pid, ()))
        return iter(dict.fromkeys(found))


def _proc(pid: int, name: str) -> bytes:
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_bytes()
    return b""


def _last_pid() -> int:
    with suppress(OSError, ValueError):
        return int(Path("/proc/sys/kernel/ns_last_pid").read_bytes())
    return 0


def _is_alive(pid: int) -> bool:
    fields = _proc(pid, "stat").rpartition(b")")[2].split()
    # A process whose first thread has ended looks like a zombie while the others run.
    return bool(fields) and (fields[0] not in b"ZX" or int(fields[17]) > 1)


def _group_of(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None


def _send(target: int, number: signal.Signals) -> bool:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)
        return True
    return False
