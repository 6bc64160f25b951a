"""Lifting a hold that another repository has met. It ends in that repository's log, so it stays lifted."""

from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from specdojo.core.events import Cleared, Event, Held, Unblocked
from specdojo.errors import SpecdojoError
from specdojo.store.projection import Projection
from specdojo.system import clock, repositories, shared_holds
from specdojo.system.shared_holds import SharedHold
from specdojo.workspace import Workspace


def clear(workspace: Workspace, agent: str, by: str, cleared_here: list[Event]) -> list[Event]:
    """Lifts the others' holds on an agent's account. Returns what this project's log says of the clearing."""
    holds = shared_holds.of_others(workspace.layout, workspace.config).get(agent, [])
    for hold in holds:
        _end(workspace, hold, by, None)
    if cleared_here or not holds:
        return cleared_here
    return workspace.store.append(lambda _: [Cleared(at=clock.now(), scope=holds[0].scope, by=by)])


def unblock(workspace: Workspace, events: Iterable[Event], at: datetime | Literal["reset"] | None) -> None:
    """The hold that stopped a task ends by the time that a person gave the task, wherever that hold is."""
    if at == "reset":
        return
    with suppress(SpecdojoError):  # unblocking needs no valid configuration
        for event in (event for event in events if isinstance(event, Unblocked)):
            if not ((stop := workspace.task(event.task).stop) and (limit := stop.limit)):
                continue
            for hold in shared_holds.of_others(workspace.layout, workspace.config).get(limit.actor, []):
                if hold.scope == limit.scope and hold.limit.kind is limit.kind:
                    _end(workspace, hold, event.by, at)


def _end(workspace: Workspace, hold: SharedHold, by: str, at: datetime | None) -> None:
    def decide(board: Projection) -> list[Event]:
        limit, now = shared_holds.limits_of(board.project).get(hold.scope), clock.now()
        if not (limit and hold.copies(limit) and limit.lasts_beyond(at or now)):
            return []
        if at is None:
            return [Cleared(at=now, scope=hold.scope, by=by)]
        if (stall := board.project.stalls.get(hold.scope)) and stall.limit and hold.copies(stall.limit):
            return [Held(at=now, scope=hold.scope, stall=replace(stall, retry_at=at))]
        return [Held(at=now, scope=hold.scope, limit=replace(limit, ends_at=at))]

    if at and not hold.as_seen_elsewhere.lasts_beyond(at):
        return
    if repositories.is_there(hold.layout):
        try:
            with closing((other := Workspace(hold.layout, workspace.warn)).store):
                other.store.append(decide)
        except (SpecdojoError, OSError) as error:
            workspace.warn(f"The hold stays in {hold.root} alone: {error}")
    # This finds nothing left to do if that project has taken the news.
    shared_holds.cut_short(hold, at or clock.from_timestamp(0))
