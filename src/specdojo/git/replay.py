"""Replays one commit onto another, with no checkout. The same replay always gives the same commit."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from specdojo.errors import GitError
from specdojo.git.command import Git, literal
from specdojo.git.paths import folders_of
from specdojo.system.layout import Layout

_COMMITTER_TIME = re.compile(rb"^(committer .*> )(\d+)", re.MULTILINE)


class Commit(Struct, frozen=True, array_like=True):
    id: str
    tree: str
    time: int


class Source(Struct, frozen=True):
    """A commit as git stores it. `rest` is all that follows its tree and parents: names, dates and message."""

    commit: Commit
    parent: str | None
    rest: bytes


class Merge(Struct, frozen=True):
    """The files in `conflicts` are in `tree` with markers, or as one side had them."""

    tree: str
    conflicts: list[str]


class Replayer:
    """Remembers what it has read and made, so keep one for no longer than one piece of work."""

    def __init__(self, git: Git, layout: Layout) -> None:
        self._common = layout.common
        # Git takes merge attributes from its folder, where a person's untracked file could hide a conflict.
        (empty := layout.state / "empty").mkdir(exist_ok=True)
        self._git = git.over(layout.common, empty, empty / "index")
        self._sources: dict[str, Source] = {}
        self._replayed: dict[tuple[str, str], Commit] = {}

    def read(self, names: Iterable[str]) -> list[Source | None]:
        """In one call to git. A name may be a ref, and is looked up anew."""
        names = list(names)
        unknown = [name for name in dict.fromkeys(names) if name not in self._sources]
        output = self._git.attempt("cat-file", "--batch", stdin="\n".join(unknown)) if unknown else None
        if output and not output.ok:
            raise GitError(f"git can't read the repository: {output.err}")
        data, position, found = os.fsencode(output.out if output else ""), 0, {}
        for name in unknown:
            end = data.index(b"\n", position)
            header, position = data[position:end].split(), end + 1
            if header[-1].isdigit():
                body, position = data[position : position + int(header[2])], position + int(header[2]) + 1
                found[name] = self._parse(header[0].decode(), body)
        return [found.get(name) or self._sources.get(name) for name in names]

    def _parse(self, name: str, body: bytes) -> Source:
        links, _, rest = body.partition(b"\nauthor ")
        tree, *parents = (line.split()[1].decode() for line in links.splitlines())
        time = _COMMITTER_TIME.search(rest)
        commit = Commit(name, tree, int(time[2]) if time else 0)
        self._sources[name] = Source(commit, parents[0] if parents else None, b"author " + rest)
        return self._sources[name]

    def source(self, name: str) -> Source:
        if (source := self.read([name])[0]) is None:
            raise GitError(f"The commit {name} is gone from the repository.")
        return source

    def read_with_parents(self, commits: Iterable[str]) -> None:
        wanted = [commit for commit in commits if commit not in self._sources]
        self.read([*wanted, *(f"{commit}^" for commit in wanted)])

    def replay(self, change: str, onto: Commit) -> Commit | Merge:
        """The change as a child of `onto`, or `onto` itself if it has the change; else the conflict."""
        if known := self._replayed.get((change, onto.id)):
            return known
        self.read_with_parents([change])
        source = self.source(change)
        if source.parent == onto.id:
            return onto if source.commit.tree == onto.tree else source.commit
        merge = self.merge(onto, source.parent or change, source.commit)
        if merge.conflicts:
            return merge
        commit = onto if merge.tree == onto.tree else self.copy(source, merge.tree, onto)
        self._replayed[change, onto.id] = commit
        return commit

    def copy(self, source: Source, tree: str, parent: Commit) -> Commit:
        """With the source's message and dates, but never older than its parent."""
        time = max(source.commit.time, parent.time)
        return self._write(
            tree, parent.id, time, _COMMITTER_TIME.sub(rb"\g<1>%d" % time, source.rest, count=1)
        )

    def stand_in(self, tree: str, parent: Commit) -> Commit:
        """A commit that is only there to give a tree a parent."""
        who = b"specdojo <specdojo@localhost> %d +0000" % parent.time
        return self._write(tree, parent.id, parent.time, b"author %b\ncommitter %b\n\nWork\n" % (who, who))

    def _write(self, tree: str, parent: str, time: int, rest: bytes) -> Commit:
        body = f"tree {tree}\nparent {parent}\n".encode() + rest
        return self._parse(self._git("hash-object", "-w", "-t", "commit", "--stdin", stdin=body), body).commit

    def merge(self, ours: Commit, since: str, theirs: Commit) -> Merge:
        """`ours`, with what `theirs` has changed since that ancestor of its own. No other history counts."""
        ancestor = self.source(since).commit
        if ancestor.tree == ours.tree:
            return Merge(theirs.tree, [])
        sides = self.stand_in(ours.tree, ancestor).id, theirs.id
        merge = _merge_tree(self._git, *sides)
        if not (attributes := self._attributes(ours, merge.conflicts)):
            return merge
        with tempfile.TemporaryDirectory() as scratch:
            for path, content in attributes.items():
                Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, path).write_bytes(content)
            return _merge_tree(self._git.over(self._common, Path(scratch), Path(scratch, ".index")), *sides)

    def _attributes(self, commit: Commit, paths: list[str]) -> dict[str, bytes]:
        """The committed attribute files that may say how to merge these paths, as for a changelog."""
        if not paths:
            return {}
        nested = {f"{folder}/.gitattributes" for path in paths for folder in folders_of(path)}
        files = self._git.paths(
            "ls-tree", "--name-only", commit.id, "--", *literal([".gitattributes", *nested])
        )
        return {file: os.fsencode(self._git("cat-file", "blob", f"{commit.id}:{file}")) for file in files}


def _merge_tree(git: Git, ours: str, theirs: str) -> Merge:
    # With directory renames, a new file in a renamed folder would be a conflict.
    options = "--write-tree", "-z", "--name-only", "--no-messages"
    result = git.attempt("-c", "merge.directoryRenames=false", "merge-tree", *options, ours, theirs)
    tree, *conflicts = result.out.split("\0")
    conflicts = list(filter(None, conflicts))
    if not (tree and (result.ok or conflicts)):  # a bad argument exits 1 too
        raise GitError(f"git merge-tree failed: {result.err}")
    return Merge(tree, conflicts)
