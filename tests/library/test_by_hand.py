"""Tasks that people, or other programs, move themselves."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest

import specdojo
from specdojo import InputError, RefusedError

PAST, FUTURE = datetime(2020, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)


def defer(repo, task, until=PAST):
    repo.add(task)
    repo.project.claim(task, by="worker")
    repo.project.block(task, kind="session_limit", resume_at=until)


def test_a_task_claimed_by_hand_stays_with_its_holder(repo):
    repo.agent()
    repo.add("one")
    repo.project.claim("one", by="worker")
    assert not repo.project.cycle().events
    for attempt in (repo.project.claim, repo.project.complete, repo.project.block):
        with pytest.raises(RefusedError, match="claimed by worker"):
            attempt("one", by="other")
    repo.project.complete("one", by="worker")
    assert repo.states() == {"one": "done"}


def test_a_task_cannot_be_claimed_before_its_dependencies_or_its_time(repo):
    defer(repo, "one", FUTURE)
    repo.add("two", after=["one"])
    with pytest.raises(RefusedError, match="waits for one"):
        repo.project.claim("two")
    with pytest.raises(RefusedError, match="deferred until"):
        repo.project.claim("one")
    assert repo.project.claim_due() is None


def test_a_note_changes_neither_state_nor_holder_nor_deferral(repo):
    defer(repo, "deferred", FUTURE)
    repo.add("held")
    repo.project.claim("held", by="worker")
    before = repo.project.status()
    for task in ("deferred", "held"):
        repo.project.note(task, "hello", by="other")
    assert repo.project.status() == before


def test_a_block_after_an_unblock_is_not_resumed(repo):
    repo.agent()
    defer(repo, "one")
    repo.project.unblock("one")
    repo.project.block("one", msg="wait for me")
    assert not repo.project.resume_due().events


def test_a_cancelled_dependency_is_not_met_and_a_reopened_one_is_unmet_again(repo):
    repo.add("one")
    repo.add("two", after=["one"])
    repo.project.cancel("one")
    assert not repo.project.task("two").ready
    for verb in ("reopen", "claim", "complete"):
        getattr(repo.project, verb)("one")
    assert repo.project.task("two").ready
    repo.project.reopen("one")
    assert not repo.project.task("two").ready


def test_no_agent_takes_a_human_task_even_after_an_unblock(repo):
    repo.agent()
    repo.add("review", human=True)
    assert not repo.project.cycle().events
    for verb in ("claim", "block", "unblock"):
        getattr(repo.project, verb)("review")
    assert not repo.project.cycle().events
    assert repo.states() == {"review": "doing"}


def test_a_limit_recorded_for_an_agent_holds_its_account(repo):
    repo.agent()
    repo.add("one", "two")
    repo.project.claim("one")
    repo.project.block("one", kind="session_limit", resume_at=FUTURE, agent="a")
    assert not repo.project.cycle().events
    repo.project.unblock("one")
    assert repo.project.cycle().started == ["one", "two"]


@pytest.mark.parametrize(
    "limit",
    [
        {"kind": "sleepy"},
        {"kind": "success"},
        {"kind": "oom", "resume_at": PAST.replace(year=9999)},
        {"resume_at": PAST},
        {"kind": "oom", "resume_at": PAST.replace(tzinfo=None)},
    ],
)
def test_a_limit_that_makes_no_sense_is_refused(repo, limit):
    repo.add("one")
    repo.project.claim("one")
    with pytest.raises(InputError):
        repo.project.block("one", **limit)


def test_threads_and_processes_never_get_the_same_deferral(repo):
    tasks = [f"t{number:02}" for number in range(40)]
    for task in tasks:
        defer(repo, task)
    program = "import specdojo; p = specdojo.Project(); input()\nwhile t := p.claim_due(): print(t.id)"
    options = {"cwd": repo.path, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def in_process():
        return subprocess.Popen([sys.executable, "-c", program], **options).communicate("\n")[0].split()

    def in_thread():
        return [task.id for task in iter(repo.project.claim_due, None)]

    with ThreadPoolExecutor(8) as pool:
        takers = [pool.submit(taker) for taker in [in_process] * 3 + [in_thread] * 5]
    assert sorted(task for taker in takers for task in taker.result()) == tasks


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(specdojo, name).__doc__ for name in specdojo.__all__)
    errors = [getattr(specdojo, name) for name in specdojo.__all__ if name.endswith("Error")]
    assert all(issubclass(error, specdojo.SpecdojoError) for error in errors)


def test_the_library_works_when_it_is_first_used_under_a_frozen_clock(repo):
    program = """
import freezegun, specdojo
with freezegun.freeze_time("2030-01-01"), specdojo.Project() as project:
    project.add("one", "Do it")
    project.cycle()
    project.run_routines()
    print(project.task("one").due_at)
print(specdojo.Project().rebuild(check=True).differences)
"""
    repo.configure(routines={"r": {"action": "exec-resume", "interval": "1m"}})
    repo.agent(script="limit 60")
    done = subprocess.run([sys.executable, "-c", program], cwd=repo.path, capture_output=True, text=True)
    assert done.stdout == "2030-01-01 00:01:00+00:00\n[]\n", done.stderr


def test_the_orchestrator_example_defers_and_later_finishes_its_job(repo):
    example = Path(__file__).parents[2] / "examples" / "orchestrator" / "orchestrator.py"

    def orchestrate(script):
        command = [sys.executable, example, "sh", "-c", script]
        return subprocess.run(command, cwd=repo.path, capture_output=True, text=True, check=True).stdout

    repo.add("one", "two")
    limited = orchestrate("grep -q one || { echo '429 Too Many Requests; retry-after: 3600'; exit 1; }")
    assert limited.splitlines() == ["one: success", "two: rate_limit"]
    assert orchestrate("true") == ""
    repo.project.unblock("two")
    assert orchestrate("true") == "two: success\n"
    assert repo.states() == {"one": "done", "two": "done"}


def test_arguments_that_the_command_line_would_refuse_are_refused(repo):
    with pytest.raises(InputError, match="zero or more hours"):
        repo.add("one", estimate="2h")
    with pytest.raises(InputError, match="critical-first, fifo"):
        repo.project.run(strategy="random")
    with pytest.raises(InputError, match="1 or more"):
        repo.project.cycle(parallel=-1)


@pytest.mark.parametrize("verb", ["unblock", "release", "reopen"])
def test_queueing_a_queued_task_does_not_advise_taking_it_from_the_agents(repo, verb):
    repo.add("one")
    assert repo.cli("exec", verb, "one", code=1).endswith("It is in the queue already.\n")
