"""Removes what tasks have left behind and nobody needs."""

import shutil
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from specdojo.checkout import clean
from specdojo.checkout.folder import TRASH
from specdojo.checkout.worktree import SET_ASIDE, Worktree
from specdojo.core.events import Finished
from specdojo.core.names import branch_of, slug_of
from specdojo.core.state import Task
from specdojo.core.values import State
from specdojo.errors import GitError
from specdojo.execution.runs import runs_of
from specdojo.git.refs import delete_refs
from specdojo.landing.aftermath import beyond_files, has_work_off_base
from specdojo.landing.checks import Passes
from specdojo.project import Project
from specdojo.store.projection import Projection
from specdojo.store.replay import Progress
from specdojo.system import clock, locks
from specdojo.system.files import has_files, names_in, remove, size_of
from specdojo.system.process import DetachedProcess, stop_all
from specdojo.text.phrases import listing
from specdojo.workspace import Workspace

OLD = timedelta(days=14)

_AT_REST = State.DONE, State.CANCELLED, State.TODO


class Leftover(Struct, frozen=True, kw_only=True):
    """Something that `gc` removed, or in a dry run would remove, unless it says why it is `kept`.

    Attributes:
        task: whose it is, if anyone's.
        kind: a run's output, a worktree with its ref, a ref alone, or a branch of 0.1.0 alone.
        name: its path, or the name of the ref or branch.
        size: in bytes.
    """

    task: str | None
    kind: Literal["output", "worktree", "ref", "branch"]
    name: str
    size: int
    kept: str | None = None


def gc(
    project: Project, *, older_than: timedelta = OLD, dry_run: bool = False, progress: Progress | None = None
) -> list[Leftover]:
    """Removes run output beyond an age, and the worktrees of tasks at rest whose work is safe."""
    collector = _Collector(project.workspace, older_than, dry_run=dry_run)
    task_ids = collector.candidates()
    found: list[Leftover] = []
    for done, task_id in enumerate(task_ids):
        if progress:
            progress(done, len(task_ids))
        found += collector.collect(task_id)
    return [*found, *collector.finish()]


