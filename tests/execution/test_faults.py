"""Faults that are no task's: only their owner waits, and the work goes on once they are over."""

from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.repo import WRITE, claude_says

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)
FIVE = [f"t{number}" for number in range(5)]
OUTAGES = {
    "login": "Not logged in · Please run /login",
    "network": "API Error: Unable to connect to API (ECONNREFUSED)",
    "failure": "TypeError: undefined is not a function (req_$(echo $SPECDOJO_TASK | tr 0-9 A-J)Cvh2JuWxKwcSsrb)",
}


@pytest.fixture
def clock():
    with freeze_time(NOON) as frozen:
        yield frozen


def until_mended(error):
    return f'[ -e "$TOP/go" ] || fail "{error}"; {WRITE}'


@pytest.mark.parametrize(("cause", "launches"), [("login", 1), ("network", 1), ("failure", 3)])
def test_an_agent_is_set_aside_across_ticks_and_its_tasks_go_on_once_it_works(repo, clock, cause, launches):
    repo.agent(script=until_mended(OUTAGES[cause]))
    repo.add(*FIVE)
    repo.project.cycle()
    assert not repo.project.cycle().events
    assert len(repo.launches()) == launches
    assert set(repo.states().values()) == {"todo", "deferred"}

    clock.tick(5)
    repo.project.cycle(parallel=4)
    assert len(repo.launches()) == launches + 1

    repo.let_go()
    clock.tick(10)
    repo.project.cycle(parallel=4)
    assert repo.states() == dict.fromkeys(FIVE, "done")
    assert [event.type for event in repo.project.history()].count("cleared") == 1


def test_status_has_one_line_for_one_cause_with_the_way_out(repo):
    repo.agent("a", 'echo "Not logged in · Please run /login"; exit 1', provider="claude")
    repo.add(*FIVE)
    repo.project.cycle()
    status = repo.cli("exec", "status")
    assert status.count("Not logged in") == 1
    assert "5 tasks" in status
    assert "specdojo exec retry" in status
    assert "not logged in, tried again at" in repo.cli("agent", "list")


def test_the_tasks_of_a_broken_agent_go_to_another(repo):
    repo.agent("a", f'fail "{OUTAGES["failure"]}"')
    repo.agent("b")
    repo.add(*FIVE)
    with freeze_time(NOON):
        repo.project.cycle()
    assert repo.states() == dict.fromkeys(FIVE, "done")
    assert [agent for agent, _ in repo.launches()] == ["a"] * 3 + ["b"] * 5


def test_tasks_that_fail_alike_own_the_fault_once_their_agent_has_worked(repo, clock):
    repo.agent(script=f'case $SPECDOJO_TASK in t[012]) fail "Out of turns";; esac; {WRITE}')
    repo.add(*FIVE)
    repo.project.cycle()
    clock.tick(5)
    repo.project.cycle()
    assert [repo.states()[task] for task in FIVE] == ["blocked"] * 3 + ["done"] * 2
    assert len(repo.launches()) == 3 + 2 + 3


def test_a_missing_program_costs_no_launch_and_is_noticed_on_the_next_tick(repo, clock):
    program = repo.top / "program"
    repo.agent(command=[str(program)])
    repo.add("one")
    assert [event.type for event in repo.project.cycle().events] == ["held"]
    assert not repo.project.cycle().events
    program.write_text("#!/bin/sh\ntouch work\n")
    program.chmod(0o755)
    repo.project.cycle()
    assert repo.states() == {"one": "done"}


def test_a_limit_without_a_time_blocks_one_task_and_gets_a_trial_each_quarter_of_an_hour(repo, clock):
    repo.agent(script=until_mended("429 Too Many Requests"))
    repo.add(*FIVE)
    for _ in range(31):
        repo.project.cycle()
        clock.tick(60)
    assert len(repo.launches()) == 3
    repo.let_go()
    clock.tick(15 * 60)
    repo.project.cycle()
    assert repo.states() == dict.fromkeys(FIVE, "done") | {"t0": "blocked"}


def test_a_first_reset_that_is_already_past_holds_the_account(repo):
    repo.agent(script="past_limit")
    repo.add(*FIVE)
    repo.project.cycle()
    assert len(repo.launches()) == 1


@pytest.mark.parametrize("way_out", ["wait", "retry", "configure"])
def test_a_setup_that_fails_blocks_no_task_and_launches_no_agent(repo, clock, way_out):
    repo.configure(setup=f"test -e {repo.top}/go")
    repo.agent()
    repo.add(*FIVE)
    repo.project.cycle()
    repo.let_go()
    assert not repo.project.cycle().events
    assert (repo.launches(), set(repo.states().values())) == ([], {"todo", "deferred"})
    match way_out:
        case "wait":
            clock.tick(5)
        case "retry":
            repo.project.retry()
        case "configure":
            repo.configure(setup="true")
    repo.project.cycle()
    assert repo.states() == dict.fromkeys(FIVE, "done")


