"""`pause`, `unpause` and `hours`."""

from datetime import UTC, datetime, timedelta

from freezegun import freeze_time

from tests.repo import WRITE

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)


def test_a_pause_starts_and_resumes_nothing_until_it_is_ended(repo):
    repo.agent(script=f"[ $SPECDOJO_TASK = one ] && first && limit 60; {WRITE}")
    repo.add("one", "two")
    repo.project.cycle()
    repo.cli("pause")
    with freeze_time(NOON):
        assert not repo.project.cycle().events
        assert "specdojo unpause" in repo.cli("exec", "status")
        repo.cli("unpause")
        repo.project.cycle()
    assert repo.states() == {"one": "done", "two": "done"}


def test_a_pause_for_a_time_ends_by_itself(repo):
    repo.agent()
    repo.add("one")
    with freeze_time(NOON) as clock:
        repo.project.pause(duration=timedelta(hours=2))
        clock.tick(2 * 3600 - 1)
        assert not repo.project.cycle().events
        clock.tick(1)
        repo.project.cycle()
    assert repo.states() == {"one": "done"}


def test_a_run_under_way_finishes_during_a_pause(repo):
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one", "two")
    runner = repo.start("exec", "cycle")
    repo.hanging_agent()
    repo.cli("pause")
    repo.let_go()
    assert runner.wait(30) == 0
    assert repo.states() == {"one": "done", "two": "todo"}


def test_pausing_now_stops_the_agent_and_keeps_its_work(repo):
    repo.configure(max_interruptions=0)
    repo.agent(script=f"{WRITE}; first && hang; true")
    repo.add("one")
    runner = repo.start("exec", "cycle")
    repo.hanging_agent()
    repo.cli("pause", "--now")
    runner.wait(30)
    assert repo.states() == {"one": "deferred"}
    repo.project.unpause()
    repo.project.cycle()
    assert repo.landed("one.txt").splitlines() == ["one by a"] * 2


def test_a_task_that_is_named_runs_despite_a_pause_and_the_hours(repo):
    repo.configure(hours="22:00-07:00")
    repo.agent()
    repo.add("one", "two")
    with freeze_time(NOON):
        repo.project.pause()
        repo.project.run("one")
    assert repo.states() == {"one": "done", "two": "todo"}


def test_outside_the_hours_nothing_starts(repo):
    local = datetime.now().astimezone()
    repo.configure(hours=f"{local + timedelta(hours=3):%H:%M}-{local + timedelta(hours=5):%H:%M}")
    repo.agent()
    repo.add("one")
    assert not repo.project.cycle().events
    repo.configure(hours=f"{local - timedelta(hours=2):%H:%M}-{local + timedelta(hours=2):%H:%M}")
    repo.project.cycle()
    assert repo.states() == {"one": "done"}


def test_a_command_that_names_its_task_heeds_a_pause_that_comes_later(repo):
    repo.agent(script="hang")
    repo.add("one")
    runner = repo.start("exec", "run", "--task", "one", "--loop")
    repo.hanging_agent()
    repo.cli("pause", "--now")
    runner.wait(30)
    assert (repo.states(), len(repo.launches())) == ({"one": "deferred"}, 1)


def test_a_wait_ends_at_a_pause_with_no_end_though_verify_is_broken(repo):
    repo.configure(verify="false")
    repo.agent()
    repo.add("one")
    repo.project.cycle()
    repo.project.pause()
    assert "Paused" in repo.start("exec", "cycle", "--wait").communicate(timeout=30)[0]