class _Collector:
    def __init__(self, workspace: Workspace, older_than: timedelta, *, dry_run: bool) -> None:
        self._workspace = workspace
        self._layout = workspace.layout
        self._git = workspace.git()
        self._older_than = older_than
        self._dry_run = dry_run
        self._branches = self._names_under("refs/heads/exec/")  # of 0.1.0
        self._refs = self._names_under("refs/specdojo/tasks/")
        self._with_work = self._branches | self._refs | names_in(self._layout.worktrees)
        self._needless: list[str] = []

    def _names_under(self, prefix: str) -> set[str]:
        return set(self._git("for-each-ref", "--format=%(refname:lstrip=3)", prefix).split())

    @cached_property
    def _base(self) -> str:
        return self._workspace.existing_base()

    def candidates(self) -> list[str]:
        slugs = self._with_work | names_in(self._layout.state / "runs")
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
            return [*self._worktree(task, lock), *self._output(task)]
        finally:
            locks.release(lock)

    def _output(self, task: Task) -> Iterator[Leftover]:
        folder, now = self._layout.runs(task.id), clock.now()
        old = [run for run in sorted(folder.glob("*/")) if now - _last_written(run) >= self._older_than]
        if old and not task.state.closed:
            needed = self._last_runs(task)
            old = [run for run in old if run.name not in needed]
        for run in old:
            yield Leftover(task=task.id, kind="output", name=str(run), size=size_of(run))
            if not self._dry_run:
                shutil.rmtree(run)
        if task.state is State.DONE and not self._dry_run and not any(folder.glob("*/")):
            shutil.rmtree(folder, ignore_errors=True)

    def _last_runs(self, task: Task) -> set[str | None]:
        """The runs that show why the task stands where it does: the last, and the last with an agent."""
        starts = [run.start for run in runs_of(self._workspace, task.id)]
        return {start.run for start in starts[-1:] + [start for start in starts if start.agent][-1:]}

    def _worktree(self, task: Task, lock: int) -> Iterator[Leftover]:
        # Before its first claim, a folder or a branch of this name is someone else's.
        is_ours, slug = task.attempts or task.worktree, slug_of(task.id)
        if task.state not in _AT_REST or not is_ours or slug not in self._with_work:
            return
        worktree = Worktree(self._layout, replace(self._git, lock=lock), task, self._base)
        present, size = worktree.path.exists(), size_of(worktree.path)
        branch = self._branch_of(worktree) if slug in self._branches else None
        if not (present or branch or slug in self._refs):
            return
        try:
            kept = self._reason_to_keep(worktree, branch)
            if not (kept or self._dry_run):
                worktree.remove()
                self._needless += [worktree.ref, *([f"refs/heads/{branch}"] if branch else [])]
        except (GitError, OSError) as error:  # one task's trouble must not keep the others' leftovers
            kept = str(error)
        if present:
            yield Leftover(task=task.id, kind="worktree", name=str(worktree.path), size=size, kept=kept)
        else:
            kind: Literal["branch", "ref"] = "branch" if branch else "ref"
            yield Leftover(task=task.id, kind=kind, name=branch or worktree.ref, size=0, kept=kept)

    def _branch_of(self, worktree: Worktree) -> str | None:
        """The branch that 0.1.0 made for it. We make none now, so any other of that name is a person's."""
        task, branch = worktree.task, branch_of(worktree.task.id)
        if has_files(worktree.path):
            return branch if self._git.checkouts().get(branch) == worktree.path else None
        ran_since = slug_of(task.id) in self._refs or any(
            isinstance(event, Finished) for event in self._workspace.history(task.id)
        )
        return None if ran_since else branch

    def _reason_to_keep(self, worktree: Worktree, branch: str | None) -> str | None:
        task, off_base = worktree.task, f"it has work that is not on {worktree.base}"
        if branch == worktree.base:
            return "it is the base branch"
        checkout = self._git.checkouts().get(branch) if branch else None
        if checkout and checkout != worktree.path and checkout.exists():
            return f"its branch is checked out in {checkout}"
        is_settled = task.commit is not None or self._was_rejected(worktree)
        if not has_files(worktree.path):
            return off_base if (branch or not is_settled) and has_work_off_base(worktree) else None
        if not worktree.open():
            return "it is no worktree of this task"
        found = worktree.snapshot()
        if reason := beyond_files(worktree, found.nested):
            return reason
        if found.left_out and not is_settled:
            return f"it has files that were left out of its change: {listing(found.left_out, 3)}"
        is_safe = is_settled and found.tree == worktree.baseline.submitted
        return off_base if not is_safe and has_work_off_base(worktree) else None

    def _was_rejected(self, worktree: Worktree) -> bool:
        """Whether its last saved work is kept under a ref of its own. A task's state doesn't tell that."""
        saved = self._git.resolve(worktree.ref)
        return bool(saved and self._git("for-each-ref", f"--points-at={saved}", "refs/specdojo/kept/"))

    def finish(self) -> Iterator[Leftover]:
        """What belongs to no one task."""
        delete_refs(self._git, self._needless)
        worktrees = self._layout.worktrees
        for folder in sorted(worktrees.glob(f"{SET_ASIDE}/*")):
            why = "it holds work from before its task began again; delete it yourself"
            yield Leftover(task=None, kind="worktree", name=str(folder), size=size_of(folder), kept=why)
        if (lock := locks.try_lock(self._layout.verify_lock)) is None:
            return
        try:
            output = self._layout.state / "verify"
            idle = not self._workspace.store.read(Projection.has_changes)
            if idle and not self._dry_run:
                idle = stop_all(output) is None  # of a runner that has died
            for folder in (*worktrees.glob(f"{TRASH}*"), *(worktrees.glob(clean.NAME) if idle else ())):
                yield Leftover(task=None, kind="worktree", name=str(folder), size=size_of(folder))
                if not self._dry_run:
                    remove(folder)
            if idle and not self._dry_run:
                remove(self._layout.state / "worktrees" / clean.NAME)
                remove(Passes(self._layout).folder)
                remove(output)
        finally:
            locks.release(lock)


def _last_written(run: Path) -> datetime:
    return clock.from_timestamp(max(path.lstat().st_mtime for path in (run, *run.iterdir())))
