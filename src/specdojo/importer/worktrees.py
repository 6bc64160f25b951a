"""The source's branches and worktrees, in which unfinished work goes on."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct

from specdojo.core.names import ref_of
from specdojo.git.command import Git
from specdojo.importer.source import Source
from specdojo.system.layout import Layout
from specdojo.text.phrases import listing


class Work(Struct, frozen=True):
    """Where an unfinished task's work is: the tip of the source's branch, and its worktree."""

    tip: str
    worktree: Path


def find_work(
    source: Source, layout: Layout, tasks: Iterable[str], unfinished: Collection[str]
) -> dict[str, Work]:
    git = Git(layout.root)
    tips, checkouts = _tips(git, "refs/heads/exec"), git.checkouts()
    found, leftover, gone = {}, [], []
    for task in tasks:
        name = re.sub(r"[^A-Za-z0-9._]+", "-", f"{source.name}-{task}").strip("-")
        if (branch := f"exec/{name}") not in tips:
            continue
        if task not in unfinished:
            leftover.append(branch)
            continue
        # Git's record is stale if the folders were moved, and leads to the original's if they were copied.
        places = filter(None, [checkouts.get(branch), source.worktrees / name])
        worktree = next((place for place in places if layout.worktree(task, str(place)) == place), None)
        if worktree is None:
            gone.append(branch)
        found[task] = Work(tips[branch], worktree or layout.worktree(task, None))

    if leftover:
        source.left_out.append(
            f"Branches of tasks that are not in progress, which stay as they are: {listing(leftover)}."
        )
    if gone:
        source.left_out.append(
            f"Uncommitted work on {listing(gone)}: this repository has no worktree for it. "
            "The task goes on from a copy of that branch, so delete the original once the task is done."
        )
    return found


def missing_refs(git: Git, work: dict[str, Work]) -> dict[str, str]:
    """Our ref for each task, with the commit to make it at. Their branch stays, so that their tool can still run."""
    present = _tips(git, "refs/specdojo/tasks")
    return {ref_of(task): found.tip for task, found in work.items() if present.get(ref_of(task)) != found.tip}


def change_refs(git: Git, verb: str, refs: dict[str, str]) -> None:
    """Will `update` or `delete` all of them or none, each at the given commit."""
    if refs:
        git("update-ref", "--stdin", stdin="".join(f"{verb} {ref} {tip}\n" for ref, tip in refs.items()))


def _tips(git: Git, folder: str) -> dict[str, str]:
    listed = git("for-each-ref", "--format=%(refname) %(objectname)", folder)
    return dict(line.removeprefix("refs/heads/").split(" ") for line in listed.splitlines())
