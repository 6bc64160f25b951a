"""Events as periods of time: the runs and waits of each task, and the limits of each account."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from specdojo.core import events as e
from specdojo.core.values import Limit, Stall

Activity = Literal["run", "check", "hand", "wait", "blocked", "limit"]


@dataclass
class Period:
    """`end` is None while it lasts. `label` names who works, or what is waited for."""

    activity: Activity
    label: str
    start: datetime
    end: datetime | None = None
    handed_over: bool = False


@dataclass
class Lane:
    """What happened to one task, or to one account."""

    name: str
    is_task: bool
    periods: list[Period] = field(default_factory=list)
    events: list[e.Event] = field(default_factory=list)

    def end_at(self, moment: datetime) -> None:
        """Ends the latest period, unless it has ended already. A clock may have been set back."""
        if self.periods and ((last := self.periods[-1]).end is None or last.end > moment):
            last.end = max(moment, last.start)


def lanes_of(events: Iterable[e.Event]) -> list[Lane]:
    """A lane for each task that was worked on, and for each account that was held."""
    lanes: dict[tuple[str, bool], Lane] = {}
    for event in events:
        if isinstance(event, e.TaskEvent):
            key = event.task, True
        elif isinstance(event, e.Held | e.Cleared):
            key = event.scope, False
        else:
            continue
        lane = lanes.get(key) or lanes.setdefault(key, Lane(*key))
        lane.events.append(event)
        if _turns(event):
            lane.end_at(event.at)
            lane.periods += filter(None, [_begun_by(event)])
    return [lane for lane in lanes.values() if lane.periods]


def _turns(event: e.Event) -> bool:
    """Whether the event may end one period and begin another."""
    return not isinstance(event, e.Added | e.Revised | e.Noted)


def _begun_by(event: e.Event) -> Period | None:
    match event:
        case e.Started(run=None):
            return Period("hand", event.by, event.at)
        case e.Started(agent=None):
            return Period("check", "commit", event.at)
        case e.Started():
            return Period("run", event.by, event.at, handed_over=isinstance(event, e.Switched))
        case e.Halted():
            return Period("wait" if event.due_at else "blocked", event.kind or "blocked", event.at)
        case e.Finished():
            return Period("check", "verify", event.at)
        case e.Stopped() | e.Unblocked() | e.Displaced() | e.Included():
            return Period("wait", event.type, event.at)
        case e.Held(limit=Limit() as limit):
            return Period("limit", limit.kind, event.at, limit.ends_at and max(limit.ends_at, event.at))
        case e.Held(stall=Stall() as stall):
            return Period("limit", stall.fault.cause, event.at)
        case _:
            return None
