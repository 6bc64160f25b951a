"""What a scheduler is asked to run, and what all schedulers have in common."""

import os
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from shlex import join

from msgspec import Struct

from specdojo.errors import RefusedError
from specdojo.system.layout import write_whole

# In the shell, so that the log is bounded and written even if specdojo's Python has gone. A deleted
# repository is passed over in silence, since cron would mail the error every minute.
_WRAPPER = (
    '[ -d "$1" ] || exit 0; cd "$1" || exit; log=$2; shift 2; '
    'find "$log" -size +2048 -exec mv -f {} "$log.1" ";" 2>/dev/null; "$@" >>"$log" 2>&1'
)
_PATIENCE_SECONDS = 60


class Tick(Struct, frozen=True, kw_only=True):
    """`routine run --due` in one repository. `name` tells its entry from those of other repositories."""

    name: str
    root: Path
    log: Path
    python: str
    environment: dict[str, str]

    def command(self, *, background: bool) -> list[str]:
        """In the `background` it returns at once, for schedulers that skip a job while it is still running."""
        wrapper = f"{_WRAPPER} &" if background else _WRAPPER
        # Without -P, a module in the repository could take the place of one of ours.
        specdojo = [self.python, "-P", "-m", "specdojo", "routine", "run", "--due"]
        return ["/bin/sh", "-c", wrapper, "specdojo-tick", str(self.root), str(self.log), *specdojo]


class Scheduler(ABC):
    """Installing and removing can be repeated, and touch no entry but the named one."""

    name: str

    @abstractmethod
    def works_here(self) -> bool: ...

    @abstractmethod
    def texts(self, tick: Tick) -> dict[str, str]:
        """What `install` writes, by where it goes."""

    @abstractmethod
    def install(self, tick: Tick) -> None: ...

    @abstractmethod
    def remove(self, name: str) -> None: ...

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the entry is written down."""

    def is_active(self, name: str) -> bool:
        """Whether the scheduler knows of the entry."""
        return self.has(name)

    def warnings(self, root: Path) -> list[str]:
        """What may keep ticks from coming."""
        return []


class Answer(Struct, frozen=True):
    ok: bool
    out: str
    err: str


def ask(*command: str, stdin: str = "") -> Answer:
    """Runs a scheduler's own command. Bytes that are not text survive the way in and out."""
    try:
        done = subprocess.run(
            command,
            input=os.fsencode(stdin),
            capture_output=True,
            env=os.environ | {"LC_ALL": "C"},
            timeout=_PATIENCE_SECONDS,
        )
    except FileNotFoundError:
        return Answer(False, "", f"{command[0]} is not on PATH")
    except (OSError, subprocess.TimeoutExpired) as error:
        return Answer(False, "", str(error))
    return Answer(done.returncode == 0, os.fsdecode(done.stdout), os.fsdecode(done.stderr).strip())


def tell(*command: str, stdin: str = "") -> None:
    """Like `ask`, for a command that must succeed."""
    answer = ask(*command, stdin=stdin)
    if not answer.ok:
        raise RefusedError(f"`{join(command)}` failed: {answer.err.rstrip('.') or 'it said nothing'}.")


def write_files(texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        file = Path(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text.encode())
