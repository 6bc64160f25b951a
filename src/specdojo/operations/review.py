"""Looking at verified work, and saying yes or no to it."""

import os
from collections.abc import Sequence
from pathlib import Path

from specdojo.core import events as e
from specdojo.core import faults, rules
from specdojo.core.state import Task
from specdojo.core.values import Cause, Stage, State
from specdojo.errors import InputError, RefusedError
from specdojo.git.fast_forward import BusyError
from specdojo.git.paths import status_of
from specdojo.git.refs import keep
from specdojo.landing.accept import Accept
from specdojo.landing.aftermath import Settled
from specdojo.landing.context import Context
from specdojo.landing.fitting import change_of
from specdojo.landing.stacker import stacking
from specdojo.store.projection import Projection
from specdojo.system import clock, locks
from specdojo.views.results import Result, results_of
from specdojo.workspace import Workspace, require


def _context(workspace: Workspace) -> Context:
    """Putting the stack on a base that has moved may settle other tasks, which the person should hear of."""

    def announce(event: e.Event) -> None:
        match event:
            case e.Stopped():
                workspace.warn(f"{event.task} has left the review: {event.reason.partition('\n')[0]}")
            case e.Displaced():
                workspace.warn(f"{event.task} has left the review, and waits for {', '.join(event.behind)}.")
            case e.Completed(by=e.SPECDOJO):
                workspace.warn(f"{event.task} is done: {event.msg}.")

    return Context(workspace=workspace, announce=announce)


def results(workspace: Workspace) -> list[Result]:
    if not workspace.store.read(Projection.has_changes):
        return []
    with stacking(_context(workspace)) as stacker:
        return results_of(stacker.git, stacker.restack(), stacker.tasks)


def diff(workspace: Workspace, name: str) -> str:
    task = workspace.task(name)
    with stacking(_context(workspace)) as stacker:
        commits = stacker.restack().own_commits()
    if task.change is None:
        landed = f" `git show {task.commit[:10]}` shows what landed." if task.commit else ""
        raise RefusedError(f"Task {task.id} is {task.state}, and has no change to show.{landed}")
    if (commit := commits.get(task.id, task.change.commit)) is None:
        return ""
    options = "--patch", "--find-renames", "--textconv", "--no-ext-diff", "--no-color"
    return (
        stacker.context.git()("-c", "core.quotePath=false", "diff-tree", *options, f"{commit}^", commit)
        + "\n"
    )


def accept(workspace: Workspace, names: Sequence[str] | None, by: str) -> list[e.Completed]:
    tasks = list(map(workspace.task, names or ()))
    for task in tasks:
        if task.state is not State.REVIEW:
            raise rules.wrong_state(task, "accepted")
    chosen = None if names is None else [task.id for task in tasks]
    context = _context(workspace)
    try:
        completed = Accept(context, chosen, by, attended=True).run()
    except BusyError as error:
        raise RefusedError(f"Nothing was accepted: {error}.") from None
    context.append(lambda board: faults.cleared(board.project, clock.now(), faults.ACCEPT))
    context.pack_objects()
    return completed


def reject(workspace: Workspace, names: Sequence[str], by: str, msg: str) -> list[e.Rejected]:
    context = _context(workspace)
    with stacking(context) as stacker:
        stacker.restack()  # the base may have one of them by now
        tasks = {task.id: task for task in map(workspace.task, names)}
        for task in tasks.values():
            if task.change is None or task.state not in (State.VERIFYING, State.REVIEW, State.BLOCKED):
                raise rules.wrong_state(task, "rejected")
        rejections = [
            e.Rejected(
                at=clock.now(),
                task=task.id,
                by=by,
                msg=msg,
                kept=keep(stacker.git, workspace.layout.common, task.id, change_of(task)),
            )
            for task in tasks.values()
        ]
        events = context.append(lambda _: rejections)
        stacker.settled += [Settled(tasks[event.task], event) for event in events]
        stacker.restack()
    return events


def include(workspace: Workspace, name: str, paths: Sequence[str], by: str) -> e.Included:
    def decide(board: Projection) -> list[e.Included]:
        task = require(board, name)
        if task.stop and task.stage is not Stage.INTEGRATION and task.stop.cause is not Cause.NO_CHANGE:
            raise RefusedError(f"No agent has called task {task.id} done yet. Unblock it first.")
        return [
            e.Included(
                at=clock.now(), task=task.id, by=by, paths=tuple(_within(task, path) for path in paths)
            )
        ]

    with locks.holding(workspace.layout.stack_lock):
        return workspace.store.append(decide)[0]


def _within(task: Task, given: str) -> str:
    if task.worktree is None:
        raise RefusedError(f"Task {task.id} is {task.state}, and has no worktree.")
    path = Path(os.path.relpath(Path(task.worktree, given), task.worktree))
    if (
        not path.parts
        or {"..", ".git"}.intersection(path.parts)
        or not status_of(Path(task.worktree), str(path))
    ):
        raise InputError(f"There is no {given} in {task.worktree}. Give its path from there.")
    return str(path)
