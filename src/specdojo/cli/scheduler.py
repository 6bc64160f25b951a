"""`specdojo routine install|uninstall`."""

import click

from specdojo import upkeep
from specdojo.cli.common import json_option, open_project, print_json, say, warn
from specdojo.upkeep.schedulers import SCHEDULERS

_SCHEDULER = click.Choice(list(SCHEDULERS), case_sensitive=False)


@click.command()
@click.option("--scheduler", type=_SCHEDULER, help="The default is the first that works on this machine.")
@click.option("--print", "dry_run", is_flag=True, help="Print what would be installed, and change nothing.")
@json_option
def install(scheduler: str | None, dry_run: bool, as_json: bool) -> None:
    """Have a scheduler run the due routines every minute.

    Ticks get this shell's PATH, and none of its secrets. Run it again after changing PATH or moving the
    repository.

    \b
    Example:
      specdojo routine install
      specdojo routine install --scheduler cron --print
    """
    entry = upkeep.install(open_project(), scheduler, dry_run=dry_run)
    if as_json:
        print_json(entry)
        return
    if dry_run:
        for place, text in entry.files.items():
            # The heading of a single text goes to stderr, so that stdout can be saved as the file.
            click.echo(f"# {place}", err=len(entry.files) == 1)
            click.echo(text, nl=len(entry.files) > 1)
    else:
        say(f"Installed {entry.name} in {entry.scheduler}. It runs the due routines every minute.")
        for place in entry.files:
            say(f"  wrote  {place}")
        say(f"  log    {entry.log}")
    for warning in entry.warnings:
        warn(warning)


@click.command()
@click.option("--scheduler", type=_SCHEDULER, help="The default is every one that has an entry.")
@click.option("--print", "dry_run", is_flag=True, help="Print what would be removed, and change nothing.")
@json_option
def uninstall(scheduler: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove this repository's entry from the scheduler. A tick that is under way goes on.

    \b
    Example:
      specdojo routine uninstall
    """
    removed = upkeep.uninstall(open_project(configured=False), scheduler, dry_run=dry_run)
    if as_json:
        print_json({"dry_run": dry_run, "removed": removed})
        return
    for holder, name in removed.items():
        say(f"{'Would remove' if dry_run else 'Removed'} {name} from {holder}.")
    if not removed:
        say(f"This repository has no entry in {scheduler or 'any scheduler'}.")
