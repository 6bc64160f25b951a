"""`specdojo gc`."""

from datetime import timedelta
from itertools import groupby

import click

from specdojo import upkeep
from specdojo.cli.common import json_option, open_project, print_json, progress_bar, say
from specdojo.limits.durations import parse_duration
from specdojo.text.phrases import count
from specdojo.upkeep.cleanup import OLD, Leftover


def _age(_context: click.Context, _parameter: click.Parameter, text: str) -> timedelta:
    age = timedelta() if text == "0" else parse_duration(text)
    if age is None:
        raise click.BadParameter(f"{text!r} is not a duration. Try 30d, 12h or 0.")
    return age


@click.command()
@click.option(
    "--older-than",
    metavar="AGE",
    default=f"{OLD.days}d",
    show_default=True,
    callback=_age,
    help="Remove run output of at least this age.",
)
@click.option("--dry-run", is_flag=True, help="Show what would be removed, and change nothing.")
@json_option
def gc(older_than: timedelta, dry_run: bool, as_json: bool) -> None:
    """Remove old run output, and worktrees whose work has landed or was rejected.

    Files that were left out of such a task's change go with its worktree. Other work, rejected changes, runs
    in progress, the last run of an unfinished task and the event log are kept.

    \b
    Example:
      specdojo gc --older-than 3d --dry-run
    """
    with progress_bar("Collecting") as progress:
        found = upkeep.gc(open_project(), older_than=older_than, dry_run=dry_run, progress=progress)
    removed, kept = [item for item in found if not item.kept], [item for item in found if item.kept]
    freed = sum(item.size for item in removed)
    if as_json:
        print_json({"dry_run": dry_run, "freed": freed, "removed": removed, "kept": kept})
        return
    for _, items in groupby(removed, lambda item: (item.task, item.kind)):
        say(_row("would remove" if dry_run else "removed", list(items)))
    for item in kept:
        say(f"{_row('kept', [item])}: {item.kept}")
    say(f"{'Would free' if dry_run else 'Freed'} {_amount(freed)}." if removed else "Nothing to remove.")


def _row(verb: str, items: list[Leftover]) -> str:
    first = items[0]
    what = f"output of {count(len(items), 'run')}" if first.kind == "output" else f"{first.kind} {first.name}"
    return f"{verb:12} {_amount(sum(item.size for item in items)):>8}  {f'[{first.task}] ' if first.task else ''}{what}"


def _amount(size: int) -> str:
    for unit, scale in ("GB", 10**9), ("MB", 10**6), ("kB", 10**3):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"
