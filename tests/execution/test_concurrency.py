"""Ticks that overlap."""

from datetime import UTC, datetime

from tests.repo import LANDED, WRITE, wait_until


def defer(repo, *tasks):
    repo.add(*tasks)
    for task in tasks:
        repo.project.claim(task)
        repo.project.block(task, kind="session_limit", resume_at=datetime(2020, 1, 1, tzinfo=UTC))


def test_sixteen_simultaneous_ticks_start_each_of_twenty_due_tasks_once(repo):
    tasks = [f"t{number:02}" for number in range(20)]
    repo.configure(parallel=8)
    repo.agent()
    defer(repo, *tasks)
    ticks = [repo.start("exec", "resume", "--due") for _ in range(16)]
    assert [tick.wait() for tick in ticks] == [0] * 16
    assert sorted(task for _, task in repo.launches()) == tasks
    for task in tasks:
        assert repo.types(task) == ["added", "claimed", "blocked", "resumed", *LANDED]
        assert (repo.path / f"{task}.txt").read_text() == f"{task} by a\n"


def test_a_tick_neither_waits_for_another_nor_exceeds_the_projects_slots(repo):
    repo.agent(script=f"hang; {WRITE}")
    defer(repo, "one", "two")
    first = repo.start("exec", "resume", "--due")
    repo.hanging_agent()
    assert "Running: one" in repo.cli("exec", "resume", "--due")
    assert repo.states() == {"one": "doing", "two": "deferred"}
    repo.let_go()
    assert first.wait() == 0
    assert repo.states() == {"one": "done", "two": "done"}


def test_a_hung_agent_does_not_keep_other_due_work_waiting(repo):
    repo.configure(parallel=2)
    repo.agent(script=f"[ $SPECDOJO_TASK = hung ] && hang; {WRITE}")
    defer(repo, "hung", "one", "two")
    repo.start("exec", "resume", "--due")
    assert wait_until(lambda: repo.states() == {"hung": "doing", "one": "done", "two": "done"})


def test_resume_takes_a_task_once_even_if_it_is_due_again_at_once(repo):
    repo.agent(script="past_limit")
    defer(repo, "one")
    repo.project.resume_due()
    assert repo.launches() == [("a", "one")]
