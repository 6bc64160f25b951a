"""`specdojo pause` and `specdojo unpause`."""

from collections.abc import Callable

import click

from specdojo.cli.common import json_option, open_project, print_json, say, warn
from specdojo.core.events import Event
from specdojo.limits.durations import parse_duration
from specdojo.operations.pausing import check_duration
from specdojo.project import Project
from specdojo.system import clock
from specdojo.text.phrases import listing, when

type _Done = tuple[list[Event], list[str]]  # what was appended, and the sentences that tell of it

_all_option = click.option("--all", "everywhere", is_flag=True, help="In each of your repositories.")


@click.command()
@click.option("--for", "length", metavar="DURATION", help="End the pause by itself after this long.")
@click.option("--now", is_flag=True, help="Also stop the agents that are at work. They are resumed later.")
@_all_option
@json_option
def pause(length: str | None, now: bool, everywhere: bool, as_json: bool) -> None:
    """Start nothing more, so that you have your quota to yourself. A command that names its task still runs.

    \b
    Example:
      specdojo pause --for 2h --now
      specdojo pause --all
    """
    duration = None if length is None else parse_duration(length)
    if length is not None and duration is None:
        raise click.BadParameter(f"{length!r} is not a duration. Try 2h or 30m.", param_hint="--for")
    check_duration(duration)
    way_out = "`specdojo unpause --all`" if everywhere else "`specdojo unpause`"

    def act(project: Project) -> _Done:
        event = project.pause(duration=duration, now=now)
        until = when(event.until.replace(microsecond=0), clock.now()) if event.until else way_out
        sentences = [f"Paused until {until}."]
        if not now and (running := project.workspace.store.read(lambda board: board.running())):
            sentences.append(
                f"Still running: {listing([task.id for task in running], 5)}. --now stops them too."
            )
        return [event], sentences

    (_in_all if everywhere else _in_this)(act, as_json)


@click.command()
@_all_option
@json_option
def unpause(everywhere: bool, as_json: bool) -> None:
    """End a pause. The next tick goes on with the work.

    \b
    Example:
      specdojo unpause
    """

    def act(project: Project) -> _Done:
        event = project.unpause()
        return ([event], ["The pause is over."]) if event else ([], ["There was no pause."])

    (_in_all if everywhere else _in_this)(act, as_json)


def _in_this(act: Callable[[Project], _Done], as_json: bool) -> None:
    events, sentences = act(open_project())
    if as_json:
        print_json({"events": events})
    else:
        say("\n".join(sentences))


def _in_all(act: Callable[[Project], _Done], as_json: bool) -> None:
    from specdojo.everywhere import NONE_KNOWN, in_each

    visits = list(in_each(act, warn))
    if as_json:
        found = [
            {"path": v.path, "problem": v.problem, "events": v.result[0] if v.result else []} for v in visits
        ]
        print_json({"repositories": found})
        return
    lines = [f"{v.path}: {' '.join(v.result[1])}" if v.result else v.why_skipped for v in visits]
    say("\n".join(lines) or NONE_KNOWN)
