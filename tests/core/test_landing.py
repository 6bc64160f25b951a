"""The decisions of landing, without git."""

from datetime import UTC, datetime, timedelta

import pytest

from specdojo.core.config import Config
from specdojo.core.decide import landing
from specdojo.core.evolve import evolve_project
from specdojo.core.state import ProjectState
from specdojo.core.values import Cause, Fault

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CONFIG = Config(verify="make test")
RED, BUSY = Fault(Cause.VERIFY, "it fails"), Fault(Cause.BUSY, "a merge is under way")


def given(*faults):
    project = ProjectState()
    for fault in faults:
        for event in landing.stalled(project, CONFIG, NOW, "verify", fault):
            project = evolve_project(project, event)
    return project


@pytest.mark.parametrize(("failures", "seconds"), [(1, 5), (2, 10), (8, 640), (9, 900), (500, 900)])
def test_a_failing_step_waits_twice_as_long_each_time_up_to_a_quarter_of_an_hour(failures, seconds):
    stall, due = given(*[RED] * failures).stalls["verify"], NOW + timedelta(seconds=seconds)
    assert not landing.is_due(stall, CONFIG, due - timedelta(microseconds=1))
    assert landing.is_due(stall, CONFIG, due)


def test_another_command_or_a_clock_that_was_set_back_ends_the_wait():
    stall = given(RED).stalls["verify"]
    assert landing.is_due(stall, Config(verify="make check"), NOW)
    assert landing.is_due(stall, CONFIG, NOW - timedelta(hours=1))
    assert not landing.is_due(stall, Config(verify="make test", parallel=4), NOW)


def test_a_busy_checkout_is_looked_at_on_every_tick_and_logged_once():
    project = given(BUSY)
    assert landing.is_due(project.stalls["verify"], CONFIG, NOW)
    assert landing.stalled(project, CONFIG, NOW, "verify", BUSY) == []


@pytest.mark.parametrize("culprit", range(1, 17))
def test_bisection_finds_one_of_sixteen_in_four_steps(culprit):
    asked = []
    assert landing.first_failing(0, 16, lambda number: asked.append(number) or number < culprit) == culprit
    assert len(asked) == 4
