"""Holds and fallback."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.repo import LANDED, WRITE, claude_says

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)
TEN = [f"t{number}" for number in range(10)]


def test_ten_tasks_on_a_limited_account_cost_one_launch(repo):
    repo.agent("a", "limit 3600")
    repo.agent("b")
    repo.add(*TEN, agents=["a"])
    repo.add("other", agents=["b"])
    repo.project.run(loop=True, parallel=1)
    repo.project.cycle()
    assert repo.launches() == [("a", "t0"), ("b", "other")]
    assert repo.states() == dict.fromkeys(TEN, "todo") | {"t0": "deferred", "other": "done"}
    assert "waits for a (rate_limit until" in repo.project.task("t1").reason


def test_a_quota_without_a_time_holds_until_it_is_cleared(repo):
    repo.agent("a", f'[ $SPECDOJO_TASK = one ] && fail "Credit balance is too low"; {WRITE}')
    repo.add("one", "two")
    repo.project.cycle()
    assert not repo.project.cycle().events
    assert "Credit balance is too low" in repo.cli("agent", "list")
    assert "Lifted" in repo.cli("agent", "clear", "a")
    repo.project.cycle()
    assert repo.states() == {"one": "blocked", "two": "done"}


def test_another_agent_takes_over_in_the_same_worktree_with_a_note(repo):
    repo.agent("a", f"{WRITE}; limit 3600")
    repo.agent("b")
    repo.add("one")
    repo.project.run()
    assert repo.landed("one.txt") == "one by a\none by b"
    assert repo.types("one") == ["added", "claimed", "switched", *LANDED]
    for part in ("Do one", "a met a limit (rate_limit)", "- one.txt"):
        assert part in repo.prompt("one", 2)


def test_an_agent_on_the_same_account_is_no_fallback(repo):
    repo.agent("a", "limit 3600", account="shared")
    repo.agent("b", account="shared")
    repo.add("one")
    repo.project.cycle()
    assert repo.launches() == [("a", "one")]


def test_a_limit_on_one_model_leaves_the_rest_of_the_account_free(repo):
    repo.agent("opus", 'fail "You\'ve hit your Opus limit · resets Jun 4, 2pm (UTC)"', account="shared")
    repo.agent("sonnet", account="shared")
    repo.add("one", "two")
    with freeze_time(NOON):
        repo.project.cycle()
    assert repo.launches() == [("opus", "one"), ("sonnet", "one"), ("sonnet", "two")]


def test_with_every_agent_limited_the_earliest_resumable_limit_is_recorded(repo):
    repo.agent("late", "limit 7200")
    repo.agent("soon", f"[ $SPECDOJO_ATTEMPT = 2 ] && limit 600; {WRITE}")
    repo.agent("spent", 'fail "You\'ve hit your weekly limit · resets 12:01pm (UTC)"')
    repo.add("one")
    with freeze_time(NOON) as time:
        repo.project.run()
        task = repo.project.task("one")
        assert (task.actor, task.kind, task.due_at) == ("soon", "rate_limit", NOON + timedelta(minutes=10))
        time.move_to(task.due_at)
        repo.project.resume_due()
    assert repo.landed("one.txt") == "one by soon"


def test_a_due_task_still_waits_for_its_held_account(repo):
    repo.agent("a", "limit 3600")
    repo.add("one", "two")
    repo.project.claim("two")
    repo.project.block("two", kind="rate_limit", resume_at=datetime(2020, 1, 1, tzinfo=UTC))
    repo.project.run("one")
    assert not repo.project.resume_due().events
    assert repo.project.task("two").waiting_for.startswith("a (rate_limit")


@pytest.mark.parametrize(
    ("error", "state"),
    [("429 Too Many Requests; retry-after: 3600", "deferred"), ("Credit balance is too low", "blocked")],
)
def test_a_hold_that_begins_during_setup_prevents_the_launch_and_costs_that_task_nothing(repo, error, state):
    wait_for_hold = f'until grep -q held "{repo.log}"; do sleep 0.02; done'
    repo.configure(setup=f"[ $SPECDOJO_TASK = one ] || {wait_for_hold}")
    repo.agent("a", f"[ $SPECDOJO_TASK = two ] || fail '{error}'; {WRITE}")
    repo.add("one", "two")
    repo.project.cycle(parallel=2)
    assert repo.launches() == [("a", "one")]
    assert repo.states() == {"one": state, "two": "todo"}
    repo.project.clear("a")
    repo.project.cycle()
    assert (repo.landed("two.txt"), "Hand-over" in repo.prompt("two", 1)) == ("two by a", False)


def test_max_concurrency_sends_the_next_task_to_the_next_agent(repo):
    repo.agent("a", f"hang; {WRITE}", max_concurrency=1)
    repo.agent("b", f'touch "$TOP/go"; {WRITE}')
    repo.add("one", "two")
    repo.project.run(parallel=2)
    assert sorted(repo.launches()) == [("a", "one"), ("b", "two")]


def test_a_missing_program_is_named_and_costs_no_task(repo):
    repo.agent("a", command=["no-such-agent"])
    repo.add("one")
    for options in ([], ["--dry-run"]):
        assert "`no-such-agent` was not found" in repo.cli("exec", "run", "--auto", *options, code=1)
    assert repo.states() == {"one": "todo"}
    repo.agent("b")
    assert "Would start one with b" in repo.cli("exec", "run", "--auto", "--dry-run")
    repo.cli("exec", "run", "--auto")
    assert repo.states() == {"one": "done"}


@pytest.mark.parametrize("ceiling", [90, {"session": 90, "weekly": 99}, {"Session": "90"}])
def test_stop_at_percent_leaves_the_rest_of_a_window_to_its_owner(repo, ceiling):
    resets = NOON + timedelta(hours=1)
    info = {"status": "allowed_warning", "resetsAt": int(resets.timestamp()), "rateLimitType": "five_hour"}
    event = {"type": "rate_limit_event", "rate_limit_info": info | {"utilization": 0.91}}
    script = f"{WRITE}; echo '{json.dumps(event)}'; {claude_says()}"
    repo.agent("a", script, provider="claude", stop_at_percent=ceiling)
    repo.add("one", "two")
    with freeze_time(NOON) as time:
        assert repo.project.cycle().started == ["one"]
        assert "91%" in repo.project.task("two").reason
        time.move_to(resets)
        assert repo.project.cycle().started == ["two"]


def test_a_users_pattern_makes_a_limit_of_new_words(repo):
    repo.configure(cooldown={"session_limit": "1h"})
    repo.agent("a", 'fail "the well is dry"', limit_patterns={"well is (dry|empty)": "session_limit"})
    repo.add("one")
    repo.project.run()
    assert repo.states() == {"one": "deferred"}
    assert repo.json("exec", "classify", "one")["kind"] == "session_limit"


def test_a_conversation_is_continued_by_id_or_begun_afresh_if_it_is_gone(repo):
    script = f"""echo "$@" >> "$TOP/argv"
    case $SPECDOJO_ATTEMPT in
      1) echo "API Error: Request rejected (429) · Please try again in 0s"; exit 1;;
      2) fail "No conversation found with session ID: x";;
      *) {WRITE}; {claude_says()};;
    esac"""
    repo.agent("a", script, provider="claude", args=["--model", "opus"])
    repo.configure(cooldown={"rate_limit": "0s"})
    repo.add("one")
    repo.project.run()
    repo.project.unblock("one")
    repo.project.resume_due()
    begun, resumed, afresh = (line.split() for line in (repo.top / "argv").read_text().splitlines())
    conversation = begun[begun.index("--session-id") + 1]
    assert resumed[resumed.index("--resume") + 1] == conversation
    assert afresh[afresh.index("--session-id") + 1] != conversation
    assert all("opus" in argv and "acceptEdits" in argv for argv in (begun, resumed, afresh))
    assert "Do one" not in repo.prompt("one", 2)
    assert "Do one" in repo.prompt("one", 3)
    assert repo.states() == {"one": "done"}


def test_a_hold_that_ended_long_ago_is_nothing_to_defer_on(repo):
    repo.agent("a", "[ $SPECDOJO_TASK = early ] && limit 60; exit 124")
    repo.agent("b", f"[ $SPECDOJO_TASK = early ] || exit 124; {WRITE}")
    repo.add("early")
    with freeze_time(NOON) as time:
        repo.project.cycle()
        time.tick(3600)
        repo.add("slow")
        repo.project.cycle()
    assert repo.types("slow") == ["added", "claimed", "switched", "blocked"]
    assert repo.states()["slow"] == "blocked"


def test_unblock_leaves_a_hold_of_another_kind_in_force(repo):
    repo.agent()
    repo.add("brief", "weekly")
    for task, kind, days in (("brief", "rate_limit", 1), ("weekly", "quota_exhausted", 6)):
        repo.project.claim(task)
        repo.project.block(task, kind=kind, resume_at=datetime.now(UTC) + timedelta(days=days), agent="a")
    repo.project.unblock("brief")
    assert not repo.project.cycle().events


def test_the_first_quota_to_reset_can_be_scheduled_whatever_was_done_before(repo):
    for name, day in (("a", 4), ("b", 6)):
        repo.agent(name, f'fail "You\'ve hit your weekly limit · resets Jun {day}, 2pm (UTC)"')
    repo.add("one")
    with freeze_time(NOON):
        repo.project.run()
        repo.project.unblock("one", at=NOON + timedelta(hours=1))
        assert repo.project.agents()[0].hold.ends_at == NOON + timedelta(hours=1)
        repo.project.block("one")
        repo.project.unblock("one", at="reset")
        reset = datetime(2030, 6, 4, 14, 1, tzinfo=UTC)
        assert repo.project.task("one").due_at == repo.project.agents()[0].hold.ends_at == reset


def test_a_fallback_that_is_not_logged_in_does_not_cost_the_resume(repo):
    repo.agent("a", f"first && limit 3600; {WRITE}")
    repo.agent("b", 'fail "Not logged in · Please run /login"')
    repo.add("one")
    repo.project.cycle()
    assert repo.states() == {"one": "deferred"}
    assert "Not logged in" in repo.cli("exec", "history", "one")
    with freeze_time(datetime.now(UTC) + timedelta(seconds=3602)):
        repo.project.resume_due()
    assert (repo.launches()[-1], repo.states()) == (("a", "one"), {"one": "done"})


def test_an_agent_that_is_disabled_in_mid_run_is_no_fallback(repo):
    repo.agent("a", "hang; limit 3600")
    repo.agent("b")
    repo.add("one")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    repo.agent("b", enabled=False)
    repo.let_go()
    runner.wait()
    assert repo.launches() == [("a", "one")]


def test_a_limit_counts_even_if_the_agent_then_ends_as_if_by_a_signal(repo):
    result = {"type": "result", "is_error": True, "result": "You've hit your 5-hour limit · resets 2pm (UTC)"}
    (repo.top / "result").write_text(json.dumps(result) + "\n")
    repo.agent("a", 'cat "$TOP/result"; exit 143', provider="claude")
    repo.add("one")
    with freeze_time(NOON):
        repo.project.cycle()
    assert (repo.project.task("one").kind, len(repo.launches())) == ("session_limit", 1)


def test_a_delay_of_zero_that_recurs_backs_off(repo):
    repo.agent("a", "limit 0")
    repo.add("one")
    with freeze_time(NOON + timedelta(seconds=0.5)) as time:
        repo.project.cycle()
        time.tick(1)
        repo.project.cycle()
    assert repo.project.task("one").due_at == NOON + timedelta(seconds=62)


def test_waiting_for_a_task_for_a_person_is_refused(repo):
    repo.agent()
    repo.add("review", human=True)
    assert "waits for a person" in repo.cli("exec", "run", "--task", "review", "--wait", code=1)


def test_a_ceiling_for_the_week_does_not_apply_to_a_session(repo):
    info = {"status": "allowed", "resetsAt": 4_000_000_000, "rateLimitType": "five_hour", "utilization": 0.91}
    event = json.dumps({"type": "rate_limit_event", "rate_limit_info": info})
    repo.agent(
        "a", f"{WRITE}; echo '{event}'; {claude_says()}", provider="claude", stop_at_percent={"weekly": 50}
    )
    repo.add("one", "two")
    assert repo.project.cycle().started == ["one", "two"]


@pytest.mark.parametrize(("rule", "hour"), [("JST-9", 6), ("EST5EDT,M3.2.0,M11.1.0", 19), ("Asia/Tokyo", 6)])
def test_a_reset_is_read_in_the_agents_own_zone(repo, rule, hour):
    repo.agent(script='fail "5-hour limit reached ∙ resets 3pm"', env={"TZ": rule})
    repo.add("one")
    with freeze_time(NOON):
        repo.project.cycle()
    assert repo.project.task("one").resume_at.hour == hour
