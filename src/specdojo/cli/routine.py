"""`specdojo routine list|run`."""

import sys
from contextlib import suppress

import click

from specdojo.cli.common import json_option, open_project, print_json, say, warn
from specdojo.cli.narration import narrate
from specdojo.errors import SpecdojoError
from specdojo.project import Project
from specdojo.system import clock
from specdojo.text.phrases import when


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """Show each routine's last result and its next firing.

    \b
    Example:
      specdojo routine list
    """
    from specdojo.scheduling.routines.heartbeat import is_ticking

    project = open_project()
    routines, now = project.routines(), clock.now()
    if as_json:
        print_json({"routines": routines})
        return
    if not routines:
        say(f"There are no routines. Add one to {project.workspace.layout.config}.")
    for routine in routines:
        last = f"{when(routine.last_at, now)}: {routine.last_result}" if routine.last_at else "never"
        never = "never" if routine.enabled else "never: it is disabled"
        say(f"{routine.name}: {routine.action}, {routine.schedule}")
        say(f"  last       {last}")
        if routine.last_work_at and routine.last_work != routine.last_result:
            say(f"  last work  {when(routine.last_work_at, now)}: {routine.last_work}")
        say(f"  next       {when(routine.next_at, now) if routine.next_at else never}")
    if routines and not is_ticking(project.workspace.layout):
        warn("No scheduler has ticked lately, so none of these will fire. Run `specdojo routine install`.")


def _complete_routine(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    with suppress(SpecdojoError), Project() as project:
        return [name for name in project.workspace.config.routines if name.startswith(typed)]
    return []


@click.command()
@click.option("--due", is_flag=True, help="Fire the routines that are due.")
@click.option(
    "--id", "name", metavar="NAME", shell_complete=_complete_routine, help="Fire this routine, due or not."
)
@click.option("--dry-run", is_flag=True, help="Show what would start, and change nothing.")
@json_option
def run(due: bool, name: str | None, dry_run: bool, as_json: bool) -> None:
    """Fire routines. A scheduler runs this every minute; with nothing to do, it then prints nothing.

    \b
    Example:
      specdojo routine run --due
    """
    if due == (name is not None):
        raise click.UsageError("Give either --due or --id NAME.")
    narrate(
        lambda project, listener: project.run_routines(name, dry_run=dry_run, listener=listener),
        dry_run=dry_run,
        as_json=as_json,
        idle="Nothing to do now." if name or dry_run or sys.stdout.isatty() else None,
    )
