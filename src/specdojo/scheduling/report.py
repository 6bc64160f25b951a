"""What a command that runs tasks did."""

from collections.abc import Callable, Container

from msgspec import Struct

from specdojo.core.decide.outlook import Outlook, waiting_on
from specdojo.core.events import (
    Blocked,
    Completed,
    Displaced,
    Event,
    Finished,
    Started,
    Stopped,
    TaskEvent,
    Unblocked,
    Verified,
)
from specdojo.core.pool import AgentPool
from specdojo.core.state import TaskQueries
from specdojo.core.values import Cause

type Listener = Callable[[Event | Outlook], None]

_ENDINGS = Stopped, Unblocked, Finished, Displaced, Verified, Completed


class Report(Struct):
    """What a command that runs tasks did, or in a dry run would do.

    Attributes:
        events: the events that it appended, in order.
        problems: what kept it from starting tasks, and needs a person.
    """

    events: list[Event] = []
    problems: list[str] = []

    @property
    def started(self) -> list[str]:
        return list(dict.fromkeys(event.task for event in self.events if isinstance(event, Started)))

    @property
    def endings(self) -> dict[str, TaskEvent]:
        """The last thing that happened to each task that came to rest."""
        return {event.task: event for event in self.events if isinstance(event, _ENDINGS)}

    @property
    def failed(self) -> bool:
        """Whether a task failed or could not be started. A limit is no failure."""
        failures = (isinstance(event, Blocked) and event.kind is None for event in self.endings.values())
        return bool(self.problems) or any(failures)

    @property
    def summary(self) -> str:
        words = list(map(_word, self.endings.values()))
        order = "done", "to review", "to verify", "deferred", "blocked"
        return ", ".join(f"{words.count(word)} {word}" for word in order if word in words) or "nothing to do"


def _word(ending: TaskEvent) -> str:
    match ending:
        case Completed():
            return "done"
        case Verified():
            return "to review"
        case Finished() | Displaced():
            return "to verify"
        case Blocked(due_at=None):
            return "blocked"
        case _:
            return "deferred"


def problems_in(board: TaskQueries, pool: AgentPool, scopes: Container[str]) -> list[str]:
    """Those scopes' stalls on which tasks wait. A limit is no problem, and nor is a checkout that is only busy."""
    stalls = (stall for scope, stall in board.project.stalls.items() if scope in scopes)
    return [
        f"{stall.subject[0].upper()}{stall.subject[1:]} waits: {stall.fault.reason.partition('\n')[0]}"
        for stall in stalls
        if stall.fault.cause not in (Cause.LIMIT, Cause.BUSY) and waiting_on(board, pool, stall)
    ]
