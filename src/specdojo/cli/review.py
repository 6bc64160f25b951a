"""`specdojo review`, and its verbs."""

import os
import sys
from collections.abc import Iterator
from shlex import quote

import click

from specdojo.cli.common import complete_task, json_option, open_project, print_json, say, task_argument
from specdojo.cli.narration import narrate
from specdojo.core.values import State
from specdojo.system import clock
from specdojo.text.phrases import count, listing, spending
from specdojo.text.printable import one_line, printable
from specdojo.views.results import Result
from specdojo.views.story import entry

_MOST_FILES = _MOST_LINES = 10
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

_tasks_argument = click.argument("tasks", metavar="ID...", nargs=-1, shell_complete=complete_task)
_by_option = click.option("--by", metavar="NAME", help="Who does this. [default: your login name]")


@click.group(invoke_without_command=True)
@json_option
def review(as_json: bool) -> None:
    """List the verified work that waits for your yes, and accept or reject it.

    \b
    Example:
      specdojo review
      specdojo review diff fix-login
      specdojo review accept fix-login
    """
    if click.get_current_context().invoked_subcommand:
        return
    project = open_project()
    results = project.review()
    if as_json:
        print_json({"tasks": results})
    elif results:
        click.echo("\n".join(line for result in results for line in _lines(result)))
        say(f"{count(len(results), 'task')} to review, for {project.workspace.base()}.")
        say("Next: specdojo review diff ID | accept ID... | accept --all | reject ID...")
    else:
        waiting = len(project.status(State.VERIFYING))
        say("Nothing to review." + (f" {count(waiting, 'task')} still to be verified." if waiting else ""))


def _lines(result: Result) -> Iterator[str]:
    commit = click.style((result.commit or "no change")[:10], fg="yellow")
    yield f"{click.style(one_line(result.id), bold=True)}  {commit}  {one_line(result.title)}"
    summary = printable(result.summary or "").splitlines()
    # With no change, the summary is the whole result.
    yield from (f"  {line}".rstrip() for line in summary[: _MOST_LINES if result.commit else None])
    if result.commit and len(summary) > _MOST_LINES:
        yield f"  … `specdojo task show {quote(result.id)}` has the rest"
    shown = {one_line(path): lines for path, lines in list(result.lines.items())[:_MOST_FILES]}
    column = min(max(map(len, shown), default=0), 60)
    for path, lines in shown.items():
        counts = (
            f"{click.style(f'+{lines[0]}', fg='green')} {click.style(f'-{lines[1]}', fg='red')}"
            if lines
            else "binary"
        )
        yield f"    {path:{column}}  {counts}"
    if len(result.files) > _MOST_FILES:
        yield f"    and {count(len(result.files) - _MOST_FILES, 'more file')}"
    facts = {
        "after": listing(result.after),
        "passed": " and ".join(f"`{check}`" for check in result.checks) or "nothing: there is no `verify`",
        "left out": result.left_out
        and f"{listing(result.left_out)} (`specdojo review include {quote(result.id)} PATH`)",
        "denied": listing([f"`{denied}`" for denied in result.denied], 5),
        "cost": spending(result.tokens, result.cost_usd),
    }
    yield from (
        f"  {click.style(f'{name}:', dim=True)} {one_line(text)}" for name, text in facts.items() if text
    )
    yield ""


@review.command()
@task_argument
@json_option
def diff(task: str, as_json: bool) -> None:
    """Show a finished task's change. A pipe gets the patch as it is, for `git apply`.

    \b
    Example:
      specdojo review diff fix-login
    """
    patch = open_project().diff(task)
    if as_json:
        print_json({"diff": patch.encode(errors="replace").decode()})
    elif sys.stdout.isatty():
        lines = printable(patch).splitlines() or ["It changes nothing."]
        click.echo("\n".join(click.style(line, fg=_DIFF_COLOURS.get(line[:1])) for line in lines))
    else:
        click.echo(os.fsencode(patch), nl=False)


@review.command()
@_tasks_argument
@click.option("--all", "everything", is_flag=True, help="Accept every task that is in review.")
@_by_option
@json_option
def accept(tasks: tuple[str, ...], everything: bool, by: str | None, as_json: bool) -> None:
    """Put tasks on the base branch, one commit each: all of them, or none.

    If what would land has not passed `verify` yet, as when the base has moved, that runs first.

    \b
    Example:
      specdojo review accept fix-login login-tests
      specdojo review accept --all
    """
    if everything == bool(tasks):
        raise click.UsageError("Give either the tasks' ids or --all.")
    project = open_project()
    events = project.accept_all(by=by) if everything else project.accept(*tasks, by=by)
    if as_json:
        print_json({"events": events})
        return
    for event in events:
        click.echo(entry(event, clock.now(), with_task=True, with_date=False))
    say(
        f"Accepted {count(len(events), 'task')} onto {project.workspace.base()}."
        if events
        else "Nothing to accept."
    )


@review.command()
@_tasks_argument
@_by_option
@click.option("--msg", default="", help="A remark for the history.")
@json_option
def reject(tasks: tuple[str, ...], by: str | None, msg: str, as_json: bool) -> None:
    """Cancel finished tasks. Each one's change is kept under a ref.

    \b
    Example:
      specdojo review reject fix-login --msg "the wrong approach"
    """
    if not tasks:
        raise click.UsageError("Give the tasks' ids.")
    events = open_project().reject(*tasks, by=by, msg=msg)
    if as_json:
        print_json({"events": events})
        return
    for event in events:
        click.echo(entry(event, clock.now(), with_task=True, with_date=False))


@review.command()
@task_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@_by_option
@json_option
def include(task: str, paths: tuple[str, ...], by: str | None, as_json: bool) -> None:
    """Let in files that were left out of a task's change. It is committed and verified again, with no agent.

    \b
    Example:
      specdojo review include fix-login tests/fixtures/key.pem
    """
    narrate(
        lambda project, listener: project.include(task, *paths, by=by, listener=listener),
        dry_run=False,
        as_json=as_json,
        idle="It will be committed again once a slot is free.",
    )
