"""Takes over a linked worktree, as specdojo 0.1.0 and the TypeScript tool made them. It stays linked."""

import json
import os
from pathlib import Path
from typing import Any

from specdojo.checkout.baseline import Baseline
from specdojo.checkout.folder import Folder
from specdojo.checkout.snapshot import differing, staged, take_snapshot
from specdojo.errors import GitError
from specdojo.git.paths import changed_ns, colliding, status_of
from specdojo.system.layout import linked_git_dir


def reconnect(folder: Folder) -> bool:
    """Mends the links after the repository or the worktree was moved. Returns whether it is this repository's."""
    admin, common = linked_git_dir(folder.path), folder.layout.common
    if admin is None or (admin.exists() and admin.parent.parent != common):
        return False
    folder.theirs.attempt("worktree", "repair", folder.path)
    admin = linked_git_dir(folder.path)
    return admin is not None and admin.parent.parent == common and (admin / "index").exists()


def forget(folder: Folder, branch: str, saved: str) -> None:
    """Drops git's record of a linked worktree that is gone, and its branch if that is just the `saved` commit."""
    git = folder.theirs
    git.attempt("worktree", "remove", folder.path)
    if git.tip(branch) == saved:
        git.attempt("branch", "--delete", "--force", branch)


def adopt(folder: Folder, base: str) -> Baseline:
    admin, git = folder.repository.folder, folder.repository.git
    heads = ["HEAD", *(["MERGE_HEAD"] if (admin / "MERGE_HEAD").exists() else [])]
    if (start := git.merge_base(f"refs/heads/{base}", *heads)) is None:
        raise GitError(f"{folder.path} has no history in common with {base}.")
    # The base's reflog knows commits that the person has removed since, and that must not come back as work.
    fork = git.merge_base("--fork-point", f"refs/heads/{base}", heads[-1])
    start = fork if fork and git.contains(fork, start) else start
    folder.admin.mkdir(parents=True, exist_ok=True)
    folder.clear_locks()
    folder.git("read-tree", start)
    folder.git.attempt("update-index", "-q", "--refresh")
    baseline = Baseline(
        start=start,
        branch=git.current_branch(),
        checked_out=True,
        set_up=(admin / "specdojo-set-up").exists(),
    )
    baseline.remember(folder, _byproducts(folder, admin))
    ignored = [*folder.ignored(), *_once_ignored(folder, start, admin / "specdojo-set-up")]
    added = staged(folder, start)
    baseline.ignored = [path for path in ignored if not colliding([path.removesuffix("/")], added)]
    baseline.conflicts = git.paths("diff-files", "--name-only", "--diff-filter=U")
    if "MERGE_HEAD" in heads:
        merged_ns = (admin / "MERGE_HEAD").stat().st_mtime_ns
        untouched = [path for path in baseline.conflicts if changed_ns(folder.path, path) <= merged_ns]
        baseline.expect_resolution(folder, untouched)
    return baseline


def if_only_set_up(folder: Folder, base: str) -> Baseline | None:
    """Its baseline, if 0.1.0 ran `setup` there, and nobody has worked there."""
    if not (folder.repository.folder / "specdojo-byproducts").exists():
        return None
    found = take_snapshot(folder, baseline := adopt(folder, base))
    return None if found.touched or found.left_out or found.nested else baseline


def _byproducts(folder: Folder, admin: Path) -> list[str]:
    """What `setup` and `verify` had left there, by the records of 0.1.0."""

    def signature(path: str) -> str:
        status = status_of(folder.path, path)
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if status else "deleted"

    recorded = dict(_read(admin / "specdojo-byproducts"))
    paths = [path for path, (_, left) in recorded.items() if left in (None, signature(path))]
    if running := _read(admin / "specdojo-work"):  # a command's name, then the work from before it
        changed, new = differing(folder)
        paths += {*changed, *new}.intersection(folder.repository.git.uncommitted()) - set(running[1:])
    return paths


def _once_ignored(folder: Folder, start: str, set_up: Path) -> list[str]:
    """What `setup` made that was ignored then. There is no record of it, and `.gitignore` may have been edited."""
    if not set_up.exists():
        return []
    (patterns := folder.admin / "ignored").write_bytes(
        os.fsencode(folder.git.attempt("cat-file", "blob", f"{start}:.gitignore").out)
    )
    paths = folder.git.paths("ls-files", "--others", "--ignored", f"--exclude-from={patterns}")
    ended_ns = set_up.stat().st_mtime_ns
    return [
        x for x in set(paths).intersection(differing(folder)[1]) if changed_ns(folder.path, x) <= ended_ns
    ]


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes() or b"[]") if file.exists() else []
