"""Kills, signals and timeouts."""

import os
import signal
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from freezegun import freeze_time

from tests.repo import LANDED, WRITE, claude_says, wait_until


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def orphan(repo, *command):
    """Starts a runner, and kills it once something hangs. Returns the pid of that."""
    runner = repo.start(*command or ("exec", "run", "--auto"))
    pid = repo.hanging_agent()
    runner.kill()
    runner.wait()
    return pid


def finish(repo, pid):
    """Lets a hanging job end, and waits until its wrapper has recorded that."""
    wrapper = os.getpgid(pid)
    repo.let_go()
    wait_until(lambda: gone(wrapper))


def kill_group(pid):
    members = [p.pid for p in psutil.Process(os.getpgid(pid)).children(recursive=True)]
    os.killpg(os.getpgid(pid), signal.SIGKILL)
    wait_until(lambda: all(map(gone, members)))


HANG = 'TOP="$HOME/.."; echo $$ > "$TOP/pid"; until [ -e "$TOP/go" ]; do sleep 0.02; done'


@pytest.mark.parametrize("tick", [("resume", "--due"), ("run", "--auto"), ("cycle",)])
def test_an_agent_outlives_its_runner_and_the_next_tick_adopts_its_work(repo, tick):
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one")
    agent = orphan(repo)
    repo.cli("exec", *tick)
    assert repo.states() == {"one": "doing"}
    finish(repo, agent)
    repo.cli("exec", *tick)
    assert repo.landed("one.txt") == "one by a"
    assert repo.types("one") == ["added", "claimed", *LANDED]


def test_an_adopted_limit_is_timed_from_the_agents_exit_and_holds_before_any_launch(repo):
    repo.agent(script="hang; limit 7200")
    repo.add("one", "two")
    finish(repo, orphan(repo))
    exited = datetime.now(UTC)
    with freeze_time(exited + timedelta(hours=1)):
        repo.project.cycle(parallel=2)
    assert abs(repo.project.task("one").resume_at - exited - timedelta(hours=2)) < timedelta(minutes=5)
    assert repo.launches() == [("a", "one")]


@pytest.mark.parametrize("tick", ["resume_due", "run", "cycle"])
def test_when_runner_and_agent_both_die_the_task_resumes_in_its_worktree(repo, tick):
    repo.agent(script=f"{WRITE}; first && hang; true")
    repo.add("one")
    kill_group(orphan(repo))
    getattr(repo.project, tick)()
    assert repo.landed("one.txt") == "one by a\none by a"
    assert repo.types("one") == ["added", "claimed", "interrupted", "resumed", *LANDED]


def test_an_agent_is_live_even_without_runner_and_wrapper(repo):
    repo.agent(script=f"first && hang; {WRITE}")
    repo.add("one")
    agent = orphan(repo)
    os.kill(os.getpgid(agent), signal.SIGKILL)
    with freeze_time(datetime.now(UTC) + timedelta(days=30), ignore=["specdojo.system.process"]):
        assert not repo.project.cycle().events
    assert len(repo.launches()) == 1


def test_due_tasks_that_a_killed_tick_had_not_started_are_still_due(repo):
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one", "two")
    for task in ("one", "two"):
        repo.project.claim(task)
        repo.project.block(task, kind="rate_limit", resume_at=datetime(2020, 1, 1, tzinfo=UTC))
    finish(repo, orphan(repo, "exec", "resume", "--due"))
    repo.project.resume_due()
    assert repo.states() == {"one": "done", "two": "done"}


def test_a_task_that_keeps_dying_is_given_up(repo):
    repo.configure(max_interruptions=2)
    repo.agent(script="kill -KILL 0")
    repo.add("one")
    repo.project.cycle()
    assert len(repo.launches()) == 3
    assert "max_interruptions" in repo.project.task("one").reason


def test_an_agent_that_alone_is_killed_is_taken_to_be_out_of_memory(repo):
    repo.agent(script="kill -KILL $$")
    repo.add("one")
    repo.project.run()
    assert repo.project.task("one").kind == "oom"


def test_a_hook_that_lost_its_runner_is_stopped_and_the_work_is_committed_once(repo):
    script = repo.path / ".git" / "hooks" / "pre-commit"
    script.write_text(f'#!/bin/sh\ntouch litter; if mkdir "$HOME/once"; then {HANG}; fi\n')
    script.chmod(0o755)
    repo.agent()
    repo.add("one")
    pid = orphan(repo)
    repo.project.cycle()
    assert gone(pid)
    assert repo.types("one") == ["added", "claimed", *LANDED]
    assert repo.git("log", "--format=%s", "--name-only", "main~..").split("\n") == ["Do one", "", "one.txt"]


@pytest.mark.parametrize("step", ["setup", "verify"])
def test_a_setup_or_verify_that_lost_its_runner_is_stopped_and_done_again(repo, step):
    repo.configure(**{step: f'touch litter; [ -e "$HOME/again" ] || {{ touch "$HOME/again"; {HANG}; }}'})
    repo.agent()
    repo.add("one")
    pid = orphan(repo)
    repo.project.cycle()
    assert gone(pid)
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README.md", "one.txt"]
    assert len(repo.launches()) == 1


def test_lock_files_of_a_killed_git_do_not_strand_the_task(repo):
    locks = '"$(git rev-parse --git-path index.lock)" "$(git rev-parse --git-path refs/heads/exec/one.lock)"'
    repo.agent(script=f"{WRITE}; touch {locks}")
    repo.add("one")
    repo.project.run()
    assert repo.states() == {"one": "done"}


