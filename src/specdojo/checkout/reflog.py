"""What a worktree's own repository has recorded of the git commands that were run there."""

import os
import re
from pathlib import Path

_MAKES_A_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)\b(?!: fast-forward)"
    r"|[^:]*(\((pick|squash|fixup|reword|edit|continue)\):|: Merge made by)"
)


def made_here(git_folder: Path) -> set[str]:
    """These commits are the task's own, even once they have been pushed or fetched."""
    return {commit for commit, why in _entries(git_folder / "logs/HEAD") if _MAKES_A_COMMIT.match(why)}


def only_committed(git_folder: Path) -> bool:
    """Whether HEAD never went to a commit that was there before."""
    entries = _entries(git_folder / "logs/HEAD")
    return bool(entries) and all(why.startswith("commit") for _, why in entries)


def fetched(git_folder: Path) -> dict[str, set[str]]:
    """For each branch of a remote, the commits that it was fetched at. The person may have none of them."""
    found: dict[str, set[str]] = {}
    remotes = git_folder / "logs/refs/remotes"
    for file in remotes.glob("*/**/*"):
        branch = "/".join(file.relative_to(remotes).parts[1:])
        found.setdefault(branch, set()).update(commit for commit, _ in _entries(file))
    # A pull from a URL or a path moves no ref.
    for commit, branch in re.findall(r"(?m)^(\w+)\t.*\tbranch '(.*?)' of ", _read(git_folder / "FETCH_HEAD")):
        found.setdefault(branch, set()).add(commit)
    return found


def _entries(log: Path) -> list[tuple[str, str]]:
    return re.findall(r"(?m)^\w+ (?!0+ )(\w+) [^\t\n]*\t?(.*)", _read(log))


def _read(file: Path) -> str:
    return os.fsdecode(file.read_bytes()) if file.is_file() else ""
