"""Giving the quota back for a while."""

from datetime import timedelta

from specdojo.core import events as e
from specdojo.core.state import Task
from specdojo.core.values import Stage
from specdojo.errors import InputError
from specdojo.execution.agent import conversation_so_far
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.system.process import DetachedProcess, stop_all
from specdojo.workspace import Workspace

_LONGEST = timedelta(days=3660)


def check_duration(duration: timedelta | None) -> None:
    if duration is not None and not timedelta() < duration <= _LONGEST:
        raise InputError("A pause must be longer than zero, and at most ten years.")


def pause(workspace: Workspace, duration: timedelta | None, by: str, *, now: bool) -> e.Paused:
    check_duration(duration)
    layout = workspace.layout

    def interrupted(task: Task) -> list[e.Interrupted]:
        """A run whose agent has ended spends no more, and stopping it would lose its verdict."""
        agent = DetachedProcess(layout.runs(task.id) / (task.run or ""), "agent")
        if not (task.claim and task.claim.agent) or (agent.started and not agent.live):
            return []
        return [
            e.Interrupted(
                at=clock.now(),
                task=task.id,
                by=by,
                run=task.run,
                conversation=conversation_so_far(layout, task),
                stage=Stage.AGENT if agent.started else task.stage,
                reason=f"paused by {by}",
                requested=True,
            )
        ]

    def decide(board: Projection) -> list[e.Event]:
        paused = e.Paused(at=clock.now(), by=by, until=clock.now() + duration if duration else None)
        return [paused, *(event for task in board.running() if now for event in interrupted(task))]

    paused, *stopped = workspace.store.append(decide)
    for event in stopped:
        if isinstance(event, e.Interrupted) and (
            problem := stop_all(layout.runs(event.task) / (event.run or ""))
        ):
            workspace.warn(problem)
    assert isinstance(paused, e.Paused)
    return paused


def unpause(workspace: Workspace, by: str) -> e.Unpaused | None:
    def decide(board: Projection) -> list[e.Unpaused]:
        found, now = board.project.pause, clock.now()
        return [e.Unpaused(at=now, by=by)] if found and (found.until is None or found.until > now) else []

    return next(iter(workspace.store.append(decide)), None)
