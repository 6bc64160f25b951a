"""From a queued task to a commit on the base."""

from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from specdojo import RefusedError
from tests.repo import LANDED, WRITE

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)
SESSION = 'fail "You\'ve hit your session limit · resets 2030-06-01T14:00:00Z"'
WEEKLY = 'fail "You\'ve hit your weekly limit · resets 2030-06-04T14:00:00Z"'
RESET = NOON + timedelta(hours=2)


def test_a_task_lands_on_the_base_and_leaves_nothing_behind(repo):
    repo.agent()
    repo.add("one")
    assert "1 done" in repo.cli("exec", "run", "--auto")
    assert (repo.path / "one.txt").read_text() == "one by a\n"
    assert repo.prompt("one", 1).startswith("Do one\n")
    assert repo.project.task("one").commit == repo.git("rev-parse", "main")
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert not list((repo.top / "repo.worktrees").iterdir())


def test_a_dependent_starts_from_the_work_that_it_waited_for(repo):
    repo.agent(script='ls *.txt > "$SPECDOJO_TASK.saw" 2>/dev/null; ' + WRITE)
    repo.add("one")
    repo.add("two", after=["one"])
    repo.project.run(parallel=2)
    assert repo.states() == {"one": "done", "two": "todo"}
    repo.project.run(loop=True)
    assert repo.landed("two.saw") == "one.txt"


def test_a_freed_slot_is_refilled_while_another_run_goes_on(repo):
    repo.agent(script=f'case $SPECDOJO_TASK in slow) hang;; last) touch "$TOP/go";; esac; {WRITE}')
    repo.add("slow", "quick", "last")
    repo.project.run(loop=True, parallel=2, strategy="fifo")
    assert set(repo.states().values()) == {"done"}


def test_a_deferral_keeps_everything_needed_to_resume(repo):
    repo.agent(script=f"{WRITE}; {SESSION}")
    repo.add("one")
    with freeze_time(NOON):
        assert not repo.project.run().failed
    event = repo.json("exec", "history", "one")["events"][-1]
    (task,) = repo.json("exec", "status")["tasks"]
    expected = {
        "actor": "a",
        "provider": "custom",
        "kind": "session_limit",
        "resume_at": "2030-06-01T14:00:00Z",
        "resume_source": "provider_reset",
        "due_at": "2030-06-01T14:00:00Z",
        "auto_resume": True,
        "attempts": 1,
        "worktree": str(repo.top / "repo.worktrees" / "one"),
        "reason": "You've hit your session limit · resets 2030-06-01T14:00:00Z",
    }
    assert event.items() >= (expected | {"type": "blocked", "retryable": True}).items()
    assert task.items() >= (expected | {"state": "deferred", "ready": False}).items()
    assert (repo.worktree("one") / "one.txt").exists()


def test_a_task_is_resumed_at_its_time_and_not_a_second_before(repo):
    repo.agent(script=f"{WRITE}; first && {SESSION}; true")
    repo.add("one")
    with freeze_time(NOON) as time:
        repo.project.run()
        time.move_to(RESET - timedelta(seconds=1))
        assert not repo.project.resume_due().events
        assert not repo.project.cycle().events
        with pytest.raises(RefusedError, match="deferred until"):
            repo.project.run("one")
        time.move_to(RESET)
        assert repo.project.resume_due().started == ["one"]
        assert not repo.project.resume_due().events
    assert repo.types("one") == ["added", "claimed", "blocked", "resumed", *LANDED]
    assert repo.landed("one.txt") == "one by a\none by a"


def test_a_time_printed_without_seconds_is_due_a_minute_later(repo):
    repo.agent(script='fail "5-hour limit reached · resets 2pm (UTC)"')
    repo.add("one")
    with freeze_time(NOON):
        repo.project.run()
    task = repo.project.task("one")
    assert (task.resume_at, task.due_at) == (RESET, RESET + timedelta(minutes=1))


@pytest.mark.parametrize(
    ("script", "state", "last"),
    [
        (WRITE, "done", "completed"),
        ("limit 60", "deferred", "redeferred"),
        ("fail broken", "blocked", "blocked"),
    ],
)
def test_a_resumed_run_ends_in_the_right_state_though_no_time_passes(repo, script, state, last):
    repo.agent(script=f"first && limit 60; {script}")
    repo.add("one")
    with freeze_time(NOON) as time:
        repo.project.run()
        time.tick(60)
        assert repo.project.resume_due().failed == (state == "blocked")
    task = repo.project.task("one")
    assert (task.state, task.attempts, repo.types("one")[-1]) == (state, 2, last)


def test_an_ordinary_failure_exits_1_and_is_not_resumed(repo):
    repo.agent(script='fail "FAILED test_x.py:1429"')
    repo.add("one")
    assert "test_x.py:1429" in repo.cli("exec", "run", "--auto", code=1)
    repo.cli("exec", "cycle")
    task = repo.project.task("one")
    assert (task.state, task.kind, task.auto_resume, task.attempts) == ("blocked", None, False, 1)


