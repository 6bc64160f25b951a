"""The commands that move a task by hand."""

from collections.abc import Callable

import click

from specdojo.cli.common import (
    complete_task,
    json_option,
    open_project,
    parse_time,
    print_json,
    say,
    task_argument,
    warn,
)
from specdojo.core.events import Event
from specdojo.core.kinds import Kind
from specdojo.core.values import subject_of
from specdojo.project import Project
from specdojo.system import clock
from specdojo.text.phrases import listing
from specdojo.views.story import entry, verb

_by_option = click.option("--by", metavar="NAME", help="Who does this. [default: your login name]")
_msg_option = click.option("--msg", default="", help="A remark for the history.")


def _show(project: Project, events: list[Event], as_json: bool, if_none: str = "") -> None:
    if as_json:
        print_json({"events": events})
        return
    click.echo(
        "\n".join(entry(event, clock.now(), with_task=True, with_date=False) for event in events) or if_none
    )
    if any(verb(event) in ("deferred", "redeferred", "unblocked") for event in events):
        from specdojo.scheduling.routines.heartbeat import stranding_hint

        if hint := stranding_hint(project.workspace):
            warn(hint)


def _verb(command: Callable[..., Event]) -> click.Command:
    """Makes a command of a function that takes the project, the task, `by` and `msg`, and returns an event."""

    def act(task: str, as_json: bool, **options: object) -> None:
        project = open_project()
        _show(project, [command(project, task, **options)], as_json)

    return click.command(command.__name__, help=command.__doc__)(
        task_argument(_by_option(_msg_option(json_option(act))))
    )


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


@click.command()
@click.argument("tasks", metavar="TASK...", nargs=-1, shell_complete=complete_task)
@click.option(
    "--all", "everything", is_flag=True, help="Every blocked task; with --at reset, every one with a reset."
)
@click.option("--at", metavar="TIME|reset", help="Make it due at this time, or at its limit's stated reset.")
@_by_option
@_msg_option
@json_option
def unblock(
    tasks: tuple[str, ...], everything: bool, at: str | None, by: str | None, msg: str, as_json: bool
) -> None:
    """Make blocked or deferred tasks due, and end the hold that stopped them. The agent is shown --msg.

    \b
    Example:
      specdojo exec unblock fix-login --msg "Use Redis"
      specdojo exec unblock --all --at reset
    """
    if everything == bool(tasks):
        raise click.UsageError("Give either the tasks' ids or --all.")
    project = open_project()
    if at is not None and at.casefold() == "reset":
        events = project.unblock_all(*tasks, at="reset", by=by, msg=msg)
    else:
        events = project.unblock_all(
            *tasks, at=None if at is None else parse_time(at, "--at"), by=by, msg=msg
        )
    _show(project, events, as_json, "There is no such blocked task.")


@click.command()
@json_option
def retry(as_json: bool) -> None:
    """Try at once whatever is set aside: an agent, an account, setup or verify. The next tick or cycle does that.

    \b
    Example:
      specdojo exec retry && specdojo exec cycle
    """
    events = open_project().retry()
    if as_json:
        print_json({"events": events})
    else:
        subjects = [subject_of(event.scope) for event in events]
        say(
            f"The next tick tries {listing(subjects)} again."
            if events
            else "Nothing waits for a later trial."
        )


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
