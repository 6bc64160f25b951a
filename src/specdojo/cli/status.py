"""`specdojo status`, which is also `specdojo exec status`."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

import click
from msgspec.structs import replace

from specdojo.cli.common import json_option, open_project, print_json, say, warn
from specdojo.core.values import State
from specdojo.project import Project
from specdojo.views import terminal
from specdojo.views.items import Overview
from specdojo.views.overview import overview
from specdojo.workspace import Workspace

# What needs a person comes first, and must not scroll away.
_MOST, _MOST_RUNNING, _MOST_FINISHED = 5, 10, 3
_MOST_OF_MANY = 3
_QUIET = frozenset({State.TODO, State.DONE, State.CANCELLED})


@click.command()
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice([state.value for state in State], case_sensitive=False),
    help="Show every task in this state, and no others. May be repeated.",
)
@click.option("--watch", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@click.option("--all", "everywhere", is_flag=True, help="Each of your repositories, in brief.")
@json_option
def status(states: tuple[str, ...], watch: bool, everywhere: bool, as_json: bool) -> None:
    """Show what needs you and how to resolve it, then what runs, what waits and what is next.

    Long sections are cut short; --state and --json leave nothing out.

    \b
    Example:
      specdojo status
      specdojo status --watch
      specdojo exec status --state blocked
      specdojo status --all
    """
    if watch and (as_json or everywhere):
        raise click.UsageError(f"Give either --watch or {'--json' if as_json else '--all'}.")
    if everywhere:
        (_all_as_json if as_json else _all_in_brief)([State(state) for state in states])
        return
    project = open_project()
    if project.workspace.store.position():
        project.workspace.share()
    if as_json:
        print_json({"tasks": project.status(*states)})
        return
    look = partial(_look, project.workspace, [State(state) for state in states])
    if not watch:
        _print(look(), states)
        return
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
            from specdojo.views import live

            live.watch(partial(look, screenful=True))
        _print_on_each_event(project.workspace, look)


def _all_as_json(states: list[State]) -> None:
    from specdojo.everywhere import in_each

    def describe(project: Project) -> dict[str, object]:
        return {
            "paused": project.backlog().paused,
            "agents": project.agents(),
            "tasks": project.status(*states),
        }

    skipped: dict[str, object] = {"paused": None, "agents": [], "tasks": []}
    visits = in_each(describe, warn)
    print_json(
        {"repositories": [{"path": v.path, "problem": v.problem} | (v.result or skipped) for v in visits]}
    )


def _all_in_brief(states: list[State]) -> None:
    from specdojo.everywhere import NONE_KNOWN, in_each

    def look(project: Project) -> Overview:
        if states:
            return overview(project.workspace, None, states)
        found = overview(project.workspace, _MOST_OF_MANY)
        # The first line counts what is queued or finished.
        others = [section for section in found.others if not _QUIET.issuperset(section.states)]
        return replace(found, others=others)

    visits = list(in_each(look, warn))
    pages = [
        "\n".join(terminal.lines(replace(visit.result, project=visit.path), _width()))
        for visit in visits
        if visit.result
    ]
    if pages or not visits:
        click.echo("\n\n".join(pages) or NONE_KNOWN)
    for visit in visits:
        if visit.problem:
            say(visit.why_skipped)


def _look(workspace: Workspace, states: list[State], *, screenful: bool = False) -> Overview:
    if states:
        return overview(workspace, 100 if screenful else None, states)
    found = overview(workspace, _MOST_RUNNING)
    review, running, *ahead, finished = found.others
    others = [
        review.first(_MOST),
        running,
        *(section.first(_MOST) for section in ahead),
        finished.first(_MOST_FINISHED),
    ]
    return replace(found, needs_you=found.needs_you.first(_MOST), others=others)


def _print(found: Overview, states: tuple[str, ...] = ()) -> None:
    click.echo("\n".join(terminal.lines(found, _width())))
    if states and not found.sections:
        click.echo(f"No task is {' or '.join(states)}.")


def _print_on_each_event(workspace: Workspace, look: Callable[[], Overview]) -> NoReturn:
    seen = None
    while True:
        if (size := workspace.store.position()) != seen:
            seen = size
            _print(look())
            click.echo()
        time.sleep(1)


def _width() -> int | None:
    """None for a pipe, where a line that is not wrapped is easier to search."""
    with suppress(KeyError, ValueError):
        return int(os.environ["COLUMNS"]) or None
    with suppress(OSError):
        return os.get_terminal_size(sys.stdout.fileno()).columns or 80
    return None
