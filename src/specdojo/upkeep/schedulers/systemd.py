"""A systemd user timer."""

import os
import re
from pathlib import Path
from typing import override

from specdojo.upkeep.schedulers.base import Scheduler, Tick, ask, tell, write_files

_SERVICE = """\
[Unit]
Description=specdojo routines ({name})

[Service]
Type=oneshot
{environment}
ExecStart={command}
# The tick goes on in the background, so that a long one doesn't hold up the next. Its agents outlive it.
KillMode=process
# Otherwise the journal gains several lines a minute.
LogLevelMax=err
"""
_TIMER = """\
[Unit]
Description=specdojo routines, every minute ({name})

[Timer]
OnCalendar=minutely
AccuracySec=1s

[Install]
WantedBy=timers.target
"""
_SYSTEMCTL = "systemctl", "--user"


class Systemd(Scheduler):
    name = "systemd"

    @override
    def works_here(self) -> bool:
        # Containers and WSL often have the command, but no user manager.
        return ask(*_SYSTEMCTL, "show-environment").ok

    @override
    def texts(self, tick: Tick) -> dict[str, str]:
        settings = (f"Environment={_quoted(f'{name}={value}')}" for name, value in tick.environment.items())
        # Only a command line expands variables, and it does so even inside quotes.
        words = (_quoted(word.replace("$", "$$")) for word in tick.command(background=True))
        service = _SERVICE.format(name=tick.name, environment="\n".join(settings), command=" ".join(words))
        return {
            str(_unit(tick.name, "service")): service,
            str(_unit(tick.name, "timer")): _TIMER.format(name=tick.name),
        }

    @override
    def install(self, tick: Tick) -> None:
        write_files(self.texts(tick))
        tell(*_SYSTEMCTL, "daemon-reload")
        tell(*_SYSTEMCTL, "enable", "--now", f"{tick.name}.timer")

    @override
    def remove(self, name: str) -> None:
        command = tell if self.is_active(name) else ask
        command(*_SYSTEMCTL, "disable", "--now", f"{name}.timer")
        for kind in ("timer", "service"):
            _unit(name, kind).unlink(missing_ok=True)
        ask(*_SYSTEMCTL, "daemon-reload")

    @override
    def has(self, name: str) -> bool:
        return _unit(name, "timer").exists()

    @override
    def is_active(self, name: str) -> bool:
        return ask(*_SYSTEMCTL, "is-active", "--quiet", f"{name}.timer").ok

    @override
    def warnings(self, root: Path) -> list[str]:
        if ask("loginctl", "show-user", str(os.getuid()), "--property=Linger").out.strip() == "Linger=yes":
            return []
        return ["The timer and its agents stop when you log out. `loginctl enable-linger` keeps them going."]


def _unit(name: str, kind: str) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return config / "systemd" / "user" / f"{name}.{kind}"


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.=:-]+", word, re.ASCII):
        return word
    return "'" + word.replace("\\", "\\\\").replace("'", "\\'").replace("%", "%%") + "'"
