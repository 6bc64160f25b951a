"""Which event may happen in which state, and on what conditions."""

from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

from transitions import Machine, MachineError

from specdojo.core import events as e
from specdojo.core.kinds import Kind
from specdojo.core.state import Task
from specdojo.core.values import State

TODO, DOING, VERIFYING, REVIEW, DEFERRED, BLOCKED, DONE, CANCELLED = State
FINISHED = [VERIFYING, REVIEW]
STOPPED = [DEFERRED, BLOCKED]


class Move(NamedTuple):
    """A new event, and what the conditions may know. `unmet` gives the dependencies that a task still lacks."""

    task: Task
    event: e.TaskEvent
    unmet: Callable[[Task], list[str]]


type Condition = Callable[[Move], bool]


def dependencies_met(move: Move) -> bool:
    return not move.unmet(move.task)


def is_due(move: Move) -> bool:
    return move.task.stop is not None and move.task.stop.is_due(move.event.at)


def is_no_quota(move: Move) -> bool:
    """Only a person schedules a resume from an exhausted quota, with `unblocked`."""
    return not (isinstance(move.event, e.Halted) and move.event.kind is Kind.QUOTA_EXHAUSTED)


def is_latest_change(move: Move) -> bool:
    change, event = move.task.change, move.event
    return isinstance(event, e.Verified) and change is not None and change.commit == event.commit


# A trigger is an event's type, but for one: `blocked` with a due time triggers "deferred".
MACHINE = Machine(
    states=State,
    initial=TODO,
    auto_transitions=False,
    transitions=[
        ["revised", TODO, TODO],
        {"trigger": "claimed", "source": TODO, "dest": DOING, "conditions": dependencies_met},
        ["switched", DOING, DOING],
        ["retried", DOING, DOING],
        {"trigger": "deferred", "source": [DOING, DEFERRED], "dest": DEFERRED, "conditions": is_no_quota},
        {"trigger": "redeferred", "source": DOING, "dest": DEFERRED, "conditions": is_no_quota},
        ["interrupted", DOING, DEFERRED],
        ["postponed", DOING, DEFERRED],
        ["blocked", [DOING, *FINISHED, DEFERRED], BLOCKED],
        ["unblocked", STOPPED, DEFERRED],
        {"trigger": "resumed", "source": DEFERRED, "dest": DOING, "conditions": is_due},
        ["finished", DOING, VERIFYING],
        {"trigger": "verified", "source": VERIFYING, "dest": REVIEW, "conditions": is_latest_change},
        ["displaced", FINISHED, VERIFYING],
        ["returned", FINISHED, DEFERRED],
        ["included", [*FINISHED, BLOCKED], DEFERRED],
        ["completed", [DOING, *FINISHED, *STOPPED], DONE],
        ["rejected", [*FINISHED, BLOCKED], CANCELLED],
        ["released", [DOING, *FINISHED, *STOPPED], TODO],
        ["cancelled", [TODO, DOING, *FINISHED, *STOPPED], CANCELLED],
        ["reopened", [DONE, CANCELLED], TODO],
        ["noted", "*", "="],
    ],
)
_in_use = Lock()

TABLE = {
    (state, trigger): State[transition.dest]
    for state in State
    for trigger, event in MACHINE.events.items()
    for transition in event.transitions.get(state.name, ())
    if transition.dest
}


def trigger_of(event: e.TaskEvent) -> str:
    return "deferred" if type(event) is e.Blocked and event.due_at else event.type


def step(move: Move) -> State | Condition | None:
    """The state after a new event; else the condition that it fails, or None if there is no such transition."""
    state, trigger = move.task.state, trigger_of(move.event)
    with _in_use:
        MACHINE.set_state(state)
        try:
            if MACHINE.dispatch(trigger, move):
                return State[MACHINE.get_model_state(MACHINE).name]
        except MachineError:
            return None
    (transition,) = MACHINE.events[trigger].transitions[state.name]
    failed: Condition = transition.conditions[0].func  # type: ignore[assignment]
    return failed


def replay_step(task: Task, event: e.TaskEvent) -> State | None:
    """By the table alone: what has happened stands, whatever the conditions are today. It is 40 times faster."""
    return TABLE.get((task.state, trigger_of(event)))
