"""Agents that fall silent, before their verdict or after it."""

import os
import time
from datetime import timedelta

import pytest

from specdojo.core.config import Agent, Config
from specdojo.execution.agent import patience_with
from specdojo.system.process import DetachedProcess
from specdojo.system.silence import Silence
from tests.repo import WRITE, claude_says, wait_until

SECOND, HOUR = 10**9, 3600 * 10**9
VERDICTS = {"claude": claude_says(), "custom": "verdict done Done."}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("specdojo.execution.agent._AFTER_VERDICT", timedelta(seconds=0.2))


def orphan(repo):
    runner = repo.start("exec", "cycle")
    repo.hanging_agent()
    runner.kill()
    runner.wait()


def tick_until_it_ends(repo):
    wait_until(lambda: repo.project.resume_due() and repo.states() != {"one": "doing"})


def test_silence_is_a_timeout_that_resumes_after_its_cooldown(repo):
    repo.configure(idle_timeout="300ms", cooldown={"timeout": "1h"})
    repo.agent(script="hang")
    repo.add("one")
    repo.project.cycle()
    task = repo.project.task("one")
    assert (task.state, task.kind) == ("deferred", "timeout")
    assert "idle_timeout" in task.reason


@pytest.mark.parametrize("stream", [1, 2])
def test_output_on_either_stream_keeps_an_agent_going(repo, stream):
    repo.configure(idle_timeout="1s")
    repo.agent(script=f"for n in $(seq 30); do printf . >&{stream}; sleep 0.05; done; {WRITE}")
    repo.add("one")
    repo.project.cycle()
    assert repo.states() == {"one": "done"}


@pytest.mark.parametrize(("provider", "idle"), [("claude", timedelta(minutes=30)), ("custom", None)])
def test_only_a_built_in_agent_has_an_idle_timeout_by_default(tmp_path, provider, idle):
    assert patience_with(DetachedProcess(tmp_path, "agent"), Agent(provider=provider), Config()).idle == idle


def test_setup_and_verify_may_be_silent(repo):
    repo.configure(setup="sleep 0.3", verify="sleep 0.3")
    repo.agent(script=f"{WRITE}; verdict done Done.")
    repo.configure(idle_timeout="250ms", cooldown={"timeout": "1s"})
    repo.add("one")
    repo.project.cycle(wait=True)
    assert repo.states() == {"one": "done"}


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("provider", VERDICTS)
@pytest.mark.parametrize("orphaned", [False, True])
def test_an_agent_that_hangs_after_its_verdict_is_ended_and_the_verdict_counts(repo, provider, orphaned):
    repo.agent(script=f"{WRITE}; {VERDICTS[provider]}; hang", provider=provider)
    repo.add("one")
    if orphaned:
        orphan(repo)
        tick_until_it_ends(repo)
    else:
        repo.project.cycle()
    assert repo.states() == {"one": "done"}
    assert len(repo.launches()) == 1


def test_a_verdict_counts_even_if_the_idle_timeout_comes_first(repo):
    repo.agent(script="verdict question Which?; hang")
    repo.add("one")
    orphan(repo)
    repo.configure(idle_timeout="1ms")
    tick_until_it_ends(repo)
    assert repo.project.task("one").reason == "Which?"


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("provider", "script"),
    [
        ("custom", claude_says()),
        ("custom", 'echo \'{"status": "do\' > "$SPECDOJO_RESULT"'),
        ("claude", claude_says(None)),
    ],
)
def test_an_agent_without_a_verdict_is_left_until_its_idle_timeout(repo, provider, script):
    repo.configure(idle_timeout="600ms")
    repo.agent(script=f"{script}; hang", provider=provider)
    repo.add("one")
    repo.project.run()
    assert repo.project.task("one").kind == "timeout"


def test_a_tick_ends_a_silent_orphan(repo):
    repo.agent(script="hang")
    repo.add("one")
    orphan(repo)
    repo.configure(idle_timeout="1ms")
    tick_until_it_ends(repo)
    assert repo.project.task("one").kind == "timeout"


@pytest.mark.parametrize(
    ("began", "written", "silent"),
    [
        pytest.param(-600 * SECOND, -500 * SECOND, 500, id="no nap"),
        pytest.param(-8 * HOUR - 600 * SECOND, -8 * HOUR - 500 * SECOND, 500, id="a nap after the output"),
        pytest.param(-8 * HOUR - 600 * SECOND, -500 * SECOND, 0, id="a nap before it"),
        pytest.param(HOUR - 600 * SECOND, -500 * SECOND, 500, id="the clock set back before it"),
    ],
)
def test_time_asleep_is_not_silence(tmp_path, monkeypatch, began, written, silent):
    """The job has been awake for 600 s. The other times are by the wall clock, and counted from now."""
    wall, awake = time.time_ns(), 10 * HOUR
    monkeypatch.setattr(time, "time_ns", lambda: wall)
    monkeypatch.setattr(time, "monotonic_ns", lambda: awake)
    (out := tmp_path / "out").touch()
    os.utime(out, ns=(wall + written,) * 2)
    job = [out], tmp_path / "heard", awake - 600 * SECOND, wall + began
    assert Silence(*job).length == timedelta(seconds=silent)
    wall, awake = wall + 5 * HOUR, awake + 60 * SECOND
    assert Silence(*job).length == timedelta(seconds=silent + 60)
