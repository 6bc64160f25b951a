"""Stand-ins for a machine's programs, and for its wall clock."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

_CRONTAB = """
case $1 in
-l) cat "$HERE/table" 2>/dev/null || { echo "no crontab for tester" >&2; exit 1; } ;;
-) cat > "$HERE/table" ;;
*) exit 2 ;;
esac
"""
_SYSTEMCTL = """
case $2 in
enable) touch "$HERE/$4.active" ;;
disable) rm "$HERE/$4.active" ;;
is-active) [ -e "$HERE/$4.active" ] ;;
esac
"""
_LAUNCHCTL = """
loaded=$HERE/$(basename "${3:-$2}" .plist).active
case $1 in
bootstrap) [ ! -e "$loaded" ] && touch "$loaded" ;;
bootout) rm "$loaded" ;;
print) [ "$2" = "gui/$(id -u)" ] || [ -e "$loaded" ] ;;
esac
"""


class Programs:
    """A folder at the front of PATH, where every scheduler's command is a stand-in."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.crontab = folder / "table"
        folder.mkdir()
        self.add("crontab", _CRONTAB)
        self.add("systemctl", _SYSTEMCTL)
        self.add("launchctl", _LAUNCHCTL)
        self.add("loginctl", "echo Linger=yes")

    def add(self, name, script=""):
        file = self.folder / name
        record = f'printf \'%s\\t\' "$@" >> "$HERE/{name}.calls"; echo >> "$HERE/{name}.calls"'
        file.write_text(f"#!/bin/sh\nHERE='{self.folder}'\n{record}\n{script}\n")
        file.chmod(0o755)

    def calls(self, name):
        file = self.folder / f"{name}.calls"
        return [line.split("\t")[:-1] for line in file.read_text().splitlines()] if file.exists() else []

    def active(self):
        return sorted(file.stem for file in self.folder.glob("*.active"))


class WallClock:
    """Stands still until it is moved. Timers and sleeps go on as usual, as they do around a laptop's nap."""

    def __init__(self):
        self.now = datetime(2031, 1, 6, 22, tzinfo=UTC)

    def set(self, text):
        self.now = datetime.fromisoformat(text).astimezone(UTC)

    def advance(self, **length):
        self.now += timedelta(**length)

    def stamp(self, file):
        """Makes it look as if the file was written now."""
        os.utime(file, (self.now.timestamp(),) * 2)


def backdate(path, **length):
    """Makes a file, or a folder and all that is in it, older."""
    for file in (path, *path.rglob("*")):
        os.utime(file, (file.stat().st_mtime - timedelta(**length).total_seconds(),) * 2)
