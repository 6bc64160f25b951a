"""A task's worktree and branch: making, restoring and removing them. Callers hold the task's lock."""

import os
import shutil
from itertools import batched, count
from pathlib import Path

from specdojo.core.names import branch_of
from specdojo.errors import GitError
from specdojo.git.byproducts import Byproducts
from specdojo.git.command import Git, StatusEntry
from specdojo.git.paths import changed_ns
from specdojo.system import locks
from specdojo.system.layout import Layout, linked_git_dir


class Worktree:
    def __init__(self, layout: Layout, repository: Git, task_id: str, path: Path, base: str) -> None:
        self.layout = layout
        self.repository = repository
        self.git = repository.at(path)
        self.path = path
        self.branch = branch_of(task_id)
        self._runs = layout.runs(task_id)
        self.base = base
        self.base_ref = f"refs/heads/{base}"

    @property
    def exists(self) -> bool:
        """Whether the folder is a worktree of this repository."""
        admin = linked_git_dir(self.path)
        return admin is not None and admin.parent.parent == self.layout.common and admin.is_dir()

    def admin(self, name: str) -> Path:
        """A file in git's own folder for this worktree, which agents don't write to."""
        if (folder := linked_git_dir(self.path)) is None:
            raise GitError(f"{self.path} is no longer a git worktree.")
        return folder / name

    def ensure(self, *, new: bool) -> str | None:
        """Makes it usable, whatever happened to it. Returns anything that the history should say of that.

        `new` means that no agent has worked on the task, so an existing branch is someone else's.
        """
        self._discard_half_made()
        self._reconnect()
        (self.layout.common / f"refs/heads/{self.branch}.lock").unlink(missing_ok=True)
        if not self.exists:
            with locks.holding(self.layout.git_lock):
                return self._create(new=new)
        for stale in self.admin("").glob("*.lock"):
            stale.unlink(missing_ok=True)
        if new and self.git.current_branch() != self.branch:
            raise GitError(f"{self.path} is a worktree of another branch than {self.branch}. Move it away.")
        return None

    def _discard_half_made(self) -> None:
        """Git was killed before it had checked the files out, and may refuse to remove what it left."""
        for lock in self.layout.common.glob("worktrees/*/locked"):
            if not (admin := lock.parent).joinpath("index").exists() and self._is_named_by(admin):
                with locks.holding(self.layout.git_lock):
                    shutil.rmtree(self.path, ignore_errors=True)
                    shutil.rmtree(admin)

    def _is_named_by(self, admin: Path) -> bool:
        try:
            back = os.fsdecode((admin / "gitdir").read_bytes()).rstrip("\n")
        except FileNotFoundError:
            return False
        return (admin / back).resolve() == (self.path / ".git").resolve()

    def _reconnect(self) -> None:
        """Mends the links between worktree and repository after either was moved."""
        if linked_git_dir(self.path) is None:
            return
        if self.exists:
            if self._is_named_by(self.admin("")):
                return
        elif self.admin("").exists():
            return  # of another repository
        with locks.holding(self.layout.git_lock):
            self.repository.attempt("worktree", "repair", self.path)

    def _create(self, *, new: bool) -> str | None:
        git, remark = self.repository, None
        if self.path.exists() and any(self.path.iterdir()):
            raise GitError(f"{self.path} is in the way, and is no worktree of this repository. Move it away.")
        if tip := git.tip(self.branch):
            self._free_branch()
            if not new:
                git("worktree", "add", "--quiet", self.path, self.branch)
                return f"the worktree was gone, and was restored from {self.branch} without uncommitted work"
            if not git.contains(self.base_ref, tip):
                names = (f"{self.branch}-leftover-{number}" for number in count(1))
                aside = next(name for name in names if not git.tip(name))
                git("branch", "--move", self.branch, aside)
                remark = f"a branch {self.branch} was left over from before, and is kept as {aside}"
        elif not new:
            remark = f"the worktree and its branch were gone, so the task starts again from {self.base}"
        # --force only overrides the record of a deleted worktree: nobody has the branch checked out.
        git(
            "worktree", "add", "--quiet", "--force", "--no-track", "-B", self.branch, self.path, self.base_ref
        )
        return remark

    def _free_branch(self) -> None:
        if (folder := self.repository.checkouts().get(self.branch)) is None:
            return
        if folder.exists() and any(folder.iterdir()):
            raise GitError(f"The branch {self.branch} is checked out in {folder}. Switch away from it there.")
        if folder.exists():
            folder.rmdir()
        self.repository("worktree", "remove", "--force", "--force", folder)

    @property
    def has_submodules(self) -> bool:
        return (self.path / ".gitmodules").exists()

    @property
    def is_set_up(self) -> bool:
        return self.admin("specdojo-set-up").exists()

    def mark_set_up(self) -> None:
        self.admin("specdojo-set-up").touch()

    @property
    def byproducts(self) -> Byproducts:
        return Byproducts(self.git, self.admin(""), keep=self._runs / "byproducts")

    def uncommitted(self) -> list[StatusEntry]:
        return self.byproducts.without(self.git.status()[1]) if self.exists else []

    def committed(self) -> dict[str, str]:
        """The paths that the branch has changed since it left the base, each with its new mode."""
        since_base = f"{self.base_ref}...refs/heads/{self.branch}"
        fields = self.repository.paths(
            "diff", "--raw", "--no-renames", "--ignore-submodules=none", since_base, "--"
        )
        return {path: change.split()[1] for change, path in batched(fields, 2, strict=True)}

    def work(self) -> set[str]:
        """The paths that the task has changed, committed or not."""
        return {*self.committed(), *(change.path for change in self.uncommitted())}

    def changed_since(self, moment_ns: int) -> bool:
        return any(changed_ns(self.path, path) >= moment_ns for path in self.work())

    def has_unmerged_work(self) -> bool:
        if self.exists:
            if self.uncommitted() or not self.git.contains(self.base_ref, "HEAD"):
                return True
        elif self.path.is_dir() and any(self.path.iterdir()):
            return True
        tip = self.repository.tip(self.branch)
        return tip is not None and not self.repository.contains(self.base_ref, tip)

    def remove(self, merged_tip: str) -> bool:
        """Removes worktree and branch, unless they hold anything beyond `merged_tip`."""
        if self.exists:
            self.byproducts.clear(self.byproducts.paths())
        # Without this setting, `status.showUntrackedFiles=no` would make git take new files for nothing.
        remove = "-c", "status.showUntrackedFiles=normal", "worktree", "remove"
        with locks.holding(self.layout.git_lock):
            if not self.repository.attempt(*remove, self.path).ok and self._has_only_clean_submodules():
                self.repository.attempt(*remove, "--force", self.path)
            if self.path.exists():
                return False
            return self.repository.attempt("update-ref", "-d", f"refs/heads/{self.branch}", merged_tip).ok

    def _has_only_clean_submodules(self) -> bool:
        """Git won't remove a worktree with submodules, since it has the only copy of any commit made in them."""
        if not (self.exists and self.has_submodules) or self.uncommitted():
            return False
        nothing_of_its_own = 'test -z "$(git status --porcelain -unormal; git log -1 --all --not --remotes)"'
        return self.git.attempt("submodule", "foreach", "--recursive", nothing_of_its_own).ok
