"""A task's worktree: making it, saving its work, and moving it. Callers hold the task's lock."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Literal

from specdojo.checkout import linked
from specdojo.checkout.baseline import Baseline
from specdojo.checkout.folder import Folder
from specdojo.checkout.snapshot import Snapshot, differing, staged, take_snapshot
from specdojo.core.names import branch_of, ref_of, slug_of
from specdojo.core.state import Task
from specdojo.errors import GitError, RefusedError
from specdojo.git.command import Git, literal
from specdojo.git.refs import keep, set_ref
from specdojo.git.replay import Commit, Merge, Replayer
from specdojo.system.files import has_files, remove
from specdojo.system.layout import Layout, project_of

SET_ASIDE = "@kept"

# Git's name for a file where the other side has a folder.
_MOVED_ASIDE = re.compile(r"~[0-9a-f]{40,64}$")


class Worktree(Folder):
    """Its latest saved work is one commit on the starting commit, under `ref`."""

    def __init__(self, layout: Layout, git: Git, task: Task, base: str) -> None:
        admin = layout.state / "worktrees" / slug_of(task.id)
        super().__init__(layout, git, layout.worktree(task.id, task.worktree), admin)
        self.task = task
        self.base = base
        self.ref = ref_of(task.id)
        self._baseline = Baseline.load(admin)

    @property
    def baseline(self) -> Baseline:
        if self._baseline is None:
            raise GitError(f"{self.path} is no worktree of task {self.task.id}.")
        return self._baseline

    def record(self) -> None:
        self.baseline.save(self.admin)

    def open(self) -> bool:
        """Takes up the folder as it was left, whatever was cut short there. False if it is not there to take."""
        if not self.path.is_dir():
            return False
        self.clear_locks()
        if self._baseline and not self.repository.is_linked:
            self._unlock_git_folder()
        if self.repository.is_linked:
            if not linked.reconnect(self):
                return False
            if self._baseline is None:
                self._baseline = linked.adopt(self, self.base)
                self.save()
                self.record()
        elif not (self._baseline and self._baseline.checked_out) or (
            not self.repository.is_whole and not self._replace_git_folder()
        ):
            return False
        self.repository.connect()
        self._finish_move()
        self._note_what_it_made()
        return True

    def _unlock_git_folder(self) -> None:
        folder = self.repository.folder
        if folder.is_dir() and not os.access(folder, os.W_OK):
            self.make_writable()
            for file in folder.glob("**/*"):
                if file.is_file(follow_symlinks=False):
                    file.chmod(file.stat().st_mode | stat.S_IWUSR)

    def _replace_git_folder(self) -> bool:
        """An agent may have deleted it. But if most else is gone too, so was the worktree, and that is no change."""
        start = self.baseline.start
        names = self.theirs.paths("ls-tree", "--name-only", start)
        if 2 * sum(os.path.lexists(self.path / name) for name in names) < len(names):
            return False
        self.repository.create(start, branch_of(self.task.id))
        self.repository.set_index(self.index)
        return True

    def reset_head(self) -> None:
        """To the start, even if its repository was left unusable."""
        if not self.repository.set_head(self.baseline.start):
            if self.repository.is_linked:
                raise GitError(f"git can't move HEAD in {self.path}.")
            self.repository.create(self.baseline.start, branch_of(self.task.id))

    def create(self, start: str) -> str | None:
        """A new worktree, with nothing of the task's earlier work. Returns what the history should say of that."""
        known, remark = self._baseline, self._make_way()
        earlier = self.theirs.resolve(self.ref) if self.task.attempts > 1 else None
        if earlier and not (known and known.start == earlier):
            keep(self.theirs, self.layout.common, self.task.id, earlier)
        self._set_ref(start)
        self._fill(start, start)
        return remark

    def saved_work(self) -> tuple[str, str] | None:
        """What the task started from, and the commit with its last saved work."""
        known, git = self._baseline, self.theirs
        saved = git.resolve(self.ref) or git.tip(branch_of(self.task.id))  # the branch is of 0.1.0
        work = known.moving[1] if known and known.moving else saved
        start = work and (known.start if known else git.merge_base(work, f"refs/heads/{self.base}"))
        return (start, work) if start and work else None

    def restore(self, otherwise: Callable[[], str]) -> str:
        """Makes it again, with the work that was last saved, or else at the commit that `otherwise` gives."""
        if (saved := self.saved_work()) is None:
            self.create(otherwise())
            return "the worktree and its work were gone, so the task starts again"
        (start, work), remark = saved, self._make_way()
        self._set_ref(work)
        if not remark:
            linked.forget(self, branch_of(self.task.id), work)
        self._fill(start, work)
        return "; ".join(
            filter(None, ["the worktree was gone, and was restored from its last saved work", remark])
        )

    def _make_way(self) -> str | None:
        half_made = self._baseline is not None and not self._baseline.checked_out
        if half_made or not has_files(self.path):
            self.discard()
            return None
        is_linked = linked.reconnect(self) and self.repository.git.current_branch() in (
            None,
            branch_of(self.task.id),
        )
        if not (self._baseline or is_linked or project_of(self.path) == self.layout):
            raise RefusedError(f"{self.path} is in the way, and is no worktree of this task. Move it away.")
        if is_linked and not self._baseline and (unused := linked.if_only_set_up(self, self.base)):
            self._baseline = unused
            self.remove()
            return None
        if self._baseline and self.open() and self._is_untouched():
            self.discard()
            return None
        names = (self.layout.worktrees / SET_ASIDE / f"{self.path.name}-{number}" for number in count(1))
        aside = next(name for name in names if not name.exists())
        aside.parent.mkdir(parents=True, exist_ok=True)
        self.path.rename(aside)
        if is_linked:
            self.theirs.attempt("worktree", "repair", aside)
        return f"what was in its folder before is kept in {aside}"

    def _is_untouched(self) -> bool:
        found = self.snapshot()
        return not (found.touched or found.left_out or found.nested or self.repository.has_history)

    def _fill(self, start: str, work: str) -> None:
        self._baseline = Baseline(start=start)
        self.record()
        self.index.unlink(missing_ok=True)
        self.check_out(work)
        self.repository.create(start, branch_of(self.task.id))
        self.repository.set_index(self.index)
        if work != start:
            self._index_start()
        self.baseline.ignored = self.bring_along()
        self.baseline.checked_out = True
        self.record()

    def _index_start(self) -> None:
        self.git("read-tree", "--reset", self.baseline.start)

    @contextmanager
    def running(self, command: Literal["setup", "hook"]) -> Iterator[None]:
        """What the command leaves is not work, but for a hook's edits to tracked files, and what a hook stages."""
        self.baseline.running = [command, *self._work_paths()]
        self.record()
        try:
            yield
        finally:
            self._note_what_it_made()

    def _work_paths(self, *, only_new: bool = False) -> list[str]:
        changed, new = differing(self)
        return [
            path for path in (new if only_new else changed + new) if not self.baseline.is_as_made(self, path)
        ]

    def _note_what_it_made(self) -> None:
        baseline = self.baseline
        if baseline.running is None:
            return
        command, *earlier = baseline.running
        work = {*earlier, *staged(self, baseline.start)} if command == "hook" else set(earlier)
        baseline.remember(
            self, [path for path in self._work_paths(only_new=command == "hook") if path not in work]
        )
        if command == "setup":
            baseline.ignored = list(dict.fromkeys([*baseline.ignored, *self.ignored()]))
        baseline.running = None
        self.record()

    def ready_for_commands(self) -> None:
        """Brings its own repository up to date, before an agent, `setup` or a hook runs there."""
        repository, start = self.repository, self.baseline.start
        repository.copy_refs(self.base, start)
        # The person's `git gc` may have taken objects that were only borrowed.
        if (
            repository.has_history
            and not repository.git.attempt("rev-list", "--objects", "HEAD", f"^{start}").ok
        ):
            repository.create(start, branch_of(self.task.id))
            repository.set_index(self.index)
            repository.copy_refs(self.base, start)

    def snapshot(self) -> Snapshot:
        return take_snapshot(self, self.baseline, self.task.included)

    def save(self) -> Commit:
        """Keeps the work under the task's ref, where it outlasts the folder."""
        replayer = Replayer(self.theirs, self.layout)
        work = replayer.stand_in(self.snapshot().tree, replayer.source(self.baseline.start).commit)
        self._set_ref(work.id)
        return work

    def submit(self, commit: str, tree: str) -> None:
        self._set_ref(commit)
        self.baseline.submitted, self.baseline.conflicts, self.baseline.unresolved = tree, [], {}
        self.record()

    def take_back(self) -> None:
        """Saves the work as an agent is about to find it. It is no longer what was submitted."""
        self.save()
        if self.baseline.submitted:
            self.baseline.submitted = None
            self.record()

    def _set_ref(self, commit: str) -> None:
        set_ref(self.theirs, self.layout.common, self.ref, commit, keep_earlier=True)

    def move_onto(self, onto: Commit) -> None:
        """Replays the work onto another commit. A conflict is left in the files, but what `onto` deleted stays so."""
        start = self.baseline.start
        if start != onto.id:
            work = self.save()
            merge = Replayer(self.theirs, self.layout).merge(onto, start, work)
            self.baseline.conflicts = merge.conflicts
            self.replace_files(work, self._without_deleted(merge, start, onto), onto)

    def _without_deleted(self, merge: Merge, start: str, onto: Commit) -> str:
        if not merge.conflicts:
            return merge.tree
        options = "-r", "--name-only", "--no-renames", "--diff-filter=D"
        deleted = self.git.paths("diff-tree", *options, start, onto.id, "--", *literal(merge.conflicts))
        return self.mixed(merge.tree, onto.tree, deleted)

    def replace_files(self, work: Commit, tree: str, start: Commit) -> None:
        """Turns the files from `work`, which is saved, into `tree`, as work on `start`."""
        baseline = self.baseline
        # A submodule that is left behind by its pointer has not been worked in.
        if checked_out := [path for path in self.submodules() if (self.path / path / ".git").exists()]:
            baseline.remember(self, list(set(checked_out) - set(self.snapshot().nested)))
        baseline.moving = [work.id, Replayer(self.theirs, self.layout).stand_in(tree, start).id]
        baseline.start, baseline.submitted = start.id, None
        self.record()
        self._finish_move()

    def _finish_move(self) -> None:
        baseline = self.baseline
        if baseline.moving is None:
            return
        before, after = baseline.moving
        self._set_ref(after)
        self.make_writable()
        self.git("read-tree", "--reset", before)
        self.git("read-tree", "--reset", "-u", before, after)  # writes only the paths that differ
        self.reset_head()
        self.repository.set_index(self.index)
        self._index_start()
        moved = self.git.differences(before, after)
        for path in moved:
            if not (self.path / path / ".git").exists():
                baseline.made.pop(path, None)
            elif baseline.is_as_made(self, path):
                self.repository.git.attempt("submodule", "update", "--checkout", "--", *literal([path]))
                baseline.remember(self, [path])
        if submodules := [path for path in moved if (self.path / path / ".git").exists()]:
            # Only their pointers have moved. One that can't follow is out of date, but is no work.
            self.repository.git.attempt("submodule", "update", "--recursive", "--", *literal(submodules))
            baseline.remember(self, submodules)
        baseline.expect_resolution(self, list(filter(_MOVED_ASIDE.search, baseline.conflicts)))
        baseline.moving = None
        self.record()

    def remove(self) -> None:
        """The folder and all that we know of it, but not its ref."""
        admin: Path | None = self.repository.folder if linked.reconnect(self) else None
        self.discard()
        if admin:
            remove(admin)
        if self._baseline and self._baseline.branch == branch_of(self.task.id):  # as 0.1.0 made it
            self.theirs.attempt("branch", "--delete", "--force", self._baseline.branch)
        remove(self.admin)
        self._baseline = None
