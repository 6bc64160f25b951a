"""`specdojo exec history`."""

import click

from specdojo.cli.common import complete_task, json_option, open_project, print_json
from specdojo.system import clock
from specdojo.views.story import entry

_RECENT = 100


@click.command()
@click.argument("task", required=False, shell_complete=complete_task)
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Show only the last N events.")
@click.option(
    "--all", "everything", is_flag=True, help=f"Without a task, show more than the last {_RECENT} events."
)
@json_option
def history(task: str | None, last: int | None, everything: bool, as_json: bool) -> None:
    """Tell the story of a task, or of the whole project. --json gives the events as they stand in the log.

    \b
    Example:
      specdojo exec history fix-login
    """
    whole = task is not None or everything or as_json
    events, now = open_project().history(task, last=last or (None if whole else _RECENT)), clock.now()
    if as_json:
        print_json({"events": events})
        return
    if not (whole or last) and events and events[0].seq > 1:
        click.echo(f"({events[0].seq - 1:,} earlier events are left out; --all shows them)")
    lines = [entry(event, now, with_task=task is None, with_date=True) for event in events]
    click.echo("\n".join(lines) or "Nothing has happened yet.")
