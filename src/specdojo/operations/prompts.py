"""Notices when a prompt names a file of the person's that its agent won't have."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

from specdojo.text.phrases import listing
from specdojo.workspace import Workspace

_WORD = re.compile(r"[^\s\0\"'`<>()\[\]{},;|*]+")
# Japanese and Chinese put no space between a name and the next word.
_UNSPACED = (
    re.compile(r"(?<=[^\x00-\x7f])[A-Za-z0-9_./~-]+|(?<![!-~])[A-Za-z0-9_./~-]+(?=[^\x00-\x7f])"),
    re.compile(r"(?<![\w./-])[\w./-]+?\.[A-Za-z0-9]+(?=[^\x00-\x7f])"),
)
_QUOTED = re.compile(r"[`\"']([^`\"'\n\0]{1,200} [^`\"'\n\0]{1,200})[`\"']")
_AROUND = re.compile(
    r"^@|(:\d+)+$|#.*|[.:!?]+$"
)  # a mention, a line number, an anchor, the end of a sentence
_MOST_NAMES = 20_000
_PATHS_PER_CALL = 500


def warnings_for(workspace: Workspace, prompts: Iterable[str]) -> Iterator[str]:
    root = workspace.layout.root
    words = {word for prompt in set(prompts) for word in _words_in(prompt)}
    names = sorted({_AROUND.sub("", word) for word in words if "." in word or "/" in word})[:_MOST_NAMES]
    inside = {name: path for name in names if (path := _in_checkout(name, root))}
    if absolute := [name for name in inside if name.startswith(("/", "~"))]:
        yield (
            f"The prompt names {listing(absolute, 3)}, in your own checkout. An agent works in a copy, "
            "so give the path from the repository's top, or it may edit your files."
        )
    if inside and (lacking := _lacking(workspace, set(inside.values()))):
        yield (
            f"The agent won't have {listing(lacking, 5)} as you do: it starts from what is committed on the base "
            "branch. Commit that first, or if git ignores it, name it in .worktreeinclude."
        )


def _words_in(prompt: str) -> list[str]:
    unspaced = [] if prompt.isascii() else [name for found in _UNSPACED for name in found.findall(prompt)]
    return [*_WORD.findall(prompt), *_QUOTED.findall(prompt), *unspaced]


def _in_checkout(name: str, root: Path) -> str | None:
    path = os.path.normpath(root / os.path.expanduser(name))  # noqa: PTH111 (Path's raises on an unknown user)
    if not (os.path.exists(path) and Path(path).is_relative_to(root)):  # noqa: PTH110 (it may be too long)
        return None
    relative = Path(path).relative_to(root)
    return str(relative) if relative.parts and relative.parts[0] != ".git" else None


def _lacking(workspace: Workspace, paths: set[str]) -> list[str]:
    from specdojo.checkout.folder import included_files
    from specdojo.git.command import literal
    from specdojo.git.paths import folders_of

    git, root = workspace.git(), workspace.layout.root
    base = f"refs/heads/{name}" if (name := workspace.config.base) and git.tip(name) else "HEAD"
    same: set[str] = set()
    for some in batched(paths, _PATHS_PER_CALL, strict=False):
        files = [path for path in some if not (root / path).is_dir()]
        found = git.attempt("ls-tree", "-z", "-t", "--name-only", base, "--", *literal(some)).out
        edited = git.attempt("diff", "-z", "--name-only", base, "--", *literal(files)).out if files else ""
        same |= set(found.split("\0")) - set(edited.split("\0"))
    if paths <= same:
        return []
    brought = {part for path in included_files(workspace.layout, git) for part in (path, *folders_of(path))}
    return sorted(paths - same - brought)
