"""Puts a new event to the machine, and says why if it is refused."""

from collections.abc import Callable
from shlex import quote

from specdojo.core import events as e
from specdojo.core import machine
from specdojo.core.state import Task
from specdojo.core.values import State
from specdojo.errors import RefusedError
from specdojo.text.phrases import listing, when

_WAY_ON = {
    State.TODO: "`specdojo exec claim` takes it.",
    State.VERIFYING: "`specdojo exec cycle` verifies it.",
    State.REVIEW: "`specdojo review accept` lands it, and `specdojo review reject` drops it.",
    State.BLOCKED: "`specdojo exec unblock` makes it due.",
    **dict.fromkeys([State.DONE, State.CANCELLED], "`specdojo exec reopen` queues it again."),
}


def step(task: Task, event: e.TaskEvent, unmet: Callable[[Task], list[str]]) -> State:
    match machine.step(machine.Move(task, event, unmet)):
        case State() as state:
            return state
        case machine.dependencies_met:
            raise RefusedError(f"Task {task.id} waits for {listing(unmet(task))}.")
        case machine.is_due if task.stop and task.stop.due_at:
            raise RefusedError(
                f"Task {task.id} is deferred until {when(task.stop.due_at, event.at)}. "
                f"`specdojo exec unblock {quote(task.id)}` makes it due now."
            )
        case machine.is_no_quota:
            raise RefusedError(f"Task {task.id} met an exhausted quota, which only a person may schedule.")
        case machine.is_latest_change:
            raise RefusedError(f"That is not the latest change of task {task.id}.")
    if task.state is State.TODO and isinstance(event, e.Unblocked | e.Released | e.Reopened):
        raise RefusedError(
            f"Task {task.id} is todo, so it can't be {event.type}. It is in the queue already."
        )
    raise wrong_state(task, event.type)


def wrong_state(task: Task, verb: str) -> RefusedError:
    state = "in review" if task.state is State.REVIEW else task.state
    return RefusedError(
        f"Task {task.id} is {state}, so it can't be {verb}. {_WAY_ON.get(task.state, '')}".strip()
    )
