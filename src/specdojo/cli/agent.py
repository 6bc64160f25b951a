"""`specdojo agent list|clear`."""

import click

from specdojo.cli.common import json_option, open_project, print_json, say
from specdojo.system import clock
from specdojo.text.phrases import relative, when
from specdojo.text.printable import one_line
from specdojo.views.status import why_set_aside


@click.group()
def agent() -> None:
    """Look at the agents, and lift their holds.

    \b
    Example:
      specdojo agent list
    """


@agent.command("list")
@json_option
def list_(as_json: bool) -> None:
    """Show each agent's hold and why, and the usage that its CLI last reported.

    \b
    Example:
      specdojo agent list
    """
    project, now = open_project(), clock.now()
    agents = project.agents()
    if as_json:
        print_json({"agents": agents})
        return
    if not agents:
        say(f"There are no agents. Add one to {project.workspace.layout.config}.")
    for status in agents:
        state = (
            "held"
            if status.hold or status.stall
            else status.reason or (f"{status.running} running" if status.running else "free")
        )
        say(f"{status.name} ({status.provider}, account {status.account}): {state}")
        if hold := status.hold:
            until = when(hold.ends_at, now) if hold.ends_at else f"`specdojo agent clear {status.name}`"
            where = f", met in {hold.met_in}" if hold.met_in else ""
            say(f'  {hold.kind}, until {until}{where}\n  "{one_line(hold.message)}"')
        if stall := status.stall:
            again = f", tried again at {when(max(stall.retry_at, now), now)}" if stall.retry_at else ""
            say(f'  {why_set_aside(stall)}{again}\n  "{one_line(stall.fault.reason)}"')
        for window in status.usage:
            over = window.resets_at is not None and window.resets_at <= now
            resets = (
                f", {'reset' if over else 'resets'} {when(window.resets_at, now)}" if window.resets_at else ""
            )
            as_of = relative(status.usage_at or now, now)
            say(f"  {window.name}: {window.used_percent:.0f}% used as of {as_of}{resets}")


@agent.command()
@click.argument("name")
@json_option
def clear(name: str, as_json: bool) -> None:
    """Lift the holds on an agent and its account, as after buying credits.

    Tasks that are deferred or blocked stay so: `exec unblock` makes one due.

    \b
    Example:
      specdojo agent clear claude
    """
    events = open_project().clear(name)
    if as_json:
        print_json({"events": events})
    else:
        say(f"Lifted the hold on {name}." if events else f"{name} was not held.")
