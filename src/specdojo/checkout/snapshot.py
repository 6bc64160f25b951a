"""The work in a task's worktree, as a tree. Only that work is written to the object store."""

import shutil
from collections.abc import Collection
from itertools import batched
from pathlib import Path

from msgspec import Struct

from specdojo.checkout.baseline import Baseline
from specdojo.checkout.folder import Folder
from specdojo.checkout.junk import junk_among
from specdojo.git.command import literal, nul_separated
from specdojo.git.paths import folders_of, status_of
from specdojo.system.files import has_files


class Snapshot(Struct, frozen=True):
    """`tree` is the starting commit's, with the work.

    Attributes:
        index: an index of that tree, until the next snapshot.
        touched: the paths that may be work. Some may only have been written again as they were.
        left_out: what is plainly not work.
        nested: submodules and other repositories that were worked in, which a commit can't hold.
    """

    tree: str
    index: Path
    touched: list[str]
    left_out: list[str]
    nested: list[str]


def differing(folder: Folder) -> tuple[list[str], list[str]]:
    """The tracked paths that may have changed, and the new ones that are not ignored."""
    changed = folder.git.paths("diff-files", "--name-only", "--ignore-submodules=none")
    # Git doesn't look into the folder of a submodule that is not checked out.
    changed += [
        path
        for path in folder.submodules()
        if not (folder.path / path / ".git").exists() and has_files(folder.path / path)
    ]
    absent = _merely_absent(folder, changed)
    new = folder.git.paths("ls-files", "--others", "--exclude-standard")
    return [x for x in dict.fromkeys(changed) if x not in absent], [path.removesuffix("/") for path in new]


def _merely_absent(folder: Folder, changed: list[str]) -> set[str]:
    """What is missing but was not deleted: outside a sparse checkout, or the empty folder of a submodule."""
    if not (missing := {path for path in changed if not status_of(folder.path, path)}):
        return set()
    absent = set() if ".gitmodules" in changed else set(folder.submodules())
    if (folder.repository.folder / "info/sparse-checkout").exists():
        entries = folder.repository.git.attempt("ls-files", "-z", "-t").out.split("\0")
        absent |= {entry[2:] for entry in entries if entry.startswith("S ")}
    return missing & absent


def staged(folder: Folder, start: str) -> list[str]:
    """The new files that were added to the worktree's own index, as an ignored one may be on purpose."""
    return _index_changes(folder, start)[0]


def _index_changes(folder: Folder, start: str) -> tuple[list[str], list[str]]:
    """Of the files that are there, those added to the worktree's own index, and those removed from it."""
    index = folder.repository.folder / "index"
    if not index.exists() or index.stat().st_mtime_ns == folder.index.stat().st_mtime_ns:
        return [], []
    options = "-z", "--cached", "--name-status", "--no-renames", "--diff-filter=AD"
    fields = folder.with_index(index).attempt("diff-index", *options, start, "--").out.split("\0")[:-1]
    present = [(how, path) for how, path in batched(fields, 2, strict=False) if status_of(folder.path, path)]
    return [path for how, path in present if how == "A"], [path for how, path in present if how == "D"]


def _no_longer_tracked(folder: Folder, added: list[str], removed: list[str]) -> set[str]:
    """As after `git rm --cached` of what is now ignored, or a rename that only the case of a letter shows."""
    if not (removed := [path for path in removed if _is_file(folder.path, path)]):
        return set()
    ignored = folder.git.paths("ls-files", "--cached", "--ignored", "--exclude-standard")
    renamed = {path.casefold() for path in added}
    return set(ignored).intersection(removed) | {path for path in removed if path.casefold() in renamed}


def take_snapshot(folder: Folder, baseline: Baseline, included: Collection[str] = ()) -> Snapshot:
    """`included` has the files and folders that a person has let in."""
    changed, new = differing(folder)
    wanted = folder.git.paths("ls-files", "--others", "--", *literal(included)) if included else []
    added, removed = _index_changes(folder, baseline.start)
    dropped = _no_longer_tracked(folder, added, removed)
    new = list(dict.fromkeys([*new, *added, *(path.removesuffix("/") for path in wanted)]))
    let_in = {path.removesuffix("/") for path in included}
    changed, new = (
        [path for path in paths if path in let_in or not baseline.is_as_made(folder, path)]
        for paths in (changed, new)
    )

    junk = baseline.was_ignored(new) | junk_among(folder, new, changed)
    junk = {path: name for path, name in junk.items() if let_in.isdisjoint([path, *folders_of(path)])}

    touched = [path for path in (*changed, *new) if path not in junk]
    submodules = folder.submodules()
    nested = [path for path in touched if _is_repository(folder.path, path, path in submodules)]
    touched = [path for path in dict.fromkeys([*touched, *dropped]) if path not in nested]

    index = folder.admin / "snapshot"
    shutil.copy2(folder.index, index)  # its time tells git which entries it can trust
    git = folder.with_index(index)
    # Removals go first and by name alone, since a folder or a link may have taken a file's place.
    gone = {path for path in touched if path in dropped or not _is_file(folder.path, path)}
    if gone:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(gone))
    if present := [path for path in touched if path not in gone]:
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(present))
    return Snapshot(git("write-tree"), index, touched, sorted(set(junk.values())), nested)


def _is_file(top: Path, path: str) -> bool:
    return status_of(top, path) is not None and not (top / path).is_dir(follow_symlinks=False)


def _is_repository(top: Path, path: str, is_submodule: bool) -> bool:
    return (top / path).is_dir(follow_symlinks=False) and (is_submodule or (top / path / ".git").exists())
