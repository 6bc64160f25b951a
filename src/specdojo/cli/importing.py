"""`specdojo import`."""

from pathlib import Path

import click

from specdojo.cli.common import json_option, print_json, progress_bar, say, warn
from specdojo.importer import Imported, import_project
from specdojo.project import Project
from specdojo.text.phrases import count, listing


@click.command("import")
@click.argument(
    "folder", metavar="[DIR]", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--project", "name", metavar="ID", help="Which of its projects.  [default: its current one]")
@click.option(
    "--dry-run", is_flag=True, help="Check everything and say what would come over, but write nothing."
)
@json_option
def import_(folder: Path, name: str | None, dry_run: bool, as_json: bool) -> None:
    """Bring a project of the TypeScript SpecDojo over.

    Its tasks, history, deferred work, agents and routines become this repository's. None of its files is
    changed. It is all or nothing, and safe to repeat.

    \b
    Example:
      specdojo import --dry-run
      specdojo import ~/work/docs --project prj-0001
    """
    with Project(folder, warn=warn) as project, progress_bar("Importing") as progress:
        found = import_project(project, folder, name=name, dry_run=dry_run, progress=progress)
    if as_json:
        print_json(found)
        return
    if found.changed:
        _summarize(found)
    else:
        say(f"Project {found.project} is imported already. Nothing was changed.")
    if found.left_out:
        say("\nNot carried over:")
        for line in found.left_out:
            say(f"  - {line}")
    if found.changed and not dry_run:
        say(f"\nNext: review and commit {project.workspace.layout.config}, then `specdojo exec status`.")
        if found.states.keys() - {"done", "cancelled"}:
            say('Finished work waits for `specdojo review accept`, unless you set land = "merge".')
        say("Take the TypeScript tool out of your scheduler: neither sees what the other does from now on.")


def _summarize(found: Imported) -> None:
    say(f"{'Would import' if found.dry_run else 'Imported'} project {found.project}:")
    say(f"  {count(found.tasks, 'task')}: {', '.join(f'{n:,} {state}' for state, n in found.states.items())}")
    say(f"  {count(found.events, 'event')}")
    for noun, names in (("agent", found.agents), ("routine", found.routines)):
        say(f"  {count(len(names), noun)}" + (f": {listing(names, 5)}" if names else ""))
    if found.held:
        say(f"\nThese stay with their holders, and no agent is started on them: {listing(found.held)}.")
        say("`specdojo exec release TASK` queues one again, with its work.")
