"""Keeping the machine awake, and telling when it was not."""

from datetime import UTC, datetime, timedelta

import pytest

from specdojo import upkeep
from specdojo.scheduling.routines.demand import is_needed_by_ticks
from specdojo.scheduling.routines.heartbeat import gap_note
from specdojo.system import awake, locks
from specdojo.views.overview import overview
from tests.repo import WRITE, wait_until

CYCLE = {"all": {"action": "exec-cycle", "interval": "1m"}}
RESUME = {"resume": {"action": "exec-resume", "interval": "1m"}}
_HOLD = """
case $* in *--version) exit ;; esac
while case $1 in -*) true ;; *) false ;; esac; do shift; done
echo >> "$HERE/holds"; touch "$HERE/awake.$$"; "$@"; rm "$HERE/awake.$$"
"""
_REFUSE = "echo 'Access denied'; echo 'Access denied' >&2; exit 1"


@pytest.fixture
def is_awake(programs, monkeypatch):
    programs.add("caffeinate", _HOLD)
    monkeypatch.setattr(awake, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(awake, "_LOOKS_PER_LEASE", 400)
    return lambda: any(programs.folder.glob("awake.*"))


def defer(repo, at, task="one"):
    repo.add(task)
    repo.project.claim(task)
    repo.project.block(task, kind="timeout", resume_at=at)


def tick(repo):
    return repo.project.run_routines()


def in_hours(hours):
    return datetime.now(UTC) + timedelta(hours=hours)


@pytest.mark.parametrize("program", ["caffeinate", "systemd-inhibit"])
@pytest.mark.parametrize("killed", [False, True])
def test_the_machine_is_awake_for_as_long_as_a_runner_works(repo, programs, is_awake, program, killed):
    programs.add("caffeinate", _REFUSE)
    programs.add(program, _HOLD)
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one")
    runner = repo.start("exec", "cycle")
    repo.hanging_agent()
    wait_until(is_awake)
    if killed:
        runner.kill()
    else:
        repo.let_go()
    runner.wait()
    wait_until(lambda: not is_awake())


def test_systemd_is_asked_for_less_where_it_refuses_to_block_sleep(programs, is_awake):
    programs.add("caffeinate", _REFUSE)
    programs.add("systemd-inhibit", f"case $* in *:sleep* | *--no-ask-password*) exit 1 ;; esac\n{_HOLD}")
    (hold := awake.Awake()).set(True)
    wait_until(is_awake)
    hold.set(False)
    wait_until(lambda: not is_awake())


def test_a_refusal_is_silent_and_is_not_asked_for_every_tick(repo, programs):
    programs.add("caffeinate", _REFUSE)
    programs.add("systemd-inhibit", _REFUSE)
    repo.agent()
    repo.configure(routines=RESUME)
    defer(repo, in_hours(1))
    for _ in range(3):
        assert repo.cli("routine", "run", "--due") == ""
        wait_until(lambda: not locks.is_held(repo.state / "awake.lock"))
    assert sum("-i" in call for call in programs.calls("caffeinate")) == 1
    repo.add("two")
    assert "denied" not in repo.cli("exec", "cycle")


def test_ticks_share_one_hold_until_nothing_is_due(repo, programs, is_awake):
    repo.agent()
    repo.configure(routines=RESUME)
    defer(repo, in_hours(4))
    for _ in range(3):
        tick(repo)
        wait_until(is_awake)
    assert (programs.folder / "holds").read_text() == "\n"
    repo.project.cancel("one")
    tick(repo)
    wait_until(lambda: not is_awake(), seconds=10)


def test_the_hold_lapses_when_ticks_stop(tmp_path, programs, is_awake, monkeypatch):
    monkeypatch.setattr(awake, "_LOOKS_PER_LEASE", 2)
    awake.renew_lease(tmp_path / "awake")
    wait_until(lambda: not locks.is_held(tmp_path / "awake.lock"))
    assert (programs.folder / "holds").exists()


@pytest.mark.parametrize(
    ("routine", "due_in", "needed"),
    [
        ({"action": "exec-resume", "interval": "1m"}, 5, True),
        ({"action": "exec-resume", "interval": "1m"}, 48, False),
        ({"action": "exec-auto", "interval": "1m"}, 5, False),
        ({"action": "exec-resume", "interval": "1m"}, None, False),
        ({"action": "exec-auto", "cron": "0 23 * * *"}, None, True),
        ({"action": "exec-auto", "cron": "0 12 * * *"}, None, False),
        ({"action": "exec-auto", "interval": "1m", "enabled": False}, None, False),
    ],
)
def test_only_work_that_a_routine_takes_soon_needs_the_machine(repo, wall, routine, due_in, needed):
    repo.agent()
    repo.configure(routines={"r": routine})
    if due_in:
        defer(repo, wall.now + timedelta(hours=due_in))
    else:
        repo.add("one")
    assert is_needed_by_ticks(repo.project.workspace) is needed


def test_a_fault_that_nobody_mends_lets_the_machine_sleep_in_the_end(repo, wall):
    repo.agent(script="fail 'Invalid API key · Please run /login'")
    repo.configure(routines=CYCLE)
    repo.add("one")
    repo.project.cycle()
    assert is_needed_by_ticks(repo.project.workspace)
    for _ in range(36):
        wall.advance(minutes=16)
        repo.project.cycle()
    assert not is_needed_by_ticks(repo.project.workspace)


def test_idle_ticks_hold_nothing_and_leave_nothing(repo, programs, is_awake, wall):
    repo.agent()
    repo.configure(routines=CYCLE)
    upkeep.install(repo.project, "cron")

    def after_a_tick():
        wall.advance(hours=1)
        tick(repo)
        return {file: file.stat().st_size for file in repo.state.rglob("*")}

    assert after_a_tick() == [after_a_tick() for _ in range(20)][-1]
    assert programs.calls("caffeinate") == []


@pytest.mark.parametrize(
    ("installed", "due", "told"),
    [(True, "02:00", True), (True, "06:35", False), (True, None, False), (False, "02:00", False)],
)
def test_status_tells_of_hours_with_no_tick_if_work_waited_for_one(repo, wall, installed, due, told):
    repo.agent()
    repo.configure(routines=CYCLE)
    if installed:
        upkeep.install(repo.project, "cron")
    wall.set("2031-01-07T01:10Z")
    if due:
        defer(repo, datetime.fromisoformat(f"2031-01-07T{due}Z"))
    tick(repo)
    wall.stamp(repo.state / "ticked")
    wall.set("2031-01-07T06:40Z")
    assert (gap_note(repo.project.workspace) or "").startswith("No tick since 01:10") is told
    tick(repo)
    wall.stamp(repo.state / "ticked")
    note = "No tick from 01:10 UTC to 06:40 UTC: the machine was asleep or off."
    assert (note in overview(repo.project.workspace, None).warnings) is told
    wall.advance(days=2)
    assert gap_note(repo.project.workspace) is None
