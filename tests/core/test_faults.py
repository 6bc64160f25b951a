"""Who waits on a fault, and until when, without git."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from specdojo.core import faults
from specdojo.core.config import Config
from specdojo.core.evolve import evolve_project
from specdojo.core.hours import next_opening, parse_hours
from specdojo.core.state import ProjectState
from specdojo.core.values import Cause, Fault

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CONFIG = Config(verify="make test")
RED, BUSY = Fault(Cause.VERIFY, "it fails"), Fault(Cause.BUSY, "a merge is under way")


def given(*failures):
    project = ProjectState()
    for fault in failures:
        for event in faults.held(project, CONFIG, NOW, faults.VERIFY, fault):
            project = evolve_project(project, event)
    return project


@pytest.mark.parametrize(("failures", "seconds"), [(1, 5), (2, 10), (8, 640), (9, 900), (500, 900)])
def test_a_failing_step_waits_twice_as_long_each_time_up_to_a_quarter_of_an_hour(failures, seconds):
    stall, due = given(*[RED] * failures).stalls[faults.VERIFY], NOW + timedelta(seconds=seconds)
    assert not faults.is_due(stall, CONFIG, due - timedelta(microseconds=1))
    assert faults.is_due(stall, CONFIG, due)


def test_another_command_or_a_clock_that_was_set_back_ends_the_wait():
    stall = given(RED).stalls[faults.VERIFY]
    assert faults.is_due(stall, Config(verify="make check"), NOW)
    assert faults.is_due(stall, CONFIG, NOW - timedelta(hours=1))
    assert not faults.is_due(stall, Config(verify="make test", parallel=4), NOW)


def test_a_busy_checkout_is_looked_at_on_every_tick_and_logged_once():
    project = given(BUSY)
    assert faults.is_due(project.stalls[faults.VERIFY], CONFIG, NOW)
    assert faults.held(project, CONFIG, NOW, faults.VERIFY, BUSY) == []


def test_a_person_brings_the_trial_forward_but_the_backoff_goes_on():
    project = given(RED, RED, RED)
    (asked,) = faults.tried_at_once(project, NOW)
    project = evolve_project(project, asked)
    assert faults.is_due(project.stalls[faults.VERIFY], CONFIG, NOW)
    assert faults.tried_at_once(project, NOW) == []
    (again,) = faults.held(project, CONFIG, NOW, faults.VERIFY, RED)
    assert again.stall.retry_at == NOW + timedelta(seconds=40)


@pytest.mark.parametrize(
    "text",
    ["22:00-07:00", "22-7", " 22:00 – 7:00 ", "10pm-7am", "10 P.M. to 7 A.M.", "22.00-07.00", "22h00-7h00"],
)
def test_hours_are_read_as_people_write_them(text):
    assert parse_hours(text) == (22 * 60, 7 * 60)


@pytest.mark.parametrize(
    "text", ["", "22:00", "10-7am", "25:00-7:00", "22:60-7:00", "13pm-7am", "7-7", "night"]
)
def test_unclear_hours_are_not_guessed(text):
    assert parse_hours(text) is None


@pytest.fixture
def in_new_york(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("hours", "now", "opens"),
    [
        ("22:00-07:00", "2031-06-01T23:00-04:00", "2031-06-01T23:00-04:00"),
        ("22:00-07:00", "2031-06-01T06:59:59-04:00", "2031-06-01T06:59:59-04:00"),
        ("22:00-07:00", "2031-06-01T07:00-04:00", "2031-06-01T22:00-04:00"),
        ("09:00-17:00", "2031-06-01T17:00-04:00", "2031-06-02T09:00-04:00"),
        ("00:00-24:00", "2031-06-01T17:00-04:00", "2031-06-01T17:00-04:00"),
        ("09:00-17:00", "2031-03-08T18:00-05:00", "2031-03-09T09:00-04:00"),
        ("01:30-05:00", "2031-11-02T01:10-05:00", "2031-11-02T01:30-05:00"),
    ],
)
def test_hours_follow_the_wall_clock(in_new_york, hours, now, opens):
    assert next_opening(hours, datetime.fromisoformat(now)) == datetime.fromisoformat(opens)
