from datetime import UTC, datetime, timedelta
from functools import partial
from typing import get_args

import pytest
from msgspec.structs import replace

from specdojo import Kind, RefusedError
from specdojo.core import events as e
from specdojo.core import machine, rules
from specdojo.core.evolve import evolve
from specdojo.core.values import Change, Stage, State, TaskSpec
from tests.contract.golden import golden_events

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ABOUT = {"at": NOW, "task": "one", "by": "a"}


def given(*events, unmet=()):
    task = None
    for event in (e.Added(**ABOUT, spec=TaskSpec(prompt="Do it")), *events):
        task = evolve(task, event, partial(rules.step, unmet=lambda _: unmet))
    return task


def test_every_task_event_has_a_rule_and_every_rule_an_event():
    types = {kind.__name__.lower() for kind in get_args(e.AnyEvent) if issubclass(kind, e.TaskEvent)}
    assert set(machine.MACHINE.events) == types - {"added"} | {"deferred"}


def test_the_replay_table_agrees_with_the_machine_everywhere():
    events = [event for event in golden_events() if isinstance(event, e.TaskEvent) and event.type != "added"]
    for state in State:
        for event in events:
            task = replace(given(), state=state)
            stepped = machine.step(machine.Move(task, event, lambda _: []))
            if callable(stepped):  # a condition, which only new events have to meet
                assert machine.replay_step(task, event) is not None
            else:
                assert machine.replay_step(task, event) == stepped


def test_no_task_is_claimed_before_its_dependencies_are_met():
    with pytest.raises(RefusedError, match="waits for api"):
        given(e.Claimed(**ABOUT, attempts=1), unmet=["api"])


def test_no_task_is_resumed_before_it_is_due():
    due = NOW + timedelta(hours=1)
    story = (
        e.Claimed(**ABOUT, attempts=1),
        e.Blocked(**ABOUT, stage=Stage.AGENT, reason="", attempts=1, due_at=due),
    )
    resumed = e.Resumed(**ABOUT, attempts=2)
    assert given(*story, replace(resumed, at=due)).state is State.DOING
    with pytest.raises(RefusedError, match="is deferred until"):
        given(*story, replace(resumed, at=due - timedelta(seconds=1)))


@pytest.mark.parametrize("event", [e.Blocked, e.Redeferred])
def test_only_a_person_schedules_a_resume_from_a_quota(event):
    claimed, stop = e.Claimed(**ABOUT, attempts=1), {"stage": Stage.AGENT, "reason": "", "attempts": 1}
    blocked = e.Blocked(**ABOUT, **stop, kind=Kind.QUOTA_EXHAUSTED)
    assert given(claimed, blocked, e.Unblocked(**ABOUT, due_at=NOW)).state is State.DEFERRED
    with pytest.raises(RefusedError, match="only a person may schedule"):
        given(claimed, event(**ABOUT, **stop, kind=Kind.QUOTA_EXHAUSTED, due_at=NOW))


def test_only_the_latest_change_can_be_verified():
    story = e.Claimed(**ABOUT, run="1", attempts=1), e.Finished(**ABOUT, run="1", change=Change(commit="new"))
    assert given(*story, e.Verified(**ABOUT, commit="new")).state is State.REVIEW
    with pytest.raises(RefusedError, match="not the latest change"):
        given(*story, e.Verified(**ABOUT, commit="old"))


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
