"""`specdojo routine list|run`."""

import sys

import click

from specdojo import clock
from specdojo.cli.common import json_option, open_project, print_json, say
from specdojo.cli.narration import narrate
from specdojo.core.phrases import when


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """Show each routine's last result and its next firing.

    \b
    Example:
      specdojo routine list
    """
    project = open_project()
    routines, now = project.routines(), clock.now()
    if as_json:
        print_json({"routines": routines})
        return
    if not routines:
        say(f"There are no routines. Add one to {project.workspace.layout.config}.")
    for routine in routines:
        say(f"{routine.name}: {routine.action}, {routine.schedule}")
        say(
            f"  last       {f'{when(routine.last_at, now)}: {routine.last_result}' if routine.last_at else 'never'}"
        )
        if routine.last_work_at and routine.last_work != routine.last_result:
            say(f"  last work  {when(routine.last_work_at, now)}: {routine.last_work}")
        say(f"  next       {when(routine.next_at, now) if routine.next_at else 'never: it is disabled'}")


@click.command()
@click.option("--due", is_flag=True, help="Fire the routines that are due.")
@click.option("--id", "name", metavar="NAME", help="Fire this routine, due or not.")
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
