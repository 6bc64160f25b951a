"""The rule book: which event may happen in which state."""

from threading import Lock

from transitions import Machine, MachineError

from specdojo.core.events import Blocked, TaskEvent
from specdojo.core.values import State

TODO, DOING, DEFERRED, BLOCKED, DONE, CANCELLED = State

# A trigger is an event's type, but for one: `blocked` with a due time triggers "deferred".
MACHINE = Machine(
    states=State,
    initial=TODO,
    auto_transitions=False,
    transitions=[
        ["revised", TODO, TODO],
        ["claimed", TODO, DOING],
        ["switched", DOING, DOING],
        ["retried", DOING, DOING],
        ["deferred", [DOING, DEFERRED], DEFERRED],
        ["redeferred", DOING, DEFERRED],
        ["interrupted", DOING, DEFERRED],
        ["postponed", DOING, DEFERRED],
        ["blocked", [DOING, DEFERRED], BLOCKED],
        ["unblocked", [BLOCKED, DEFERRED], DEFERRED],
        ["resumed", DEFERRED, DOING],
        ["completed", [DOING, DEFERRED, BLOCKED], DONE],
        ["released", [DOING, DEFERRED, BLOCKED], TODO],
        ["cancelled", [TODO, DOING, DEFERRED, BLOCKED], CANCELLED],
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


def trigger_of(event: TaskEvent) -> str:
    return "deferred" if type(event) is Blocked and event.due_at else event.type


def step(state: State, event: TaskEvent) -> State | None:
    """The state after a new event, by the machine itself; None if it is not allowed."""
    with _in_use:
        MACHINE.set_state(state)
        try:
            MACHINE.dispatch(trigger_of(event))
        except MachineError:
            return None
        return State[MACHINE.get_model_state(MACHINE).name]


def replay_step(state: State, event: TaskEvent) -> State | None:
    """The same answer from the machine's table, which is 40 times faster."""
    return TABLE.get((state, trigger_of(event)))
