"""An agent is limited mid-task, and carries on after the reset."""

import shutil
import time
from datetime import timedelta
from pathlib import Path

import pytest

from tests.real_agents.mocks import MOCKS
from tests.real_agents.project import PROMPT, TASK, epoch

pytestmark = pytest.mark.real_agents

# Really waited for. It is about ten times what a CLI's exit and the early tick take on an idle machine.
SOON = timedelta(seconds=12)
HOURS = timedelta(hours=2)

# A note names the changed files but not what is in them, so only the conversation carries this.
EARLIER_TURN = "written before the limit"
BOTH_FILES = {"first.txt": EARLIER_TURN, "second.txt": "written after it"}


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_a_usage_limit_defers_the_task_to_the_stated_reset_and_it_resumes_then(project, add_agent, provider):
    model = add_agent(provider)

    task = run_into_limit(project, model, SOON)
    assert_early_tick_starts_nothing(project, model, task)

    assert (task["kind"], task["resume_source"]) == ("session_limit", "provider_reset")
    assert epoch(task["resume_at"]) == epoch(task["due_at"]) == model.reset_at
    assert_due_tick_continues_the_conversation(project, model, task)


@pytest.mark.parametrize("provider", ["gemini", "opencode"])
def test_a_rate_limit_defers_the_task_by_the_stated_wait_and_it_resumes_then(project, add_agent, provider):
    model = add_agent(provider)

    task = run_into_limit(project, model, SOON)
    assert_early_tick_starts_nothing(project, model, task)

    assert (task["kind"], task["resume_source"]) == ("rate_limit", "retry_after")
    assert_waits_from_the_end_of_the_run(project, model, task)
    assert_due_tick_continues_the_conversation(project, model, task)


def test_copilot_states_no_time_so_the_cooldown_defers_the_task_and_it_resumes_then(project, add_agent):
    project.configure(cooldown={"rate_limit": f"{SOON.seconds}s"})
    model = add_agent("copilot")

    task = run_into_limit(project, model, HOURS)
    assert_early_tick_starts_nothing(project, model, task)

    assert (task["kind"], task["resume_source"]) == ("rate_limit", "cooldown_policy")
    assert_waits_from_the_end_of_the_run(project, model, task)
    assert_due_tick_continues_the_conversation(project, model, task)


@pytest.mark.parametrize("provider", MOCKS)
def test_the_task_survives_a_limit_on_its_first_request_and_another_after_resuming(
    project, add_agent, provider
):
    project.configure(cooldown={"rate_limit": "2h"})
    model = add_agent(provider)
    model.will(model.limit(HOURS))
    project.specdojo("exec", "run", "--auto")

    model.will(model.write("first.txt", EARLIER_TURN), model.limit(HOURS))
    project.resume_now()
    assert PROMPT in model.first_request()
    assert project.task()["state"] == "deferred"
    assert [event["type"] for event in project.history()].count("redeferred") == 1

    model.will(model.write("second.txt", "written after it"), model.finish())
    project.resume_now()
    assert PROMPT in model.first_request()
    assert EARLIER_TURN in model.first_request()
    assert project.landed() == BOTH_FILES


@pytest.mark.parametrize("provider", MOCKS)
def test_a_lost_conversation_starts_afresh_with_a_note_and_the_work_lands(project, add_agent, provider):
    project.configure(cooldown={"rate_limit": "2h"})
    model = add_agent(provider)
    run_into_limit(project, model, HOURS)
    shutil.rmtree(model.sessions)

    project.resume_now()

    assert PROMPT in model.first_request()
    assert "first.txt" in model.first_request()
    assert EARLIER_TURN not in model.first_request()
    assert project.task()["state"] == "review"
    assert project.landed() == BOTH_FILES


@pytest.mark.parametrize(("provider", "name"), [("claude", "claude-opus-4-5"), ("codex", "gpt-6-luna")])
def test_the_model_in_the_users_args_is_still_used_after_a_resume(project, add_agent, provider, name):
    model = add_agent(provider, args=["--model", name])
    run_into_limit(project, model, HOURS)

    project.resume_now()

    assert EARLIER_TURN in model.first_request()
    assert {request["model"] for request in model.requests} == {name}
    assert project.landed() == BOTH_FILES


def run_into_limit(project, model, resets_in):
    """Return the deferred task, with the mock ready to finish it."""
    model.will(model.write("first.txt", EARLIER_TURN), model.limit(resets_in))
    project.specdojo("exec", "run", "--auto")
    model.will(model.write("second.txt", "written after it"), model.finish())

    task = project.task()
    assert (task["state"], task["auto_resume"], task["attempts"]) == ("deferred", True, 1)
    assert Path(task["worktree"], "first.txt").exists()
    return task


def assert_early_tick_starts_nothing(project, model, task):
    assert time.time() < epoch(task["resume_at"]), "the machine is too slow for an early tick: raise SOON"

    project.specdojo("exec", "resume", "--due")

    assert model.requests == []
    assert project.task() == task
    assert project.landed() == {}


def assert_waits_from_the_end_of_the_run(project, model, task):
    [blocked] = (event for event in project.history() if event["type"] == "blocked")
    started_waiting = epoch(task["resume_at"]) - SOON.seconds
    # One second more, because fractions round up.
    assert model.limited_at <= started_waiting <= epoch(blocked["at"]) + 1


def assert_due_tick_continues_the_conversation(project, model, task):
    time.sleep(max(0, epoch(task["due_at"]) - time.time()))

    project.specdojo("exec", "resume", "--due")

    assert PROMPT in model.first_request()
    assert EARLIER_TURN in model.first_request()
    assert project.landed() == BOTH_FILES
    assert (project.task()["state"], project.task()["attempts"]) == ("done", 2)
    story = [event["type"] for event in project.history()]
    assert story.count("resumed") == story.count("completed") == 1


def test_a_resumed_claude_that_is_denied_its_edit_does_not_land_the_half_done_work(project, add_agent):
    model = add_agent("claude")
    model.will(model.write("first.txt", "half"), model.limit(HOURS))
    project.specdojo("exec", "run", "--auto")

    model.will(model.write(".claude/settings.json", "{}"), model.finish("I may not write that."))
    project.specdojo("exec", "unblock", TASK)
    project.specdojo("exec", "resume", "--due", status=1)

    assert ".claude/settings.json" in project.task()["reason"]
    assert project.landed() == {}
