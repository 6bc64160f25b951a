"""What of a person's would be in the way of moving a branch. Nothing here changes anything."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path

from specdojo.git.command import Git, literal
from specdojo.git.paths import colliding, folders_of, status_of
from specdojo.text.phrases import listing

_PATHS_PER_CALL = 500
_OPERATIONS = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "rebase-apply": "`git am`",
}
# These move HEAD some time after they have let go of the index's lock.
_WRITERS = {"am", "bisect", "checkout", "cherry-pick", "commit", "merge", "pull", "rebase", "reset", "revert"}
_WRITERS |= {"stash", "switch"}
_OPTIONS_WITH_A_VALUE = {"-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env"}


def rebase_of(common: Path, branch: str) -> str | None:
    """Git then shows the branch as not checked out, and would later drop whatever landed on it."""
    for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
        for head in common.glob(pattern):
            with suppress(FileNotFoundError):
                if os.fsdecode(head.read_bytes()).strip() == f"refs/heads/{branch}":
                    return f"{branch} is being rebased; finish or abort the rebase"
    return None


def operation_in(checkout: Path, git_dir: Path) -> str | None:
    under_way = (what for name, what in _OPERATIONS.items() if (git_dir / name).exists())
    return next((f"{what} is under way in {checkout}; finish or abort it" for what in under_way), None)


def writer_in(checkout: Path) -> str | None:
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, SystemError):
            if process.name() != "git" or (verb := _subcommand(process.cmdline())) not in _WRITERS:
                continue
            # Git changes to the top of its checkout. One that waits for us, as for its hook, is not racing us.
            if Path(process.cwd()) == checkout and process not in psutil.Process().parents():
                return f"`git {verb}` is at work in {checkout}; let it finish"
    return None


def _subcommand(argv: list[str]) -> str | None:
    words = iter(argv[1:])
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None


def overlap_in(git: Git, paths: Collection[str]) -> str | None:
    if overlap := listing(overlapping(git, paths)):
        return f"uncommitted changes in {git.folder} overlap this work: {overlap}; commit, stash or move them"
    return None


def overlapping(git: Git, paths: Collection[str]) -> list[str]:
    """Git itself would overwrite an ignored file, and bring back one that the person has deleted."""
    checkout = git.folder
    present = {path for path in paths if status_of(checkout, path)}
    folders = {folder for path in paths for folder in folders_of(path)}
    not_folders = {
        f for f in folders if status_of(checkout, f) and not (checkout / f).is_dir(follow_symlinks=False)
    }
    theirs = set(git.uncommitted())
    for some in batched(present | not_folders, _PATHS_PER_CALL, strict=False):
        theirs.update(_unlisted(git, literal(some)))
    return colliding(paths, {path.removesuffix("/") for path in theirs})


def _unlisted(git: Git, pathspecs: list[str]) -> Iterator[str]:
    """What `git status` omits: ignored files, and edits to those marked skip-worktree or assume-unchanged."""
    for entry in git.paths("ls-files", "-v", "--stage", "--others", "--", *pathspecs):
        if entry.startswith("? "):
            yield entry[2:]
            continue
        about, _, path = entry.partition("\t")
        tag, _, blob, _ = about.split()
        hidden = tag != "H" and status_of(git.folder, path)
        if hidden and git.attempt("hash-object", "--", path).out.strip() != blob:
            yield path
