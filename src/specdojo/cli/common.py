"""What the commands share: opening the project, common options, and printing."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

import click
import msgspec

from specdojo.errors import RefusedError, SpecdojoError
from specdojo.project import Project
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.text.printable import printable

if TYPE_CHECKING:
    from specdojo.store.replay import Progress

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def open_project(*, configured: bool = True) -> Project:
    """The project around the working directory, until the command ends."""
    project = click.get_current_context().with_resource(Project(warn=warn))
    config = project.workspace.layout.config
    if configured and not project.workspace.is_configured:
        if config.with_name("specdojo.config.json").exists():
            raise RefusedError(
                "This is a project of the TypeScript SpecDojo. Bring it over with `specdojo import`."
            )
        raise RefusedError(f"There is no {config}. Run `specdojo init` first.")
    return project


def warn(message: str) -> None:
    click.secho(printable(message), err=True, fg="yellow")


def say(text: str) -> None:
    """Prints text that may hold a user's or an agent's words."""
    click.echo(printable(text))


def print_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value))
    # JSON lets these control characters stand raw, and a terminal would act on them.
    click.echo(re.sub(rb"\x7f|\xc2[\x80-\x9f]", lambda found: b"\\u%04x" % found[0][-1], text))


def complete_task(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    with suppress(SpecdojoError), Project() as project:
        return [name for name in project.workspace.store.read(Projection.ids) if name.startswith(typed)]
    return []


task_argument = click.argument("task", shell_complete=complete_task)


def parse_time(text: str, option: str) -> datetime:
    from specdojo.limits import times

    moment = times.parse_time(text, clock.now(), clock.zone())
    if moment is None:
        examples = "'15:30', 'tomorrow 9am', 'in 2h' or '2027-03-01T09:00+09:00'"
        raise click.BadParameter(f"{text!r} is not one clear time. Try {examples}.", param_hint=option)
    return moment


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """A bar on a terminal's stderr, which appears once there is progress to show."""
    bar = click.progressbar(length=1000, label=description, file=sys.stderr, show_eta=False)
    shown = False

    def advance(done: int, total: int) -> None:
        nonlocal shown
        if bar.file.isatty():
            shown = True
            bar.update(done * 1000 // max(total, 1) - bar.pos)

    try:
        yield advance
        if shown:
            advance(1, 1)
    finally:
        if shown:
            bar.render_finish()
