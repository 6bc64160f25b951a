"""Verified work, as it is shown for a yes or a no."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from specdojo.core.state import Task

if TYPE_CHECKING:
    from specdojo.git.command import Git
    from specdojo.landing.stack import Stack

type Lines = tuple[int, int] | None


class Result(Struct, frozen=True, kw_only=True):
    """A task in review.

    Attributes:
        commit: its commit in the review stack; None if it changes nothing.
        files: the paths that it changes.
        lines: for each of those, the lines added and removed; None for a binary file.
        verified: whether any `verify` ran. Those that did are in `checks`.
        left_out: new files that are plainly not work, and stay in the `worktree`.
        denied: what the agent was not allowed to do, if its CLI tells.
        summary: the agent's own account of the work, if it gave one.
        tokens: how many its runs used, if known.
        cost_usd: what they cost, if known.
    """

    id: str
    title: str
    after: tuple[str, ...]
    commit: str | None
    files: list[str]
    lines: dict[str, Lines]
    verified: bool
    checks: tuple[str, ...]
    left_out: tuple[str, ...]
    denied: tuple[str, ...]
    worktree: str | None
    summary: str | None
    tokens: int | None
    cost_usd: float | None


def results_of(git: Git, stack: Stack, tasks: Mapping[str, Task]) -> list[Result]:
    commits = stack.own_commits()
    counts = _line_counts(git, list(filter(None, commits.values())))
    return [_result(tasks[name], commit, counts.get(commit or "", {})) for name, commit in commits.items()]


def _result(task: Task, commit: str | None, lines: dict[str, Lines]) -> Result:
    assert task.change is not None
    return Result(
        id=task.id,
        title=task.spec.headline,
        after=task.spec.after,
        commit=commit,
        files=list(lines),
        lines=lines,
        verified=bool(task.checks),
        checks=task.checks,
        left_out=task.change.left_out,
        denied=task.denied,
        worktree=task.worktree,
        summary=(task.verdict and task.verdict.summary) or None,
        tokens=task.cost.tokens,
        cost_usd=task.cost.cost_usd,
    )


def _line_counts(git: Git, commits: list[str]) -> dict[str, dict[str, Lines]]:
    counts: dict[str, dict[str, Lines]] = {}
    listed = "".join(f"{commit}\n" for commit in commits)
    commit = ""
    for field in (
        git.paths("diff-tree", "--stdin", "-r", "--numstat", "--no-renames", stdin=listed) if commits else ()
    ):
        if "\t" not in field:
            commit = field
            continue
        added, removed, path = field.encode(errors="replace").decode().split("\t", 2)
        counts.setdefault(commit, {})[path] = None if added == "-" else (int(added), int(removed))
    return counts
