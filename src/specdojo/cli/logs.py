"""`specdojo exec logs`."""

import codecs
import json
import sys
from collections.abc import Iterable

import click

from specdojo.cli.common import json_option, open_project, task_argument, warn
from specdojo.core.events import TaskEvent
from specdojo.errors import InputError, RefusedError
from specdojo.execution.runs import RecordedRun, runs_of
from specdojo.system import clock
from specdojo.text.phrases import count
from specdojo.text.printable import one_line, printable
from specdojo.views.story import entry
from specdojo.views.transcript import PARTS, Block, Part, Passage, Transcript, in_lines


@click.command()
@task_argument
@click.option(
    "-f", "--follow", is_flag=True, help="Keep reading, through hand-overs and verify, until the task rests."
)
@click.option(
    "--run", "number", type=click.IntRange(min=1), metavar="N", help="Show this run; the first is 1."
)
@click.option("--all", "everything", is_flag=True, help="Show every run.")
@click.option(
    "--part", "parts", multiple=True, type=click.Choice(PARTS), help="Show only this output. May be repeated."
)
@click.option("--tail", type=click.IntRange(min=0), metavar="N", help="Read only each part's last N lines.")
@click.option("--raw", is_flag=True, help="Copy the agent's stdout and stderr as they were written.")
@json_option
def logs(
    task: str,
    follow: bool,
    number: int | None,
    everything: bool,
    parts: tuple[Part, ...],
    tail: int | None,
    raw: bool,
    as_json: bool,
) -> None:
    """Show what a task's latest run printed: setup, its agent in plain words, commit hooks and verify.

    --json gives {"lines": [...]}; with --follow, each of those objects on a line of its own.

    \b
    Example:
      specdojo exec logs fix-login --follow
      specdojo exec logs fix-login --part verify --tail 40
      specdojo exec logs fix-login --run 1 --raw
    """
    if number and everything:
        raise click.UsageError("Give either --run or --all.")
    workspace = open_project().workspace
    runs = runs_of(workspace, task)
    chosen = _choose(task, runs, number, everything)
    wanted = parts or (("agent", "stderr") if raw else PARTS)
    in_order = [part for part in PARTS if part in wanted]
    news = Transcript(workspace=workspace, parts=in_order, last=tail, follow=follow).read(chosen)
    if as_json:
        _print_json(in_lines(news, raw=raw), as_document=not follow)
    elif raw:
        _copy(news, keep_stderr_apart=not parts)
    else:
        if len(runs) > 1 and not (number or everything):
            click.secho(f"({count(len(runs) - 1, 'earlier run')}: --all or --run N)", dim=True)
        _print(in_lines(news, raw=False))


def _choose(task: str, runs: list[RecordedRun], number: int | None, everything: bool) -> list[RecordedRun]:
    if not runs:
        raise RefusedError(f"There is no output of task {task}: no agent has run it yet.")
    if number and number > len(runs):
        raise InputError(f"There is no run {number}: task {task} has had {count(len(runs), 'run')}.")
    chosen = runs if everything else [runs[(number or len(runs)) - 1]]
    for run in chosen:
        if run.ending and run.start.agent and not run.folder.exists():
            warn(f"Run {run.number} has no output: it ended before its agent started, or `gc` removed it.")
    return chosen


def _print(news: Iterable[Passage | TaskEvent]) -> None:
    heading = ""
    for new in news:
        if isinstance(new, TaskEvent):
            click.echo(entry(new, clock.now(), with_task=False, with_date=True))
            continue
        source = one_line(new.run.start.agent or "")
        source = {"agent": source, "stderr": f"{source}, stderr"}.get(new.part, new.part)
        if heading != (heading := f"── run {new.run.number}: {source}"):
            click.secho(heading, bold=True)
        click.echo("\n".join(map(printable, new.lines)))


def _copy(news: Iterable[Block | TaskEvent], *, keep_stderr_apart: bool) -> None:
    """A file or pipe gets the very bytes. A terminal gets none that it would act on."""
    decoders = {part: codecs.getincrementaldecoder("utf-8")("replace") for part in PARTS}
    for block in (new for new in news if isinstance(new, Block)):
        err = keep_stderr_apart and block.part == "stderr"
        if (sys.stderr if err else sys.stdout).isatty():
            text = decoders[block.part].decode(block.data, final=not block.data)
            click.echo(printable(text), nl=False, err=err)
        else:
            click.echo(block.data, nl=False, err=err)


def _print_json(news: Iterable[Passage | TaskEvent], *, as_document: bool) -> None:
    """Written as it is read, since the whole may not fit in memory."""
    batches = (_json_objects(new) for new in news if isinstance(new, Passage))
    if not as_document:
        for batch in batches:
            click.echo("\n".join(batch))
        return
    click.echo('{"lines": [', nl=False)
    for index, batch in enumerate(batches):
        click.echo(f"{',' if index else ''}\n{',\n'.join(batch)}", nl=False)
    click.echo("\n]}")


def _json_objects(passage: Passage) -> list[str]:
    source = {"run": passage.run.number, "agent": passage.run.start.agent, "part": passage.part}
    return [json.dumps(source | {"text": line}) for line in passage.lines]
