"""Turns the work in a task's worktree into one commit, or says why that can't be."""

import mmap
import os
import re
from pathlib import Path
from shlex import quote
from textwrap import fill

from specdojo.checkout.snapshot import Snapshot
from specdojo.checkout.worktree import Worktree
from specdojo.core.outcome import Verdict
from specdojo.core.state import Task
from specdojo.core.values import Cause, Change, Fault
from specdojo.git.paths import status_of
from specdojo.git.replay import Commit, Replayer
from specdojo.landing.ancestry import set_history_aside
from specdojo.landing.hooks import Execute, Hooks
from specdojo.text.phrases import listing
from specdojo.text.printable import one_line

TRAILER = "Specdojo-Task"

_MARKER = re.compile(rb"^(?:<<<<<<<|>>>>>>>) [^\r\n]*", re.MULTILINE)
_LONGEST_SUBJECT = 100
_LONGEST_BODY, _BODY_WIDTH = 4000, 72
_MOST_LISTED = 100


def make_change(worktree: Worktree, verdict: Verdict | None, execute: Execute) -> Change | Fault:
    if fault := set_history_aside(worktree):
        return fault
    task, start = worktree.task, worktree.baseline.start
    snapshot, message = worktree.snapshot(), message_of(task, verdict)
    paths = worktree.theirs.differences(start, snapshot.tree) if snapshot.touched else []
    if fault := _fault_in(worktree, snapshot, paths):
        return fault
    if paths:
        hooked = Hooks(worktree, execute).run(snapshot, message)
        if isinstance(hooked, Fault):
            return hooked
        if hooked[0].tree != snapshot.tree:
            paths = worktree.theirs.differences(start, hooked[0].tree)
            if fault := _fault_in(worktree, hooked[0], paths):
                return fault
        snapshot, message = hooked[0], _with_trailer(hooked[1], task) or message
    commit = worktree.theirs(
        "commit-tree", "--no-gpg-sign", "-p", start, snapshot.tree, stdin=message.encode()
    )
    worktree.submit(commit, snapshot.tree)
    return Change(commit=commit, empty=not paths, left_out=_listed(snapshot.left_out))


def message_of(task: Task, verdict: Verdict | None) -> str:
    suggested = verdict.subject if verdict else None
    subject = (
        one_line(task.spec.title or suggested or task.spec.headline)[:_LONGEST_SUBJECT].rstrip() or task.id
    )
    lines = (verdict.summary if verdict else "")[:_LONGEST_BODY].splitlines()
    # Commit linters refuse long lines, and no line of the agent's may pass for our trailer.
    body = "\n".join(
        fill(line, _BODY_WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines
    )
    body = re.sub(f"(?im)^({TRAILER}):", r"\1", body)
    return "\n\n".join(filter(None, [subject, body, f"{TRAILER}: {task.id}"])) + "\n"


def _with_trailer(message: str, task: Task) -> str:
    """A hook may have written a message of its own. The stack knows a task's commit by its trailer."""
    text, trailer = message.replace("\0", "").strip(), f"{TRAILER}: {task.id}"
    if text in ("", trailer):
        return ""
    return f"{text}\n" if trailer in text.split("\n") else f"{text}\n\n{trailer}\n"


def _listed(paths: list[str]) -> tuple[str, ...]:
    more = [f"(and {len(paths) - _MOST_LISTED:,} more)"] if len(paths) > _MOST_LISTED else []
    return (*(path.encode(errors="replace").decode() for path in paths[:_MOST_LISTED]), *more)


def _fault_in(worktree: Worktree, snapshot: Snapshot, paths: list[str]) -> Fault | None:
    task = quote(worktree.task.id)
    if snapshot.nested:
        where = listing(snapshot.nested)
        return Fault(
            Cause.SUBMODULE, f"there is work in a submodule or nested repository, which can't land: {where}"
        )
    if protected := [path for path in paths if path.partition("/")[0].casefold() == ".specdojo"]:
        return Fault(
            Cause.PROTECTED,
            f"it changes {listing(protected)}, and only a person may change .specdojo. Undo that in its worktree, "
            f"or take the work yourself with `git cherry-pick --no-commit {worktree.ref}`, and unblock the task",
        )
    suspects = [path for path in paths if path not in worktree.task.included]
    way_out = f"If that is meant, a person can let a file in with `specdojo review include {task} PATH`"
    if marked := [path for path in suspects if _adds_markers(worktree, path, paths)]:
        return Fault(Cause.CONFLICT, f"conflict markers are left in {listing(marked)}. {way_out}")
    if untouched := [path for path in suspects if worktree.baseline.is_unresolved(worktree, path)]:
        return Fault(Cause.CONFLICT, f"a conflict is left as it was in {listing(untouched)}. {way_out}")
    if paths or worktree.task.spec.allow_empty:
        return None
    if snapshot.left_out:
        return Fault(
            Cause.NO_CHANGE,
            f"all that it made was left out: {listing(snapshot.left_out)}. "
            f"`specdojo review include {task} PATH` lets a file in",
        )
    return Fault(
        Cause.NO_CHANGE,
        "the agent ended without an error, but made no change: its edits may have been denied. "
        f"If none is needed, `specdojo exec complete {task}`",
    )


def _adds_markers(worktree: Worktree, path: str, changed: list[str]) -> bool:
    if not (status_of(worktree.path, path) and (found := _markers_in(worktree.path / path))):
        return False
    # The file may have had another name.
    gone = [other for other in changed if not status_of(worktree.path, other)]
    gone.sort(key=lambda other: Path(other).name != Path(path).name)
    for name in (path, *gone[:_MOST_LISTED]):
        earlier = worktree.git.attempt("cat-file", "--filters", f"{worktree.baseline.start}:{name}").out
        if not (found := found - set(_MARKER.findall(os.fsencode(earlier)))):
            return False
    return True


def _markers_in(file: Path) -> set[bytes]:
    if not (file.is_file(follow_symlinks=False) and file.stat().st_size):
        return set()
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        is_binary = content.find(b"\0", 0, 8000) >= 0  # as git tells
        return set() if is_binary else set(_MARKER.findall(content))


def is_on_base(worktree: Worktree, work: Commit) -> bool:
    """Whether the base has all of some work, as when a person has taken it by hand."""
    replayer = Replayer(worktree.theirs, worktree.layout)
    base = replayer.source(f"refs/heads/{worktree.base}").commit
    return replayer.replay(work.id, base) == base
