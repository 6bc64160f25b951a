"""Holds a command still at one chosen step, so that a test can kill it, or its git, exactly there."""

import os
import shutil
import signal
from contextlib import suppress
from shlex import quote

import psutil

from specdojo.system.locks import is_held
from tests.repo import wait_until

_HOLD = """\
rm "$TRAP/armed" 2>/dev/null || exit 0
touch "$TRAP/reached"
while [ -e "$TRAP/reached" ]; do sleep 0.02; done
"""
# Specdojo turns hooks off for its own git. This turns ours on.
_GIT = """\
for word; do
    shift
    [ "$word" = core.hooksPath=/dev/null ] && word="core.hooksPath=$TRAP"
    set -- "$@" "$word"
done
case "$*" in {pattern}) "$TRAP/hold" ;; esac
exec {git} "$@"
"""
_AUDIT = """\
import subprocess, sys
def hold(event, args):
    if event == {event!r} and str(args[0]).endswith({name!r}):
        subprocess.run([{hold!r}])
sys.addaudithook(hold)
"""


class Trap:
    """Choose the step with one of the first four methods. It holds the command only the first time."""

    def __init__(self, repo):
        self._repo, self._folder = repo, repo.top / "trap"
        self._folder.mkdir()
        self._script("hold", _HOLD)
        self.env = os.environ | {
            name: os.pathsep.join(filter(None, [str(self._folder), os.environ.get(name)]))
            for name in ("PATH", "PYTHONPATH")
        }

    def before_git(self, words):
        self._script("git", _GIT.format(pattern=f"*{quote(words)}*", git=quote(shutil.which("git"))))

    def in_hook(self, hook, argument, folder):
        """Inside a git that works in that folder, when it would run the hook with that first argument."""
        self.before_git("no command has this")
        self._script(hook, f'[ "$1" != {argument} ] || {_elsewhere(folder)} || "$TRAP/hold"')

    def writing(self, name, folder):
        """A filter runs after git has deleted the old file, and before it writes the new one."""
        smudge = f"{_elsewhere(folder)} || {quote(str(self._folder))}/hold; cat"
        self._repo.git("config", "filter.trap.smudge", smudge)
        (self._repo.path / ".git/info").mkdir(exist_ok=True)
        (self._repo.path / ".git/info/attributes").write_text(f"{name} filter=trap\n")

    def before_python(self, event, name):
        """Before specdojo itself does something to a file: `event` is an audit event, such as `os.remove`."""
        text = _AUDIT.format(event=event, name=name, hold=str(self._folder / "hold"))
        (self._folder / "sitecustomize.py").write_text(text)

    def _script(self, name, text):
        (self._folder / name).write_text(f"#!/bin/sh\nTRAP={quote(str(self._folder))}\n{text}\n")
        (self._folder / name).chmod(0o755)

    def catch(self, *words):
        """Starts a command, and returns its process once it is held."""
        (self._folder / "armed").touch()
        process = self._repo.start(*words, env=self.env)
        wait_until(lambda: (self._folder / "reached").exists() or process.poll() is not None)
        assert process.poll() is None, f"It never got to that step: {process.communicate()}"
        return process

    def kill(self, victim, *words):
        """Runs a command, and kills "specdojo", its "git" or "both" at the step. Returns what it printed."""
        process = self.catch(*words)
        specdojo = psutil.Process(process.pid)
        children = specdojo.children(recursive=True)
        if victim == "git":
            targets = [child for child in children if _is_git(child)]
        else:
            targets = [specdojo, *children] if victim == "both" else [specdojo]
        for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none tidies up after another
            for target in targets:
                with suppress(psutil.NoSuchProcess):
                    target.send_signal(number)
        self.release()
        said = "".join(process.communicate(timeout=120))
        assert "Traceback" not in said, said
        # A git that outlives specdojo keeps its lock, and the next cycle would rightly leave that work alone.
        wait_until(lambda: not any(map(is_held, self._repo.state.rglob("*.lock"))))
        return said

    def release(self):
        (self._folder / "reached").unlink(missing_ok=True)


def _is_git(process):
    with suppress(psutil.NoSuchProcess):
        return process.name() == "git"
    return False


def _elsewhere(folder):
    return f'[ "$(pwd -P)" != {quote(str(folder))} ]'
