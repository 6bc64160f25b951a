"""A base with changes on it, one commit each."""

from contextlib import suppress
from typing import Self

from msgspec import Struct, json

from specdojo.git.replay import Commit
from specdojo.landing.published import saved_stack
from specdojo.system.layout import Layout, write_whole


class Entry(Struct, frozen=True, array_like=True):
    """`commit` is the task's `change` at its place. If that adds nothing there, it is the commit below."""

    task: str
    change: str
    commit: Commit


class Stack(Struct):
    base: Commit
    entries: list[Entry] = []

    @property
    def commits(self) -> list[Commit]:
        """The base, then the commit of each entry."""
        return [self.base, *(entry.commit for entry in self.entries)]

    @property
    def tip(self) -> Commit:
        return self.entries[-1].commit if self.entries else self.base

    def first(self, count: int) -> Stack:
        return Stack(self.base, self.entries[:count])

    def own_commits(self) -> dict[str, str | None]:
        """Each task's commit, or None if it has nothing to add."""
        pairs = zip(self.commits, self.entries, strict=False)
        return {entry.task: entry.commit.id if entry.commit != below else None for below, entry in pairs}

    def add(self, task: str, change: str, commit: Commit) -> None:
        self.entries.append(Entry(task, change, commit))

    @classmethod
    def saved(cls, layout: Layout) -> Self | None:
        with suppress(OSError, ValueError):
            return json.decode(saved_stack(layout).read_bytes(), type=cls)
        return None

    def save(self, layout: Layout) -> None:
        write_whole(saved_stack(layout), json.encode(self))
