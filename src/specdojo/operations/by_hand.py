"""Moving a task by hand."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from shlex import quote

from specdojo.core import events as e
from specdojo.core.decide import by_hand
from specdojo.core.state import Task
from specdojo.core.values import Stage, State
from specdojo.errors import GitError, RefusedError
from specdojo.store.projection import Projection
from specdojo.system import clock, locks
from specdojo.workspace import Workspace, require

type Verb = Callable[[Projection, Task, datetime], Sequence[e.Event]]


def act(workspace: Workspace, task: str, decide: Verb) -> e.Event:
    events = workspace.store.append(lambda board: decide(board, require(board, task), clock.now()))
    return next(event for event in events if isinstance(event, e.TaskEvent))


def take_away(workspace: Workspace, task: str, decide: Verb) -> e.Event:
    """Acts, and then stops whatever was running: a runner that sees its job end finds the reason."""
    layout = workspace.layout
    taken: list[Path] = []

    def noting_the_run(board: Projection, found: Task, now: datetime) -> Sequence[e.Event]:
        taken[:] = [layout.runs(found.id) / found.run] if found.run else []
        return decide(board, found, now)

    stacked = workspace.task(task).state is State.REVIEW
    if stacked:
        _restack(workspace)  # a dead command may have landed it
    with locks.holding(layout.stack_lock):  # so that the work has either landed, or never will
        event = act(workspace, task, noting_the_run)
    if stacked:
        _restack(workspace)
    if taken:
        from specdojo.system.process import stop_all

        if problem := stop_all(taken[0]):
            workspace.warn(problem)
    return event


def _restack(workspace: Workspace) -> None:
    from specdojo.landing.context import Context
    from specdojo.landing.stacker import stacking

    with suppress(GitError), stacking(Context(workspace=workspace)) as stacker:
        stacker.restack()


def complete(workspace: Workspace, task: str, by: str | None, who: str, msg: str, *, force: bool) -> e.Event:
    before = workspace.task(task)
    has_worked = before.worktree and before.stage is not Stage.NEW and before.state is not State.TODO
    if has_worked and not (force or before.run):
        _check_all_is_on_base(workspace, before)

    def decide(_: Projection, found: Task, now: datetime) -> list[e.Event]:
        by_hand.check_holder(found, None if force else by)
        return [by_hand.complete(found, who, msg, now)]

    return take_away(workspace, task, decide)


def _check_all_is_on_base(workspace: Workspace, task: Task) -> None:
    from specdojo.checkout.worktree import Worktree
    from specdojo.landing.aftermath import has_work_off_base

    with locks.holding(workspace.layout.task_lock(task.id)):
        worktree = Worktree(workspace.layout, workspace.git(), task, workspace.base())
        if not has_work_off_base(worktree):
            return
    ways_on = {
        State.REVIEW: f"`specdojo review accept {quote(task.id)}` lands it",
        State.VERIFYING: "`specdojo exec cycle` verifies it",
        State.DOING: "Release the task to an agent",
    }
    raise RefusedError(
        f"Task {task.id} has work in {worktree.path} that is not on {worktree.base}. "
        f"{ways_on.get(task.state, 'Unblock the task to have it go on')}. --force completes the task without it."
    )