@pytest.mark.parametrize(
    ("script", "kind", "resume_at"),
    [
        (WEEKLY, "quota_exhausted", NOON + timedelta(days=3, hours=2)),
        ('fail "Credit balance is too low"', "quota_exhausted", None),
        ('fail "429 Too Many Requests"', "rate_limit", None),
    ],
)
def test_no_tick_starts_a_quota_or_a_limit_without_a_time(repo, script, kind, resume_at):
    repo.configure(
        cooldown={"quota_exhausted": "1s"}, routines={"r": {"action": "exec-cycle", "interval": "1m"}}
    )
    repo.agent(script=script)
    repo.add("one")
    with freeze_time(NOON) as time:
        repo.project.run()
        time.tick(timedelta(days=400))
        for tick in (repo.project.resume_due, repo.project.cycle, repo.project.run_routines):
            assert not tick().events
    task = repo.project.task("one")
    assert (task.state, task.kind, task.resume_at, task.due_at) == ("blocked", kind, resume_at, None)


def test_only_a_configured_cooldown_supplies_a_time(repo):
    repo.configure(cooldown={"rate_limit": "1 hour 30 minutes"})
    repo.agent(script='fail "429 Too Many Requests"')
    repo.add("one")
    with freeze_time(NOON):
        repo.project.run()
    task = repo.project.task("one")
    assert (task.resume_at, task.resume_source) == (NOON + timedelta(minutes=90), "cooldown_policy")


def test_a_person_can_schedule_a_quota_for_its_reset(repo):
    repo.agent(script=f"first && {WEEKLY}; {WRITE}")
    repo.add("one")
    with freeze_time(NOON) as time:
        repo.project.run()
        repo.project.unblock("one", at="reset")
        time.move_to("2030-06-04T13:59:59Z")
        assert not repo.project.resume_due().events
        time.tick(1)
        repo.project.resume_due()
    assert repo.states() == {"one": "done"}


def test_a_reset_that_keeps_being_past_backs_off_and_is_given_up(repo):
    repo.configure(max_deferrals=3)
    repo.agent(script=SESSION)
    repo.add("one")
    waits = []
    with freeze_time(RESET + timedelta(minutes=5)) as time:
        repo.project.cycle()
        while (task := repo.project.task("one")).state == "deferred":
            assert task.resume_at == RESET
            waits.append((task.due_at - task.since).total_seconds())
            time.move_to(task.due_at)
            repo.project.cycle()
    assert waits == [30, 60, 120]
    assert "max_deferrals" in task.reason


def test_no_change_is_a_block_unless_the_task_allows_it(repo):
    repo.agent(script="true")
    repo.add("strict")
    repo.add("lenient", allow_empty=True)
    repo.project.run(loop=True)
    assert repo.states() == {"strict": "blocked", "lenient": "done"}
    assert "no change" in repo.project.task("strict").reason


def test_setup_runs_once_in_a_worktree_and_what_it_and_verify_leave_is_not_committed(repo):
    repo.configure(
        setup='basename "$PWD" >> "$HOME/setups"; touch tools', verify="test -e tools && touch report"
    )
    repo.agent(script=f"test -e tools || fail 'no tools'; first && past_limit; {WRITE}")
    repo.add("one")
    repo.project.cycle()
    repo.when_due("one")
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README.md", "one.txt"]
    assert (repo.top / "home" / "setups").read_text() == "one\n@verify\n"
    assert not (repo.top / "repo.worktrees" / "one").exists()


def test_a_file_from_setup_that_the_agent_edits_is_its_work(repo):
    repo.configure(setup="echo generated > lock")
    repo.agent(script="echo edited >> lock")
    repo.add("one")
    repo.project.run()
    assert repo.landed("lock") == "generated\nedited"


def test_a_failed_setup_blocks_before_any_launch(repo):
    repo.configure(setup="echo no network; exit 3")
    repo.agent()
    repo.add("one")
    repo.project.run()
    assert "exited 3\nno network" in repo.project.task("one").reason
    assert not repo.launches()


def test_a_dry_run_shows_what_the_real_one_does_and_changes_nothing(repo):
    repo.agent()
    repo.add("short")
    repo.add("long", estimate=3)
    repo.add("next", after=["long", "short"])
    log = repo.log.read_bytes()
    assert repo.project.run(dry_run=True, strategy="fifo").started == ["short"]
    rehearsed = repo.project.run(dry_run=True, loop=True).started
    assert (repo.log.read_bytes(), repo.launches()) == (log, [])
    assert rehearsed == repo.project.run(loop=True).started == ["long", "short", "next"]


def test_a_due_task_goes_before_a_new_one(repo):
    repo.agent()
    repo.add("new", "old")
    repo.project.claim("old")
    repo.project.block("old", kind="rate_limit", resume_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert repo.project.cycle().started == ["old", "new"]


def test_the_history_reads_as_a_story(repo, monkeypatch):
    repo.agent(script=f"first && limit 7800; {WRITE}")
    repo.add("one")
    repo.project.run()
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    story = repo.cli("exec", "history", "one")
    assert "a met a limit (rate_limit):\n" in story
    assert '"429 Too Many Requests; retry-after: 7800"' in story
    assert "JST (in 2 h 10 min)" in story
    repo.project.unblock("one")
    repo.project.resume_due()
    story = repo.cli("exec", "history", "one")
    assert "resumed     by a (attempt 2, exec resume)" in story
    assert f"landed as {repo.git('rev-parse', 'main')[:10]}" in story