def test_a_worktree_that_cannot_be_made_stops_no_other_task(repo, clock):
    repo.agent()
    (repo.state / "worktrees").mkdir()
    (repo.state / "worktrees" / "odd").touch()
    repo.add("odd", *FIVE)
    for _ in range(6):
        repo.project.cycle()
        clock.tick(60)
    states = repo.states()
    assert states.pop("odd") != "done"
    assert states == dict.fromkeys(FIVE, "done")


def test_a_quota_is_resumed_at_its_reset_only_by_standing_permission(repo, clock):
    repo.agent(script=f'first && fail "You\'ve hit your weekly limit · resets Jun 3, 9am (UTC)"; {WRITE}')
    repo.add("one")
    repo.project.cycle()
    clock.move_to(NOON + timedelta(days=1))
    assert not repo.project.cycle().events

    repo.configure(resume_quota=True)
    (unblocked,) = repo.project.cycle().events
    assert (unblocked.type, unblocked.by, len(repo.launches())) == ("unblocked", "resume_quota", 1)
    repo.when_due("one")
    assert repo.states() == {"one": "done"}


def test_unblock_takes_several_tasks_or_all_and_then_all_or_none(repo):
    repo.add(*FIVE)
    for task in FIVE[:4]:
        repo.project.claim(task)
        repo.project.block(task)
    assert "t4" in repo.cli("exec", "unblock", "t0", "t4", code=1)
    assert repo.states()["t0"] == "blocked"
    repo.cli("exec", "unblock", "t0", "t1")
    assert [repo.states()[task] for task in FIVE] == ["deferred"] * 2 + ["blocked"] * 2 + ["todo"]
    repo.cli("exec", "unblock", "--all")
    assert [repo.states()[task] for task in FIVE] == ["deferred"] * 4 + ["todo"]


def hours_of_ticks(repo, clock, hours):
    for _ in range(4 * hours):
        repo.project.cycle()
        clock.tick(15 * 60)


def test_tasks_that_have_all_met_the_fault_take_turns_at_its_trial(repo, clock):
    repo.agent(script=f'[ -e "$TOP/go" ] && [ $SPECDOJO_TASK != t0 ] || fail "It crashed"; {WRITE}')
    repo.add(*FIVE[:3])
    repo.project.cycle()
    repo.let_go()
    hours_of_ticks(repo, clock, 1)
    assert repo.states() == {"t0": "blocked", "t1": "done", "t2": "done"}


def test_runs_that_spend_tokens_and_fail_alike_are_repeated_only_once(repo, clock):
    capped = claude_says(
        None, "Out of turns", subtype="error_max_turns", is_error=True, usage={"input_tokens": 9}
    )
    # Claude counts tokens over the whole conversation.
    repo.agent(script=f'{capped} | sed "s/9/${{SPECDOJO_ATTEMPT}}00/"; exit 1', provider="claude")
    repo.add(*FIVE[:3])
    hours_of_ticks(repo, clock, 3)
    assert (set(repo.states().values()), len(repo.launches())) == ({"blocked"}, 6)


@pytest.mark.parametrize(
    "error", ["""echo '{"type": "system", "subtype": "init"}'""", 'echo "Prompt is too long"; exit 1']
)
def test_conversations_that_all_break_off_alike_are_the_agents_fault(repo, clock, error):
    script = f'if [ -e "$TOP/go" ]; then {WRITE}; {claude_says()}; else {error}; fi'
    repo.agent(script=script, provider="claude")
    repo.add(*FIVE)
    repo.project.cycle()
    assert (set(repo.states().values()), len(repo.launches())) == ({"todo", "deferred"}, 9)
    repo.let_go()
    hours_of_ticks(repo, clock, 1)
    assert repo.states() == dict.fromkeys(FIVE, "done")


def test_a_hook_that_refuses_everything_keeps_finished_work_waiting(repo, clock):
    (hook := repo.path / ".git/hooks/pre-commit").write_text("#!/bin/sh\nno-such-linter\n")
    hook.chmod(0o755)
    repo.configure(repair_rounds=1)
    repo.agent()
    repo.add(*FIVE)
    hours_of_ticks(repo, clock, 2)
    assert (set(repo.states().values()), len(repo.launches())) == ({"deferred"}, 5 + 3)
    assert repo.cli("exec", "status").count("no-such-linter") == 1
    hook.unlink()
    hours_of_ticks(repo, clock, 1)
    assert (set(repo.states().values()), len(repo.launches())) == ({"done"}, 5 + 3)


def test_requests_that_time_out_set_the_agent_aside_for_its_cooldown(repo, clock):
    repo.configure(cooldown={"timeout": "5m"})
    repo.agent(script=until_mended("API Error: Request timed out."))
    repo.add(*FIVE)
    repo.project.cycle()
    clock.tick(299)
    repo.let_go()
    repo.project.cycle()
    assert len(repo.launches()) == 1
    clock.tick(1)
    repo.project.cycle()
    assert repo.states() == dict.fromkeys(FIVE, "done")


def test_the_fault_of_an_agent_that_is_removed_goes_with_it(repo, clock):
    repo.agent("a", until_mended(OUTAGES["login"]))
    repo.add("one")
    repo.project.cycle()
    del repo.config["agents"]["a"]
    repo.agent("b")
    assert "cleared" in [event.type for event in repo.project.cycle().events]
    assert repo.states() == {"one": "done"}
