"""Doing one thing in each of the user's repositories."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from msgspec import Struct

from specdojo.core.values import State
from specdojo.errors import SpecdojoError
from specdojo.project import Project
from specdojo.store.projection import Projection
from specdojo.system import clock, repositories
from specdojo.system.layout import Layout, find_layout

NONE_KNOWN = "No repository has tasks yet."
_KEPT_FINISHED = timedelta(days=30)
_GONE = "It has been moved or deleted. It is listed again once it is used, and otherwise dropped after a day."


class Visit[T](Struct, frozen=True):
    """What came of it in the repository at `path`: a `result`, or the `problem` for which it was skipped."""

    path: str
    result: T | None = None
    problem: str | None = None

    @property
    def why_skipped(self) -> str:
        return f"Skipped {self.path}: {self.problem}"


def in_each[T](act: Callable[[Project], T], warn: Callable[[str], None]) -> Iterator[Visit[T]]:
    def warn_of(layout: Layout, message: str) -> None:
        warn(f"{layout.root}: {message}")

    for layout in _all():
        path = os.fsencode(layout.root).decode(errors="replace")
        if not repositories.is_there(layout):
            yield Visit(path, problem=_GONE)
            continue
        try:
            with Project(layout.root, warn=partial(warn_of, layout)) as project:
                if _is_dormant(project):
                    repositories.forget(layout)
                    continue
                visit = Visit(path, act(project))
        except (SpecdojoError, OSError) as error:
            visit = Visit(path, problem=str(error))
        yield visit


def _is_dormant(project: Project) -> bool:
    """Whether it has been finished for so long that it only clutters the list. A new task brings it back."""

    def is_finished(board: Projection) -> bool:
        return not (board.project.pause or any(board.count(state) for state in State if not state.closed))

    last = project.history(last=1)
    return (
        bool(last) and clock.now() - last[0].at > _KEPT_FINISHED and project.workspace.store.read(is_finished)
    )


def _all() -> list[Layout]:
    """The project around the working directory counts even if the state folder can't list it."""
    layouts = repositories.registered()
    with suppress(SpecdojoError, OSError):
        here = find_layout(Path())
        if (here.state / "events.jsonl").exists() and all(here.common != other.common for other in layouts):
            layouts.append(here)
    return layouts
