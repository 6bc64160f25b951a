"""One line in the user's crontab."""

import re
import shlex
import shutil
from typing import override

from specdojo.errors import RefusedError
from specdojo.upkeep.schedulers.base import Scheduler, Tick, ask, tell, write_files

_CRONTAB = "crontab"
_LONGEST_LINE = 990  # beyond 1,000 bytes, some crons refuse a command and others cut it short
_NO_CRONTAB = re.compile(r"no crontab for|can't open '[^']+': No such file")  # the second is BusyBox's


class Cron(Scheduler):
    name = "cron"

    @override
    def works_here(self) -> bool:
        return shutil.which("crontab") is not None

    @override
    def texts(self, tick: Tick) -> dict[str, str]:
        settings = [f"{name}={value}" for name, value in tick.environment.items()]
        command = ["/usr/bin/env", *settings, *tick.command(background=False)]
        line = _line(command, tick.name)
        if len(line.encode()) <= _LONGEST_LINE:
            return {_CRONTAB: line}
        script = str(tick.log.with_suffix(".sh"))
        return {script: f"exec {shlex.join(command)}\n", _CRONTAB: _line(["/bin/sh", script], tick.name)}

    @override
    def install(self, tick: Tick) -> None:
        files, table = self.texts(tick), _read()
        line = files.pop(_CRONTAB)
        write_files(files)
        if _entry(tick.name).findall(table) != [line]:
            others = _entry(tick.name).sub("", table)
            if others and not others.endswith("\n"):
                others += "\n"
            tell("crontab", "-", stdin=others + line)

    @override
    def remove(self, name: str) -> None:
        others, found = _entry(name).subn("", _read())
        if found:
            tell("crontab", "-", stdin=others)

    @override
    def has(self, name: str) -> bool:
        return self.works_here() and bool(_entry(name).search(_read()))

    @override
    def is_active(self, name: str) -> bool:
        return any(not line.lstrip().startswith("#") for line in _entry(name).findall(_read()))


def _read() -> str:
    """The crontab. To mistake a failure for an empty one would wipe it at the next write."""
    answer = ask("crontab", "-l")
    if answer.ok:
        return answer.out
    if _NO_CRONTAB.search(answer.err) and not answer.out:
        return ""
    cause = answer.err.rstrip(".") or "it said nothing"
    raise RefusedError(f"`crontab -l` failed, so the crontab was left as it is: {cause}.")


def _entry(name: str) -> re.Pattern[str]:
    return re.compile(rf"^.* # {re.escape(name)}[ \t]*$\n?", re.MULTILINE)


def _line(command: list[str], name: str) -> str:
    return f"* * * * * {' '.join(map(_quoted, command))} # {name}\n"


def _quoted(word: str) -> str:
    """Crons differ on whether they drop the backslash from \\% and \\\\. This reads the same either way."""
    if re.fullmatch(r"[\w/.=:-]+", word, re.ASCII):
        return word
    escapes = {"'": "'\\''", "%": "'\\%'", "\\": "\\''"}
    return "'" + word.translate(str.maketrans(escapes)) + "'"
