"""Removes what tasks have left behind and nobody needs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from specdojo.core.names import slug_of
from specdojo.core.state import Task
from specdojo.core.values import State
from specdojo.errors import GitError
from specdojo.execution.runs import runs_of
from specdojo.git.worktree import Worktree
from specdojo.project import Project
from specdojo.store.projection import Projection
from specdojo.store.replay import Progress
from specdojo.system import clock, locks
from specdojo.system.process import DetachedProcess
from specdojo.workspace import Workspace

OLD = timedelta(days=14)

_AT_REST = State.DONE, State.CANCELLED, State.TODO


class Leftover(Struct, frozen=True, kw_only=True):
    """Something that `gc` removed, or in a dry run would remove, unless it says why it is `kept`.

    Attributes:
        kind: a run's output, a worktree with its branch, or a branch alone.
        name: its path, or the branch's name.
        size: in bytes.
    """

    task: str
    kind: Literal["output", "worktree", "branch"]
    name: str
    size: int
    kept: str | None = None


def gc(
    project: Project, *, older_than: timedelta = OLD, dry_run: bool = False, progress: Progress | None = None
) -> list[Leftover]:
    """Removes run output beyond an age, and the merged worktrees and branches of tasks at rest."""
    collector = _Collector(project.workspace, older_than, dry_run=dry_run)
    task_ids = collector.candidates()
    found: list[Leftover] = []
    for done, task_id in enumerate(task_ids):
        if progress:
            progress(done, len(task_ids))
        found += collector.collect(task_id)
    return found


class _Collector:
    def __init__(self, workspace: Workspace, older_than: timedelta, *, dry_run: bool) -> None:
        self._workspace = workspace
        self._layout = workspace.layout
        self._git = workspace.git()
        self._older_than = older_than
        self._dry_run = dry_run
        branches = self._git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/exec/").split("\n")
        self._with_worktree = {*branches, *_names_in(self._layout.worktrees)}

    @cached_property
    def _base(self) -> str:
        return self._workspace.existing_base()

    def candidates(self) -> list[str]:
        slugs = self._with_worktree | _names_in(self._layout.state / "runs")
        return [name for name in self._workspace.store.read(Projection.ids) if slug_of(name) in slugs]

    def collect(self, task_id: str) -> list[Leftover]:
        """Under the task's lock, no run of it can begin."""
        if (lock := locks.try_lock(self._layout.task_lock(task_id))) is None:
            return []
        try:
            task = self._workspace.task(task_id)
            if task.state is State.DOING or any(
                job.live for job in DetachedProcess.all_in(self._layout.runs(task.id))
            ):
                return []
            return [*self._worktree(task), *self._output(task)]
        finally:
            locks.release(lock)

    def _output(self, task: Task) -> Iterator[Leftover]:
        folder, now = self._layout.runs(task.id), clock.now()
        old = [run for run in sorted(folder.glob("*/")) if now - _last_written(run) >= self._older_than]
        if old and not task.state.closed:
            needed = self._last_runs(task)
            old = [run for run in old if run.name not in needed]
        for run in old:
            yield Leftover(task=task.id, kind="output", name=str(run), size=_size(run))
            if not self._dry_run:
                shutil.rmtree(run)
        # Any other task may yet need its `committed` record, to tell that a person has merged its work.
        if task.state is State.DONE and not self._dry_run and _names_in(folder) <= {"committed"}:
            shutil.rmtree(folder, ignore_errors=True)

    def _last_runs(self, task: Task) -> set[str | None]:
        """The runs that show why the task stands where it does: the last, and the last with an agent."""
        starts = [run.start for run in runs_of(self._workspace, task.id)]
        return {start.run for start in starts[-1:] + [start for start in starts if start.agent][-1:]}

    def _worktree(self, task: Task) -> Iterator[Leftover]:
        # Before its first claim, a branch of this name is someone else's.
        is_ours = task.attempts or task.worktree
        if task.state not in _AT_REST or not is_ours or slug_of(task.id) not in self._with_worktree:
            return
        worktree = self._workspace.worktree(task, self._git, self._base)
        present, tip = worktree.path.exists(), self._git.tip(worktree.branch)
        if not (present or tip):
            return
        size, kept = _size(worktree.path), self._reason_to_keep(worktree)
        try:
            if not (kept or self._dry_run or worktree.remove(tip or "")):
                kept = "git refused to remove it"
        except (GitError, OSError) as error:  # one task's trouble must not keep the others' leftovers
            kept = str(error)
        if present:
            yield Leftover(task=task.id, kind="worktree", name=str(worktree.path), size=size, kept=kept)
        else:
            yield Leftover(task=task.id, kind="branch", name=worktree.branch, size=0, kept=kept)

    def _reason_to_keep(self, worktree: Worktree) -> str | None:
        checkout = self._git.checkouts().get(worktree.branch)
        if worktree.branch == worktree.base:
            return "it is the base branch"
        if checkout not in (None, worktree.path):
            return f"its branch is checked out in {checkout}"
        if worktree.path.exists() and not (checkout and worktree.exists):
            return f"it is not a worktree of {worktree.branch}"
        if Path.cwd().is_relative_to(worktree.path):
            return "it is the working directory"
        if worktree.exists and worktree.admin("locked").exists():
            return "it is locked"
        return f"it has work that is not on {worktree.base}" if worktree.has_unmerged_work() else None


def _names_in(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*")}


def _last_written(run: Path) -> datetime:
    return clock.from_timestamp(max(path.lstat().st_mtime for path in (run, *run.iterdir())))


def _size(folder: Path) -> int:
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(OSError):
                total += os.lstat(f"{parent}/{name}").st_size
    return total
