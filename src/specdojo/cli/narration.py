"""Prints what a command that runs tasks does, as it happens."""

import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import click

from specdojo.cli.common import open_project, print_json, say, warn
from specdojo.core.decide.outlook import Outlook
from specdojo.core.events import Cleared, Event, Held, Started, TaskEvent
from specdojo.project import Project
from specdojo.scheduling.report import Listener, Report
from specdojo.system import clock
from specdojo.text.phrases import count, listing, when
from specdojo.text.printable import one_line, printable

_ERASE_LINE = "\r\x1b[K"


class _Narrator:
    def __init__(self) -> None:
        self._counting_down = False
        self._announced: datetime | None = None

    def __call__(self, news: Event | Outlook) -> None:
        with suppress(OSError):  # a closed terminal or pipe is no reason to stop the agents
            if isinstance(news, Outlook):
                self._wait(news)
            elif isinstance(news, TaskEvent | Cleared) or (isinstance(news, Held) and news.stall):
                from specdojo.views.story import entry

                self.erase_countdown()
                click.echo(entry(news, clock.now(), with_task=True, with_date=not sys.stdout.isatty()))

    def _wait(self, ahead: Outlook) -> None:
        until = f"until {when(ahead.next_at, clock.now())}, when {ahead.next_up}" if ahead.next_at else ""
        line = one_line(f"Waiting {until or 'for another run, or for a checkout to be clear'}")
        if sys.stdout.isatty():
            # With wrapping off, a long line can still be erased.
            click.echo(f"{_ERASE_LINE}\x1b[?7l{line}\x1b[?7h", nl=False, color=True)
            self._counting_down = True
        elif ahead.next_at != self._announced:
            self._announced = ahead.next_at
            click.echo(line)

    def erase_countdown(self) -> None:
        if self._counting_down:
            click.echo(_ERASE_LINE, nl=False, color=True)
            self._counting_down = False


def narrate(
    work: Callable[[Project, Listener | None], Report], *, dry_run: bool, as_json: bool, idle: str | None
) -> None:
    """Does the work and tells of it. `idle` is what to say if there was none; None says nothing at all."""
    project, narrator = open_project(), _Narrator()
    try:
        report = work(project, None if as_json else narrator)
    finally:
        narrator.erase_countdown()
    if as_json:
        print_json(
            {
                "dry_run": dry_run,
                "started": report.started,
                "events": report.events,
                "problems": report.problems,
            }
        )
    elif dry_run and report.events:
        for start in (event for event in report.events if isinstance(event, Started)):
            verb = "start" if start.type == "claimed" else "resume"
            say(
                f"Would {verb} {start.task} "
                + (f"with {start.agent}" if start.agent else "to commit its work")
            )
    elif report.endings:
        say(f"{report.summary.capitalize()}. {_what_is_left(project)}".strip())
        from specdojo.scheduling.routines.heartbeat import stranding_hint

        if hint := stranding_hint(project.workspace):
            warn(hint)
    elif idle is not None and not report.problems:
        say(f"{idle} {_what_is_left(project)}".strip())
    if report.problems:
        raise click.ClickException(printable("\n".join(report.problems)))
    if report.failed:
        raise click.exceptions.Exit(1)


def _what_is_left(project: Project) -> str:
    left, now = project.backlog(), clock.now()
    sentences = [left.paused] if left.paused else []
    if left.to_review:
        sentences.append(f"{count(left.to_review, 'task')} in review: `specdojo review`.")
    if left.running:
        sentences.append(f"Running: {listing(left.running, 5)}.")
    if (task := left.next_deferred) and task.due_at:
        if task.due_at > now:
            sentences.append(f"{task.id} is due at {when(task.due_at, now)}.")
        else:
            sentences.append(
                f"{task.id} is due" + (f", and waits for {task.waiting_for}." if task.waiting_for else ".")
            )
    if left.ready:
        waits = f", waiting for {left.ready_wait_for}" if left.ready_wait_for else ""
        sentences.append(f"{count(left.ready, 'task')} ready{waits}.")
    return " ".join(sentences)
