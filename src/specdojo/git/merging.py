"""Commits an agent's work, and brings the base branch into it."""

import re
from collections.abc import Iterable
from pathlib import Path

from specdojo.core.names import BRANCH_FOLDER
from specdojo.errors import GitError
from specdojo.git.command import StatusEntry, literal
from specdojo.git.paths import colliding
from specdojo.git.worktree import Worktree
from specdojo.text.phrases import listing

_MARKER = "^(<<<<<<<|>>>>>>>) "
_UNDER_WAY = "specdojo-merging"


class FaultyWorkError(GitError):
    """The work can't land as it is, and an agent may be able to put that right."""


def commit(worktree: Worktree, message: str) -> None:
    """Commits all the work, and so concludes a merge whose conflicts were resolved."""
    git = worktree.git
    branch, changes = git.status()
    if branch != worktree.branch:
        _return_to_branch(worktree)
    work = worktree.byproducts.without(changes)
    # A pointer that is only staged may have come with the merge. One of the agent's is caught once committed.
    if nested := _repositories_among(worktree, (change.path for change in work if change.code[1] != " ")):
        raise GitError(
            f"there are changes in a submodule or nested repository, which can't land: {listing(nested)}"
        )
    merging = worktree.admin("MERGE_HEAD")
    if merging.exists() and (unresolved := _unresolved(worktree, work, merging)):
        raise FaultyWorkError(_conflict(worktree, unresolved))

    if work:
        git("add", "--all")
        if byproducts := {change.path for change in changes} - {change.path for change in work}:
            git.unstage(byproducts)
    suspects = git.paths(
        "diff", "--cached", "--name-only", "--no-textconv", f"-G{_MARKER}", worktree.base_ref, "--"
    )
    if marked := [path for path in suspects if _has_marker(worktree.path / path)]:
        raise FaultyWorkError(f"conflict markers are left in {listing(marked)}")
    if work or merging.exists():
        result = git.attempt(
            "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-", stdin=message
        )
        if not result.ok:
            raise FaultyWorkError(f"git commit failed, as when a hook refuses it:\n{result.said}")


def _return_to_branch(worktree: Worktree) -> None:
    """An agent may have made a branch of its own, or detached HEAD."""
    git = worktree.git
    if git.tip(worktree.branch) and not git.contains("HEAD", f"refs/heads/{worktree.branch}"):
        raise GitError(
            f"the worktree has left the branch {worktree.branch}. Check that out again, with the work."
        )
    left = git.current_branch()
    git("checkout", "--quiet", "-B", worktree.branch)
    if left and left.startswith(f"{BRANCH_FOLDER}/") and left not in (worktree.branch, worktree.base):
        git.attempt("branch", "--delete", left)  # an imported task's old name for the same commits


def _unresolved(worktree: Worktree, changes: list[StatusEntry], merge_head: Path) -> list[str]:
    """Conflicted files that nobody has touched. A binary or deleted one has no markers to give it away."""
    began = merge_head.stat().st_mtime_ns
    conflicted = [(change.path, worktree.path / change.path) for change in changes if change.unmerged]
    return [name for name, file in conflicted if file.is_file() and file.lstat().st_mtime_ns <= began]


def _has_marker(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as lines:
        return any(map(re.compile(_MARKER.encode()).match, lines))


def _conflict(worktree: Worktree, paths: list[str]) -> str:
    return f"merging {worktree.base} gave a conflict in {listing(paths)}"


def merge_base(worktree: Worktree) -> str:
    """Merges the base in, and returns the resulting commit. A conflict is left in the files to be resolved."""
    git, byproducts = worktree.git, worktree.byproducts
    left = byproducts.paths()
    incoming = _incoming(worktree) if left or worktree.has_submodules else set()
    if left:
        # A `verify` that was cut short must not help the next to pass. What `setup` left goes if it is in the way.
        byproducts.clear(byproducts.paths("verify").union(colliding(left, incoming)))
    outdated = _repositories_among(worktree, incoming) if worktree.has_submodules else []
    message = f"Merge {worktree.base} into {worktree.branch}"
    (under_way := worktree.admin(_UNDER_WAY)).touch()
    result = git.attempt(
        "merge", "--quiet", "--ff", "--no-autostash", "--no-edit", "-m", message, worktree.base_ref
    )
    under_way.unlink()
    _follow_pointers(worktree, outdated)
    if result.ok:
        return git("rev-parse", "HEAD")
    if conflicted := [change.path for change in git.status()[1] if change.unmerged]:
        raise FaultyWorkError(_conflict(worktree, conflicted))
    raise GitError(f"merging {worktree.base} failed: {result.said}")


def _follow_pointers(worktree: Worktree, submodules: list[str]) -> None:
    """A merge moves only a submodule's pointer, and `verify` must see the files that it points to."""
    if submodules:
        kept = worktree.git.paths("ls-files", "--", *literal(submodules))
        if moved := [path for path in submodules if path in kept]:
            worktree.git("submodule", "update", "--checkout", "--recursive", "--", *literal(moved))


def _repositories_among(worktree: Worktree, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if (worktree.path / path / ".git").exists()]


def _incoming(worktree: Worktree) -> set[str]:
    return set(worktree.git.paths("diff", "--name-only", "--no-renames", f"HEAD...{worktree.base_ref}", "--"))


def undo_cut_merge(worktree: Worktree) -> None:
    """A merge that was killed leaves the base's files half written, and they would pass for the agent's work."""
    if not (under_way := worktree.admin(_UNDER_WAY)).exists():
        return
    if worktree.admin("MERGE_HEAD").exists():  # git got as far as a conflict, which someone may have resolved
        under_way.unlink()
        return
    git = worktree.git
    git("reset", "--quiet")
    incoming = _incoming(worktree)
    touched = [change for change in git.status()[1] if change.path in incoming]
    for change in touched:
        if change.untracked:
            (worktree.path / change.path).unlink()
    if tracked := [change.path for change in touched if not change.untracked]:
        git("checkout-index", "--force", "-z", "--stdin", stdin="\0".join(tracked))
    under_way.unlink()
