"""Moves the base branch forward without touching anything of a person's. Callers hold the git lock."""

import os
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

from specdojo.errors import GitError
from specdojo.git.command import Git, literal
from specdojo.git.paths import colliding, folders_of, status_of
from specdojo.git.worktree import Worktree
from specdojo.system.layout import linked_git_dir
from specdojo.text.phrases import listing

_PATHS_PER_CALL = 200
_OPERATIONS = {
    "MERGE_HEAD": "a merge is under way",
    "CHERRY_PICK_HEAD": "a cherry-pick is under way",
    "REVERT_HEAD": "a revert is under way",
    "rebase-apply": "`git am` is under way",
}


class BaseBusyError(GitError):
    """The base branch can't take the work now."""


def land(worktree: Worktree, commit: str) -> bool:
    """Fast-forwards the base to `commit`. False if the base has moved, so that this is no longer possible."""
    git = worktree.repository
    checkout = _checkout(worktree)
    if reason := _operation(worktree, checkout):
        raise BaseBusyError(reason)
    if checkout:
        # Git refuses to overwrite a person's edit, but would bring back a file that they have deleted.
        if git.at(checkout).paths("ls-files", "--deleted") and (reason := obstacle(worktree)):
            raise BaseBusyError(reason)
        careful = "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-stat"
        result = git.at(checkout).attempt("merge", "--quiet", *careful, commit)
    else:
        if not ((old := git.tip(worktree.base)) and git.contains(commit, old)):
            return False
        result = git.attempt("update-ref", "-m", f"merge {worktree.branch}", worktree.base_ref, commit, old)
    if result.ok:
        return git.contains(worktree.base_ref, commit)  # the person may just have switched branches
    if not git.contains(commit, worktree.base_ref):
        return False
    raise BaseBusyError(obstacle(worktree) or f"{worktree.base} could not be moved: {result.said}")


def obstacle(worktree: Worktree) -> str | None:
    """What would keep the branch from landing now, found without changing anything."""
    checkout = _checkout(worktree)
    if (reason := _operation(worktree, checkout)) or checkout is None:
        return reason
    if (lock := _git_dir(worktree, checkout) / "index.lock").exists():
        return f"git is busy in {checkout}; if none is running there, delete {lock}"
    if not worktree.repository.tip(worktree.branch):
        return None
    git = worktree.repository.at(checkout)
    theirs = {change.path for change in git.status()[1]}
    ours = worktree.committed()
    present = {path for path in ours if status_of(checkout, path)}
    folders = {folder for path in ours for folder in folders_of(path)}
    in_the_way = present | {
        folder for folder in folders if not (checkout / folder).is_dir(follow_symlinks=False)
    }
    for some in batched(in_the_way, _PATHS_PER_CALL, strict=False):
        theirs.update(git.paths("ls-files", "--others", "--", *literal(some)))  # the ignored ones too
    theirs.update(_hidden_edits(git, present))
    if overlap := colliding(ours, theirs):
        return f"uncommitted changes in {checkout} overlap this work: {listing(overlap)}; commit, stash or move them"
    return None


def _hidden_edits(git: Git, among: set[str]) -> Iterator[str]:
    """Edits that `git status` omits, because the file is marked skip-worktree or assume-unchanged."""
    for entry in git.paths("ls-files", "-v", "--stage"):
        about, _, path = entry.partition("\t")
        tag, _, blob, _ = about.split()
        if tag != "H" and path in among and git.attempt("hash-object", "--", path).out.strip() != blob:
            yield path


def _checkout(worktree: Worktree) -> Path | None:
    layout = worktree.layout
    folder = worktree.repository.checkouts().get(worktree.base)
    if folder == layout.common:  # how git lists a submodule's own checkout
        return layout.root
    return folder if folder and folder.exists() else None


def _git_dir(worktree: Worktree, checkout: Path) -> Path:
    return linked_git_dir(checkout) or worktree.layout.common


def _operation(worktree: Worktree, checkout: Path | None) -> str | None:
    # During a rebase git shows the base as not checked out, and would later drop whatever landed on it.
    for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
        for head in worktree.layout.common.glob(pattern):
            if os.fsdecode(head.read_bytes()).strip() == worktree.base_ref:
                return f"{worktree.base} is being rebased; finish or abort the rebase"
    for name, what in _OPERATIONS.items():
        if checkout and (_git_dir(worktree, checkout) / name).exists():
            return f"{what} in {checkout}; finish or abort it"
    return None
