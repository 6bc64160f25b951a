from datetime import UTC, datetime
from typing import get_args

import pytest

from specdojo import RefusedError
from specdojo.core import events as e
from specdojo.core import machine
from specdojo.core.evolve import evolve
from specdojo.core.values import Stage, State, TaskSpec
from tests.contract.golden import golden_events

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ABOUT = {"at": NOW, "task": "one", "by": "a"}


def given(*events):
    task = None
    for event in (e.Added(**ABOUT, spec=TaskSpec(prompt="Do it")), *events):
        task = evolve(task, event, machine.step)
    return task


def test_every_task_event_has_a_rule_and_every_rule_an_event():
    types = {kind.__name__.lower() for kind in get_args(e.AnyEvent) if issubclass(kind, e.TaskEvent)}
    assert set(machine.MACHINE.events) == types - {"added"} | {"deferred"}


def test_the_replay_table_agrees_with_the_machine_everywhere():
    events = [event for event in golden_events() if isinstance(event, e.TaskEvent) and event.type != "added"]
    for state in State:
        for event in events:
            assert machine.replay_step(state, event) == machine.step(state, event)


def test_a_deferral_can_be_resumed_only_once():
    deferred = e.Blocked(**ABOUT, run="1", stage=Stage.AGENT, reason="limit", attempts=1, due_at=NOW)
    story = e.Claimed(**ABOUT, run="1", attempts=1), deferred, e.Resumed(**ABOUT, run="2", attempts=2)
    assert given(*story).state is State.DOING
    with pytest.raises(RefusedError, match="is doing, so it can't be resumed"):
        given(*story, e.Resumed(**ABOUT, run="3", attempts=2))


def test_an_ordinary_block_cannot_be_resumed():
    blocked = e.Blocked(**ABOUT, stage=Stage.AGENT, reason="broken", attempts=1)
    with pytest.raises(RefusedError, match="is blocked"):
        given(e.Claimed(**ABOUT, attempts=1), blocked, e.Resumed(**ABOUT, attempts=2))


@pytest.mark.parametrize(
    "late",
    [
        e.Completed(**ABOUT, run="old"),
        e.Interrupted(**ABOUT, run="old", stage=Stage.AGENT, reason=""),
        e.Retried(**ABOUT, run="newer", previous_run="old", attempts=3, reason="", cause="repair"),
    ],
)
def test_an_event_of_a_superseded_run_is_refused(late):
    story = (
        e.Claimed(**ABOUT, run="old", attempts=1),
        e.Released(**ABOUT),
        e.Claimed(**ABOUT, run="new", attempts=2),
    )
    with pytest.raises(RefusedError, match="superseded"):
        given(*story, late)
