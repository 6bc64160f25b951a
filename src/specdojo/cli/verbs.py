"""The commands that move a task by hand."""

from collections.abc import Callable

import click

from specdojo.cli.common import json_option, open_project, parse_time, print_json, task_argument, warn
from specdojo.core.events import Event
from specdojo.core.kinds import Kind
from specdojo.project import Project
from specdojo.system import clock
from specdojo.views.story import entry, verb


def _verb(command: Callable[..., Event]) -> click.Command:
    """Makes a command of a function that takes the project, the task, `by` and `msg`, and returns an event."""

    def act(task: str, as_json: bool, **options: object) -> None:
        project = open_project()
        event = command(project, task, **options)
        if as_json:
            print_json({"events": [event]})
            return
        click.echo(entry(event, clock.now(), with_task=True, with_date=False))
        if verb(event) in ("deferred", "redeferred", "unblocked"):
            from specdojo.scheduling.routines.heartbeat import stranding_hint

            if hint := stranding_hint(project.workspace):
                warn(hint)

    by = click.option("--by", metavar="NAME", help="Who does this. [default: your login name]")
    msg = click.option("--msg", default="", help="A remark for the history.")
    return click.command(command.__name__, help=command.__doc__)(task_argument(by(msg(json_option(act)))))


@_verb
def claim(project: Project, task: str, by: str | None, msg: str) -> Event:
    """Take a ready or due task yourself. No agent is launched on it while you hold it.

    \b
    Example:
      specdojo exec claim fix-login
    """
    return project.claim(task, by=by, msg=msg)


@click.option(
    "--kind",
    type=click.Choice([kind.value for kind in Kind if kind.is_limit], case_sensitive=False),
    help="Record a limit of this kind.",
)
@click.option("--resume-at", metavar="TIME", help="When that limit ends.")
@click.option("--agent", metavar="NAME", help="Hold this agent's account until then too.")
@_verb
def block(
    project: Project,
    task: str,
    by: str | None,
    msg: str,
    kind: str | None,
    resume_at: str | None,
    agent: str | None,
) -> Event:
    """Stop a task until a person unblocks it, or defer it on a limit. Its work is kept.

    \b
    Example:
      specdojo exec block fix-login --kind session_limit --resume-at 3pm
    """
    moment = parse_time(resume_at, "--resume-at") if resume_at is not None else None
    return project.block(task, kind=kind, resume_at=moment, agent=agent, by=by, msg=msg)


@click.option("--at", metavar="TIME|reset", help="Make it due at this time, or at its limit's stated reset.")
@_verb
def unblock(project: Project, task: str, by: str | None, msg: str, at: str | None) -> Event:
    """Make a blocked or deferred task due, and end the hold that stopped it. The agent is shown --msg.

    \b
    Example:
      specdojo exec unblock fix-login --at reset
    """
    if at is not None and at.casefold() == "reset":
        return project.unblock(task, at="reset", by=by, msg=msg)
    return project.unblock(task, at=None if at is None else parse_time(at, "--at"), by=by, msg=msg)


@click.option("--force", is_flag=True, help="Even if its work is not on the base, or someone else holds it.")
@_verb
def complete(project: Project, task: str, by: str | None, msg: str, force: bool) -> Event:
    """Mark a task that has been begun as done.

    \b
    Example:
      specdojo exec complete fix-login --msg "done by hand"
    """
    return project.complete(task, by=by, msg=msg, force=force)


@_verb
def release(project: Project, task: str, by: str | None, msg: str) -> Event:
    """Put a task back into the queue. Its agent is stopped, and its work kept.

    \b
    Example:
      specdojo exec release fix-login
    """
    return project.release(task, by=by, msg=msg)


@_verb
def cancel(project: Project, task: str, by: str | None, msg: str) -> Event:
    """Drop a task. Its agent is stopped, and its work kept.

    \b
    Example:
      specdojo exec cancel fix-login --msg "no longer needed"
    """
    return project.cancel(task, by=by, msg=msg)


@_verb
def reopen(project: Project, task: str, by: str | None, msg: str) -> Event:
    """Put a done or cancelled task back into the queue.

    \b
    Example:
      specdojo exec reopen fix-login
    """
    return project.reopen(task, by=by, msg=msg)


@_verb
def note(project: Project, task: str, by: str | None, msg: str) -> Event:
    """Add a remark to a task's history. It changes neither state nor holder.

    \b
    Example:
      specdojo exec note fix-login --msg "see the ticket for screenshots"
    """
    if not msg:
        raise click.UsageError("Give the note with --msg.")
    return project.note(task, msg, by=by)