def test_a_timeout_ends_the_whole_group_and_holds_no_account(repo):
    repo.configure(timeout="1s")
    repo.agent(script=f'[ $SPECDOJO_TASK = two ] || {{ sleep 100 & echo $! > "$TOP/child"; hang; }}; {WRITE}')
    repo.add("one")
    repo.project.run()
    assert gone(int((repo.top / "child").read_text()))
    assert repo.project.task("one").kind == "timeout"
    assert repo.project.agents()[0].hold is None


def test_a_tick_enforces_the_deadline_of_an_orphan(repo):
    repo.agent(script="hang")
    repo.add("one")
    agent = orphan(repo)
    repo.configure(timeout="1ms", cooldown={"timeout": "1h"})
    repo.project.resume_due()
    task = repo.project.task("one")
    assert (gone(agent), task.state, task.kind) == (True, "deferred", "timeout")


def test_background_processes_neither_hang_nor_strand_a_task(repo, tmp_path):
    daemon = (
        f"{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(60)'"
    )
    script = f'sleep 100 & echo $! > "$TOP/child"; {daemon} > "$TOP/daemon" & until [ -s "$TOP/daemon" ]; do :; done'
    repo.agent(script=f"first && {{ {script}; past_limit; }}; {WRITE}")
    repo.add("one")
    repo.project.cycle()
    repo.when_due("one")
    assert repo.states() == {"one": "done"}
    assert gone(int((tmp_path / "child").read_text()))


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_a_signal_stops_the_agents_and_leaves_their_tasks_resumable(repo, number, code):
    repo.configure(max_interruptions=0)
    repo.agent(script=f"{WRITE}; first && hang; true")
    repo.add("one", "two")
    runner = repo.start("exec", "run", "--auto", "--loop")
    agent = repo.hanging_agent()
    runner.send_signal(number)
    assert runner.wait() == code
    assert gone(agent)
    assert repo.states() == {"one": "deferred", "two": "todo"}
    repo.project.resume_due()
    assert repo.landed("one.txt") == "one by a\none by a"


@pytest.mark.parametrize(
    ("verb", "state"), [("cancel", "cancelled"), ("release", "todo"), ("block", "blocked")]
)
def test_taking_a_task_away_stops_its_agent_and_keeps_its_work(repo, verb, state):
    repo.agent(script=f"{WRITE}; hang")
    repo.add("one")
    runner = repo.start("exec", "run", "--auto")
    agent = repo.hanging_agent()
    getattr(repo.project, verb)("one")
    assert gone(agent)
    assert runner.wait() == 0
    assert repo.states() == {"one": state}
    assert (repo.worktree("one") / "one.txt").read_text() == "one by a\n"


def test_an_agent_that_ignores_sigterm_and_leaves_its_group_is_still_stopped(repo):
    program = "import os, signal, time; os.setsid(); signal.signal(15, signal.SIG_IGN); print(os.getpid(), flush=True)"
    repo.agent(script=f"{sys.executable} -c '{program}; time.sleep(60)' > \"$TOP/pid\"")
    repo.add("one")
    agent = orphan(repo)
    repo.project.release("one")
    assert wait_until(lambda: gone(agent), seconds=5)


def test_work_that_is_cancelled_during_verify_never_lands(repo):
    repo.configure(verify=HANG)
    repo.agent()
    repo.add("one")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    repo.project.cancel("one")
    runner.wait()
    assert not (repo.path / "one.txt").exists()
    assert repo.landed("one.txt", "refs/specdojo/tasks/one") == "one by a"


def test_an_interrupted_task_is_due_even_if_the_clock_is_set_back(repo):
    repo.agent(script=f"first && kill -KILL 0; {WRITE}")
    repo.add("one")
    repo.project.run()
    assert repo.states() == {"one": "deferred"}
    with freeze_time("2001-01-01"):
        repo.project.resume_due()
    assert repo.types("one") == ["added", "claimed", "interrupted", "resumed", *LANDED]


def test_a_run_is_adopted_even_if_its_agent_has_left_the_configuration(repo):
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one")
    finish(repo, orphan(repo))
    repo.configure(agents={})
    repo.project.resume_due()
    assert repo.states() == {"one": "done"}


def test_a_tool_that_an_earlier_agent_detached_is_ended_before_the_next_agent_starts(repo):
    program = (
        "import os, time; os.setsid(); os.closerange(2, 99); print(os.getpid(), flush=True); time.sleep(60)"
    )
    detach = f'{sys.executable} -c \'{program}\' > "$TOP/tool" & until [ -s "$TOP/tool" ]; do :; done'
    repo.agent("a", f"{detach}; limit 3600")
    repo.agent("b")
    repo.add("one")
    repo.project.run()
    assert wait_until(lambda: gone(int((repo.top / "tool").read_text())), seconds=5)


def test_a_task_that_was_blocked_in_mid_run_resumes_its_conversation(repo):
    repo.agent(script=f'echo "$@" >> "$TOP/argv"; first && hang; {WRITE}; {claude_says()}', provider="claude")
    repo.add("one")
    orphan(repo)
    repo.project.block("one")
    repo.project.unblock("one")
    repo.project.resume_due()
    begun, resumed = (line.split() for line in (repo.top / "argv").read_text().splitlines())
    assert resumed[resumed.index("--resume") + 1] == begun[begun.index("--session-id") + 1]


def test_a_dry_run_names_the_task_of_a_dead_runner_and_leaves_it_alone(repo):
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one")
    orphan(repo)
    assert "The runner of one has died" in repo.cli("exec", "cycle", "--dry-run")
    assert repo.types("one") == ["added", "claimed"]
