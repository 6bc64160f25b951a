"""What a command that runs tasks did."""

from collections.abc import Callable

from msgspec import Struct

from specdojo.core.decide.outlook import Outlook
from specdojo.core.events import Blocked, Completed, Event, Started, Stopped, TaskEvent

type Listener = Callable[[Event | Outlook], None]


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
        return {event.task: event for event in self.events if isinstance(event, Stopped | Completed)}

    @property
    def failed(self) -> bool:
        """Whether a task failed or could not be started. A limit is no failure."""
        failures = (isinstance(event, Blocked) and event.kind is None for event in self.endings.values())
        return bool(self.problems) or any(failures)

    @property
    def summary(self) -> str:
        counts = {"done": 0, "deferred": 0, "blocked": 0}
        for event in self.endings.values():
            blocked = isinstance(event, Blocked) and event.due_at is None
            counts["done" if isinstance(event, Completed) else "blocked" if blocked else "deferred"] += 1
        return ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "nothing to do"
