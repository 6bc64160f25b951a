"""What a CLI's failure is taken for."""

from datetime import timedelta

import pytest

from tests.real_agents.project import epoch

pytestmark = pytest.mark.real_agents

HOURS = timedelta(hours=2)


def test_a_codex_weekly_window_about_to_reset_is_a_quota_and_not_a_session_limit(project, add_agent):
    codex = add_agent("codex")
    codex.will(codex.limit(HOURS, weekly=True))

    project.specdojo("exec", "run", "--auto")

    task = project.task()
    assert (task["state"], task["kind"], task["auto_resume"]) == ("blocked", "quota_exhausted", False)
    assert epoch(task["resume_at"]) == codex.reset_at


def test_without_windows_the_minute_that_codex_prints_is_read_in_the_local_zone(project, add_agent):
    codex = add_agent("codex")
    codex.will(codex.limit(HOURS, windows=False))

    project.specdojo("exec", "run", "--auto")

    task = project.task()
    minute = codex.reset_at // 60 * 60
    assert (task["state"], task["kind"]) == ("deferred", "session_limit")
    assert (epoch(task["resume_at"]), epoch(task["due_at"])) == (minute, minute + 60)


def test_claude_does_not_sleep_through_a_limit_though_the_users_environment_asks_it_to(project, add_agent):
    project.sandbox.env["CLAUDE_CODE_RETRY_WATCHDOG"] = "1"
    claude = add_agent("claude")
    claude.will(claude.limit(HOURS))

    project.specdojo("exec", "run", "--auto")

    task = project.task()
    assert (task["state"], task["kind"]) == ("deferred", "session_limit")
    assert epoch(task["resume_at"]) == claude.reset_at


@pytest.mark.parametrize(
    ("provider", "advice"),
    [
        ("claude", "/login"),
        ("codex", "codex login"),
        ("gemini", "GEMINI_API_KEY"),
        ("opencode", "opencode auth login"),
        ("copilot", "copilot login"),
    ],
)
def test_a_login_failure_says_how_to_log_in_and_spares_the_next_task(project, add_agent, provider, advice):
    model = add_agent(provider)
    model.will(model.refuse_login())
    project.specdojo("task", "add", "next", "--prompt", "Do the next thing.")

    project.specdojo("exec", "run", "--auto", "--loop", "--parallel=1", "--strategy=fifo", status=1)

    task = project.task()
    assert (task["state"], task["resume_at"]) == ("deferred", None)
    assert advice in task["reason"]
    assert project.task("next")["state"] == "todo"
