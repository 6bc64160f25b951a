"""Finds the changes that the base has held, however they got there: merged, squashed, picked, or typed again."""

import re
from collections.abc import Iterator
from functools import cache

from specdojo.git.command import Git
from specdojo.git.replay import Commit, Replayer
from specdojo.landing.change import TRAILER
from specdojo.landing.stack import Stack

_AUTHORSHIP = "--format=%at %ae %s"
_IDENTITY = re.compile(
    rb"\Aauthor [^\n]*> (\d+) .*^%b: ([^\n]+)$" % TRAILER.encode(), re.MULTILINE | re.DOTALL
)


def files_of(git: Git, commits: list[str]) -> dict[str, set[str]]:
    """The paths that each commit changes, against its first parent."""
    options = "--stdin", "-r", "--raw", "--always", "--no-renames", "--diff-merges=first-parent"
    fields = iter(git.paths("diff-tree", *options, stdin="".join(f"{commit}\n" for commit in commits)))
    files: dict[str, set[str]] = {}
    paths: set[str] = set()
    for field in fields:
        if field.startswith(":"):
            paths.add(next(fields))
        else:
            paths = files.setdefault(field, set())
    return files


def held_changes(
    git: Git, replayer: Replayer, old: Stack, base: Commit, changes: dict[str, str]
) -> dict[str, str]:
    """Of `changes`, by task, those that arrived since the stack was `old`, each with the commit that brought it."""
    arrived = git.attempt("rev-list", "--reverse", "--topo-order", base.id, f"^{old.base.id}").out.split()
    if not arrived:
        return {}
    replayer.read([*arrived, *changes.values()])

    @cache
    def own_past(start: str) -> set[str]:
        return set(git("log", _AUTHORSHIP, start, f"^{base.id}", "--").split("\n"))

    def is_new_to(task: str, commit: str) -> bool:
        """What the task started from can't have brought its change, even if a rebase has made it anew."""
        start = replayer.source(changes[task]).parent or ""
        if commit == changes[task]:
            return True
        return not git.contains(start, commit) and git(
            "log", "-1", _AUTHORSHIP, commit, "--"
        ) not in own_past(start)

    held = {task: c for task, c in _by_trailer(replayer, arrived, changes).items() if is_new_to(task, c)}
    if len(held) == len(changes):
        return held

    line = git("rev-list", "--reverse", "--first-parent", base.id, f"^{old.base.id}").split()
    files = files_of(git, [*line, *changes.values()])
    touched: set[str] = set()
    for name in line:
        touched |= (here := files.get(name, set()))
        open_ = {task: files[change] for task, change in changes.items() if task not in held}
        if not (concerned := {task for task, paths in open_.items() if not paths.isdisjoint(here)}):
            continue
        commit = replayer.source(name).commit
        for size in _sizes_to_try(old, open_, concerned, touched):
            if _brought(replayer, commit, old.base.id, old.commits[size]):
                held |= {
                    entry.task: name
                    for entry in old.entries[:size]
                    if entry.task in open_ and is_new_to(entry.task, name)
                }
                break
        for task in concerned - held.keys():
            change = replayer.source(changes[task])
            if (
                open_[task] <= touched
                and _brought(replayer, commit, change.parent or "", change.commit)
                and is_new_to(task, name)
            ):
                held[task] = name
    return held


def _by_trailer(replayer: Replayer, arrived: list[str], changes: dict[str, str]) -> dict[str, str]:
    """A pick or a rebase keeps the trailer and the author's date, even if the person edited the commit."""

    def identity(commit: str) -> tuple[bytes, ...] | None:
        found = _IDENTITY.search(replayer.source(commit).rest)
        return found.groups() if found else None

    commits = {identity(commit): commit for commit in arrived}
    return {
        task: commits[key] for task, change in changes.items() if (key := identity(change)) and key in commits
    }


def _sizes_to_try(
    old: Stack, files: dict[str, set[str]], concerned: set[str], touched: set[str]
) -> Iterator[int]:
    """How many of the stack's first changes may have come as one, most first. One may undo another, hence all."""
    sizes = []
    for size, entry in enumerate(old.entries, 1):
        if entry.task in files and not files[entry.task] <= touched:
            break
        if entry.task in concerned and size > 1:
            sizes.append(size)
    whole = [len(old.entries)] if len(old.entries) > 1 else []
    return iter(dict.fromkeys([*whole, *reversed(sizes)]))


def _brought(replayer: Replayer, commit: Commit, since: str, work: Commit) -> bool:
    """Whether the commit has the work, and its parent hasn't. A change that undoes another is in both."""

    def has_it(target: Commit) -> bool:
        merge = replayer.merge(target, since, work)
        return merge.tree == target.tree and not merge.conflicts

    parent = replayer.source(commit.id).parent
    return has_it(commit) and not (parent and has_it(replayer.source(parent).commit))
