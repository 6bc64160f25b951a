"""`specdojo exec status`."""

import click

from specdojo.cli.common import json_option, open_project, print_json, say
from specdojo.core.values import State


@click.command()
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice([state.value for state in State], case_sensitive=False),
    help="Show only the tasks in this state.",
)
@json_option
def status(states: tuple[str, ...], as_json: bool) -> None:
    """Show where the tasks stand.

    \b
    Example:
      specdojo exec status
    """
    tasks = open_project().status(*states)
    if as_json:
        print_json({"tasks": tasks})
        return
    for task in tasks:
        say(f"{task.state:10}{task.id}  {task.reason or task.title}")
