"""What an overview is made of. The terminal and the report each lay it out, and make its text safe."""

from datetime import datetime, timedelta
from shlex import join
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from specdojo.core.state import Task
from specdojo.core.values import State
from specdojo.text.phrases import span, spending


class Remedy(Struct, frozen=True):
    """A shell command, and in a word or two what it is for."""

    purpose: str
    command: str


def remedy(purpose: str, *arguments: str) -> Remedy:
    return Remedy(purpose, join(["specdojo", *arguments]))


class Item(Struct, frozen=True, kw_only=True):
    """A task, an agent or a step.

    Attributes:
        label: a task's state, or "held" for an agent or a step of the project.
        aside: a few words for the margin.
        story: what is going on.
        quotes: the words of an agent or another program.
        progress: the latest line from what is running.
        outlook: what follows from it.
    """

    label: str
    name: str
    title: str = ""
    aside: str = ""
    story: str = ""
    quotes: tuple[str, ...] = ()
    progress: str = ""
    outlook: str = ""
    remedies: tuple[Remedy, ...] = ()


def between(earlier: datetime, later: datetime) -> str:
    """The time between two moments, without the seconds once there are minutes."""
    length, minute = later - earlier, timedelta(minutes=1)
    return span(length if length < minute else length - length % minute)


def ended(task: Task, now: datetime) -> str:
    """Who finished it, what that cost, and when."""
    cost = spending(task.cost.tokens if task.cost.cost_usd is None else None, task.cost.cost_usd)
    return ", ".join(filter(None, [task.actor, cost, f"{between(task.since, now)} ago"]))


def item_for(task: Task, aside: str = "") -> Item:
    return Item(label=task.state.value, name=task.id, title=task.spec.headline, aside=aside)


class Section(Struct, frozen=True):
    """The first `items` of `total`. Asking for `states` shows the others too."""

    heading: str
    items: list[Item]
    total: int
    states: tuple[State, ...]
    note: str = ""

    @property
    def left_out(self) -> int:
        return self.total - len(self.items)

    @property
    def command_for_all(self) -> str:
        return " ".join(["specdojo exec status", *(f"--state {state}" for state in self.states)])

    def first(self, most: int) -> Self:
        return replace(self, items=self.items[:most])


class Overview(Struct, frozen=True, kw_only=True):
    """A project at one moment. `needs_you` comes before the `others`, and any section may be empty.

    `night` tells what the latest stretch of runs cost, if that is known.
    """

    project: str
    now: datetime
    counts: dict[State, int]
    night: str
    warnings: list[str]
    needs_you: Section
    others: list[Section]

    @property
    def sections(self) -> list[Section]:
        return [section for section in (self.needs_you, *self.others) if section.total]
