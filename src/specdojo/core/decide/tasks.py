"""Decisions on adding and revising tasks."""

from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from specdojo.core.config import Config
from specdojo.core.events import Added, Revised
from specdojo.core.names import check_id, did_you_mean, key_of
from specdojo.core.order import find_cycle
from specdojo.core.state import TaskQueries
from specdojo.core.values import State, TaskSpec
from specdojo.errors import InputError, RefusedError
from specdojo.text.phrases import listing

MAX_TASKS = 200_000
MAX_PROMPT_BYTES = 1024 * 1024
MAX_VERIFY_BYTES = 64 * 1024


def add(
    board: TaskQueries, config: Config, task_id: str, spec: TaskSpec, by: str, now: datetime
) -> list[Added | Revised]:
    if task := board.find(task_id):
        twin = "" if task.id == task_id else " Ids that differ only in letter case are the same."
        raise RefusedError(f"There is already a task {task.id} ({task.state}).{twin} Choose another id.")
    return load(board, config, {task_id: spec}, by, now)


def load(
    board: TaskQueries, config: Config, specs: Mapping[str, TaskSpec], by: str, now: datetime
) -> list[Added | Revised]:
    """Adds the new tasks and revises those that are `todo`. One bad task refuses them all."""
    ids: dict[str, str] = {}
    for task_id, spec in specs.items():
        _check(task_id, spec, config)
        if (twin := ids.setdefault(key_of(task_id), task_id)) != task_id:
            raise InputError(f"The ids {twin} and {task_id} differ only in letter case. Rename one.")

    def dependency(of: str, name: str) -> str:
        if known := ids.get(key_of(name)):
            return known
        if task := board.find(name):
            return task.id
        raise InputError(
            f"Task {of} comes after {name}, but there is no such task.{did_you_mean(name, specs)}"
        )

    events: list[Added | Revised] = []
    for task_id, given in specs.items():
        spec = replace(given, after=tuple(dict.fromkeys(dependency(task_id, name) for name in given.after)))
        task = board.find(task_id)
        if task is None:
            events.append(Added(at=now, task=task_id, by=by, spec=spec))
        elif task.id != task_id:
            raise InputError(f"The id {task_id} differs only in letter case from task {task.id}. Rename it.")
        elif task.state is State.TODO and task.spec != spec:
            events.append(Revised(at=now, task=task_id, by=by, spec=spec))

    if board.size() + sum(isinstance(event, Added) for event in events) > MAX_TASKS:
        raise InputError(f"A project holds at most {MAX_TASKS:,} tasks.")
    _check_for_cycle(board, events)
    return events


def not_revised(
    board: TaskQueries, specs: Mapping[str, TaskSpec], events: list[Added | Revised]
) -> str | None:
    """A sentence on the tasks that `load` had to leave as they were."""
    loaded = {event.task for event in events}
    tasks = filter(None, (board.find(task_id) for task_id in specs if task_id not in loaded))
    kept = [task.id for task in tasks if replace(specs[task.id], after=task.spec.after) != task.spec]
    if not kept:
        return None
    return f"Changed in the file, but left alone because they have started: {listing(kept)}."


def _check(task_id: str, spec: TaskSpec, config: Config) -> None:
    check_id(task_id)
    if not (spec.prompt.strip() or spec.human):
        raise InputError(f"Task {task_id} has an empty prompt. Say what the agent should do.")
    if len(spec.prompt.encode(errors="replace")) > MAX_PROMPT_BYTES:
        raise InputError(
            f"The prompt of task {task_id} is over the limit of 1 MiB. "
            "Commit the long text, and name its file in the prompt."
        )
    if spec.verify and ("\0" in spec.verify or len(spec.verify.encode(errors="replace")) > MAX_VERIFY_BYTES):
        raise InputError(
            f"The verify of task {task_id} has a NUL character or is over 64 KiB: no shell takes it."
        )
    if not (isinstance(spec.estimate, int | float) and 0 <= spec.estimate < float("inf")):
        raise InputError(f"The estimate of task {task_id} must be zero or more hours.")
    for name in spec.agents:
        if name not in config.agents:
            hint = did_you_mean(name, config.agents) or f" It has: {', '.join(config.agents) or 'none'}."
            raise InputError(
                f"Task {task_id} names the agent {name}, which is not in the configuration.{hint}"
            )


def _check_for_cycle(board: TaskQueries, events: list[Added | Revised]) -> None:
    after = {event.task: event.spec.after for event in events}
    # Only a revised task can have older tasks waiting for it, and so close a cycle through them.
    if any(isinstance(event, Revised) for event in events):
        unseen = [dep for deps in after.values() for dep in deps]
        while unseen:
            if (name := unseen.pop()) not in after and (task := board.find(name)):
                after[name] = task.spec.after
                unseen += task.spec.after
    if cycle := find_cycle(after):
        shown = cycle if len(cycle) <= 12 else [*cycle[:6], "...", *cycle[-5:]]
        raise InputError(f"These tasks wait for each other: {' -> '.join(shown)}. Remove one `after`.")
