"""`specdojo exec rebuild`."""

import click

from specdojo.cli.common import json_option, open_project, print_json, progress_bar, say
from specdojo.text.phrases import count, listing


@click.command()
@click.option("--check", is_flag=True, help="Only compare the projection with a fresh replay.")
@click.option("--repair", is_flag=True, help="First mend a damaged log, keeping a copy of the original.")
@json_option
def rebuild(check: bool, repair: bool, as_json: bool) -> None:
    """Rebuild the projection from the event log.

    \b
    Example:
      specdojo exec rebuild --check
    """
    if check and repair:
        raise click.UsageError("Give --check or --repair, not both.")
    with progress_bar("Replaying") as progress:
        found = open_project().rebuild(check=check, repair=repair, progress=progress)
    size = f"{count(found.events, 'event')}, {count(found.tasks, 'task')}"
    if as_json:
        print_json(found)
    elif not check:
        for line in found.repairs:
            say(line)
        if repair:
            say(
                f"The original log is kept as {found.original}"
                if found.original
                else "The log needs no repair."
            )
        say(f"Rebuilt the projection from {size}.")
    elif not found.differences:
        say(f"The projection matches the log: {size}.")
    if found.differences:
        raise click.ClickException(
            f"The projection differs from the log in: {listing(found.differences)}. Run `specdojo exec rebuild`."
        )
