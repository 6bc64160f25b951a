"""The demo's script."""

import shlex
import subprocess
import sys
import time
from pathlib import Path

import click
import tomli_w

from specdojo.demo import agent
from specdojo.errors import SpecdojoError
from specdojo.git.command import Git, environment
from specdojo.project import Project
from specdojo.system import clock
from specdojo.system.layout import find_layout

_RACERS = 4
_SPECDOJO = sys.executable, "-m", "specdojo"


def tour(repository: Path) -> None:
    git = _make_repository(repository)

    def show(*args: str) -> None:
        _prompt("specdojo", *args)
        if subprocess.call([*_SPECDOJO, *args], cwd=repository, env=environment(), stderr=subprocess.STDOUT):
            raise SpecdojoError(f"The demo stopped at that command. Its repository is {repository}.")

    _heading("Queue two tasks. The fake agents amber and blue have an account each.")
    show("task", "add", "greeting", "--prompt", "Write greeting.txt")
    show("task", "add", "farewell", "--prompt", "Write farewell.txt", "--after", "greeting")

    _heading("amber meets a limit, and blue takes over. Then blue meets one too, and a task is deferred.")
    show("exec", "run", "--auto", "--loop")

    _heading("A tick that comes too early does nothing.")
    show("exec", "resume", "--due")

    _heading(f"Wait for the reset. Then {_RACERS} ticks race, and exactly one resumes the task.")
    with Project(repository) as project:
        due = project.task("farewell").due_at
    while due and (left := (due - clock.now()).total_seconds()) > 0:
        time.sleep(left)
    _race(repository)

    _heading("It is morning. The history tells the story, and verified work waits for a yes.")
    show("exec", "history", "farewell")
    show("review")
    show("review", "diff", "farewell")

    _heading("Only now does main move. Each task is one commit.")
    show("review", "accept", "--all")
    _prompt("git", "log", "--oneline")
    click.echo(git("log", "--oneline"))
    _prompt("git", "show", "main:farewell.txt")
    click.echo(git("show", "main:farewell.txt"))

    _heading("The repository is yours to explore, and to delete:")
    click.echo(f"cd {shlex.quote(str(repository))}")
    click.echo(shlex.join([*_SPECDOJO, "exec", "status"]))


def _make_repository(repository: Path) -> Git:
    (repository / ".specdojo").mkdir(parents=True)
    agents = {
        name: {"provider": "custom", "command": [sys.executable, "-I", agent.__file__, name], "account": name}
        for name in ("amber", "blue")
    }
    routines = {"resume": {"action": "exec-resume", "interval": "1m"}}
    config = tomli_w.dumps(
        {"base": "main", "verify": "test -s README.md", "agents": agents, "routines": routines}
    )
    (repository / ".specdojo" / "config.toml").write_text(config, encoding="utf-8")

    git = Git(repository)
    git("init", "--quiet", "--initial-branch=main")
    layout = find_layout(repository)
    layout.state.mkdir(mode=0o700)
    layout.unlisted.touch()
    git("config", "commit.gpgsign", "false")
    git("config", "core.hooksPath", ".git/hooks")  # not the user's global ones
    (repository / "README.md").write_text("A demo\n", encoding="utf-8")
    git("add", "--force", ".specdojo", "README.md")
    git.with_identity()("commit", "--quiet", "--message=Configure specdojo")
    return git


def _race(repository: Path) -> None:
    args = "exec", "resume", "--due"
    _prompt("specdojo", *args, suffix=f" &  # {_RACERS} times at once")
    ticks = [
        subprocess.Popen(
            [*_SPECDOJO, *args], cwd=repository, env=environment(), stdout=subprocess.PIPE, text=True
        )
        for _ in range(_RACERS)
    ]
    for number, tick in enumerate(ticks, 1):
        for line in tick.communicate()[0].splitlines():
            click.echo(f"tick {number}: {line}")
    if any(tick.returncode for tick in ticks):
        raise SpecdojoError(f"A tick failed. The demo's repository is {repository}.")


def _heading(text: str) -> None:
    click.secho(f"\n# {text}", bold=True)


def _prompt(*words: str, suffix: str = "") -> None:
    click.secho(f"$ {shlex.join(words)}{suffix}", fg="cyan")
