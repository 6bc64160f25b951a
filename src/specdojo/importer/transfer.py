"""Carries out an import: all or nothing, and only once."""

import os
import shutil
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

from msgspec import Struct

from specdojo.core import events as e
from specdojo.core.config import Config
from specdojo.core.decide import tasks
from specdojo.core.decide.endings import hold
from specdojo.core.pool import AgentPool
from specdojo.core.state import TaskQueries
from specdojo.core.values import State
from specdojo.errors import InputError, LogError, RefusedError, SpecdojoError
from specdojo.importer.configuration import draft_config
from specdojo.importer.conversion import Conversion, convert
from specdojo.importer.source import Source, find_source
from specdojo.importer.worktrees import change_refs, missing_refs
from specdojo.project import Project
from specdojo.store.log import sync, sync_folder
from specdojo.system import clock, locks
from specdojo.text.phrases import listing
from specdojo.workspace import Workspace


class Imported(Struct, frozen=True, kw_only=True):
    """What a source project holds, and what became of it.

    Attributes:
        project: its id in the source.
        changed: whether anything was written, or in a dry run would be. False for a repeat.
        states: how many of its tasks are in each state, by the source's events.
        events: how many of its events are carried over.
        held: the tasks that stay `doing` until their holder or a person moves them.
        left_out: what is not carried over, a sentence each.
    """

    project: str
    changed: bool
    dry_run: bool
    tasks: int
    states: dict[State, int]
    events: int
    agents: list[str]
    routines: list[str]
    held: list[str]
    left_out: list[str]


def import_project(
    project: Project,
    folder: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    dry_run: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Imported:
    """Adds the tasks, history, agents and routines of the TypeScript SpecDojo project in the same repository.

    Args:
        project: the repository.
        folder: where the source project is, if not at the repository's top.
        name: which of the source's projects; by default its current one.
        dry_run: check everything, and write nothing.
        progress: receives how much is done, and of how much.

    Raises:
        InputError: a file of the source is broken.
        RefusedError: the source is in use, or clashes with what the repository has.
    """
    workspace, now = project.workspace, clock.now()
    layout = workspace.layout
    source = find_source(Path(folder or layout.root), layout.root, name)
    source.check_idle()
    report = progress or (lambda done, total: None)
    # Reading takes about half of the time.
    conversion = convert(source, layout, now, lambda done, total: report(done, 2 * total))

    with locks.holding(layout.state / "import.lock"):
        transfer, history = _Transfer(workspace, source, conversion, now), project.history()
        if changed := not any(isinstance(event, e.Added) and event.by == transfer.by for event in history):
            transfer.begin(dry_run=dry_run)
        elif changed := transfer.unfinished:
            transfer.finish(dry_run=dry_run)
        else:
            source.left_out[:] = _news(conversion, history)

    states = Counter(conversion.states.values())
    return Imported(
        project=source.name,
        changed=changed,
        dry_run=dry_run,
        tasks=len(conversion.specs),
        states={state: states[state] for state in State if states[state]},
        events=conversion.records,
        agents=list(conversion.settings.agents),
        routines=list(conversion.settings.routines),
        held=[task for task, state in conversion.states.items() if state is State.DOING],
        left_out=source.left_out,
    )


class _Transfer:
    """The log decides: it gains the whole import in one step, and the drafted configuration then moves in.

    A crash before that step leaves only a draft and some refs, which a repeat reuses. After it, the draft
    that is still there tells a repeat to finish.
    """

    def __init__(self, workspace: Workspace, source: Source, conversion: Conversion, now: datetime) -> None:
        self.by = f"import:{source.name}"
        self._workspace = workspace
        self._source = source
        self._conversion = conversion
        self._now = now
        self._git = workspace.git()
        self._config = workspace.layout.config.resolve()
        self._draft = self._config.with_name(f"{self._config.name}.importing")

    @property
    def unfinished(self) -> bool:
        return self._draft.exists() or not self._config.exists()

    def begin(self, *, dry_run: bool) -> None:
        draft = draft_config(self._source, self._conversion.settings, self._config, self._git)
        refs = missing_refs(self._git, self._conversion.work)
        # Before any ref is written, which might be that of a task with the same id.
        self._workspace.store.read(partial(self._events, config=draft.config) if dry_run else self._check_ids)
        if dry_run:
            return
        change_refs(self._git, "update", refs)
        try:
            self._write_draft(draft.content)
            self._workspace.store.append(lambda board: self._events(board, draft.config), past=True)
        except SpecdojoError:
            self._draft.unlink(missing_ok=True)
            change_refs(self._git, "delete", refs)
            raise
        self._install()

    def finish(self, *, dry_run: bool) -> None:
        # Drafted anew, since a person may have edited the configuration after the crash.
        draft = draft_config(self._source, self._conversion.settings, self._config, self._git)
        if not dry_run:
            self._write_draft(draft.content)
            self._install()

    def _check_ids(self, board: TaskQueries) -> None:
        if taken := [task for task in self._conversion.specs if board.find(task)]:
            raise RefusedError(
                f"This repository already has tasks with the ids {listing(taken, 5)}. Nothing was imported. "
                "Give them other ids in the source, or import in a fresh clone."
            )

    def _events(self, board: TaskQueries, config: Config) -> list[e.Event]:
        self._check_ids(board)
        conversion = self._conversion
        began = min(conversion.events[0].at, self._now) if conversion.events else self._now
        try:
            added = tasks.load(board, config, conversion.specs, self.by, began)
        except InputError as error:
            raise InputError(f"{self._source.schedule}: {error}") from None
        # Of each account's limits, the one that ends last.
        by_end = sorted(conversion.limits, key=lambda limit: limit.ends_at or self._now)
        pool = AgentPool(config, board, self._now)
        holds = [held for limit in {x.scope: x for x in by_end}.values() for held in hold(pool, limit)]
        return [*added, *conversion.events, *holds]

    def _write_draft(self, content: bytes) -> None:
        try:
            self._draft.parent.mkdir(exist_ok=True)
            with self._draft.open("wb", buffering=0) as file:
                if self._config.exists():
                    shutil.copymode(self._config, self._draft)
                file.write(content)
                sync(file.fileno())
            sync_folder(self._draft.parent)
        except OSError as error:
            raise LogError(
                f"Can't write {self._draft}: {error.strerror}. Put that right, and import again."
            ) from None

    def _install(self) -> None:
        self._draft.replace(self._config)
        sync_folder(self._config.parent)


def _news(conversion: Conversion, history: list[e.Event]) -> list[str]:
    """What the source has gained since it was imported."""
    known = {(event.task, event.type, event.at) for event in history if isinstance(event, e.TaskEvent)}
    moved = {event.task for event in conversion.events if (event.task, event.type, event.at) not in known}
    added = {task for task, *_ in known}
    if tasks := [task for task in conversion.specs if task in moved or task not in added]:
        return [f"What was added to the source, or happened there, after the import: {listing(tasks)}."]
    return []
