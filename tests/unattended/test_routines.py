import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier
from zoneinfo import ZoneInfo

import pytest

from specdojo import InputError, Project
from specdojo.scheduling.report import Report
from tests.repo import WRITE, wait_until

NEW_YORK = "America/New_York"
EACH_MINUTE = {"action": "exec-cycle", "interval": "1m"}


@pytest.fixture
def firings(wall, monkeypatch):
    """The moment of each firing. Nothing is run."""
    moments = []
    monkeypatch.setattr(
        "specdojo.scheduling.routines.firing.carry_out", lambda *_: moments.append(wall.now) or Report()
    )
    return moments


def schedule(repo, wall, **routine):
    repo.configure(routines={"r": {"action": "exec-auto", **routine}})
    wall.stamp(repo.path / ".specdojo/config.toml")


def tick(repo, wall, times=1, **step):
    for _ in range(times):
        wall.advance(**step)
        repo.project.run_routines()
        wall.stamp(repo.state / "ticked")


def local_times(moments, zone):
    return [f"{moment.astimezone(ZoneInfo(zone)):%d %H:%M %Z}" for moment in moments]


@pytest.mark.parametrize(
    ("start", "cron", "expected"),
    [
        ("2031-03-09T00:10-05:00", "30 2 * * *", ["09 03:00 EDT"]),
        ("2031-03-09T00:10-05:00", "0 * * * *", ["09 01:00 EST", "09 03:00 EDT", "09 04:00 EDT"]),
        ("2031-11-02T00:10-04:00", "30 1 * * *", ["02 01:30 EDT"]),
        ("2031-11-02T00:10-04:00", "10,30 1 * * *", ["02 01:10 EDT", "02 01:30 EDT"]),
        ("2031-11-02T00:10-04:00", "0 * * * *", ["02 01:00 EDT", "02 01:00 EST", "02 02:00 EST"]),
    ],
)
def test_across_dst_a_time_of_day_fires_once_and_an_hourly_routine_each_hour(
    repo, wall, firings, start, cron, expected
):
    wall.set(start)
    schedule(repo, wall, cron=cron, timezone=NEW_YORK)
    tick(repo, wall, 18, minutes=10)
    assert local_times(firings, NEW_YORK) == expected


def test_a_cron_slot_is_in_its_zone_and_never_early(repo, wall, firings):
    wall.set("2031-01-07T00:59:57+09:00")
    schedule(repo, wall, cron="0 1 * * *", timezone="Asia/Tokyo")
    tick(repo, wall, 6, seconds=1)
    assert [moment.isoformat() for moment in firings] == ["2031-01-06T16:00:00+00:00"]


@pytest.mark.parametrize("routine", [{"cron": "* * * * *"}, {"interval": "1m"}])
def test_millions_of_missed_slots_are_one_firing(repo, wall, firings, routine):
    schedule(repo, wall, **routine)
    tick(repo, wall)
    tick(repo, wall, days=3650)
    tick(repo, wall, 3, seconds=10)
    assert len(firings) == 2


def test_an_interval_of_one_minute_fires_on_every_tick_despite_jitter(repo, wall, firings):
    schedule(repo, wall, interval="1m")
    for seconds in (0.4, 59.7, 60.5, 58.9, 60.1):
        tick(repo, wall, seconds=seconds)
    assert len(firings) == 5


def test_an_interval_fires_at_once_and_then_at_its_pace(repo, wall, firings):
    schedule(repo, wall, interval="5m")
    tick(repo, wall, 12, minutes=1)
    assert [moment.minute for moment in firings] == [1, 6, 11]


@pytest.mark.parametrize("routine", [{"cron": "0 * * * *"}, {"interval": "1h"}])
def test_racing_ticks_fire_a_slot_once(repo, wall, firings, routine):
    schedule(repo, wall, **routine)
    start = Barrier(8)

    def race(_):
        with Project(repo.path) as project:
            start.wait()
            project.run_routines()

    for _ in range(3):
        wall.advance(hours=1)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(race, range(8)))
    assert len(firings) == 3


def test_a_clock_set_back_a_little_does_not_repeat_a_slot(repo, wall, firings):
    schedule(repo, wall, cron="0 23 * * *", timezone="UTC")
    tick(repo, wall, hours=1)
    wall.advance(minutes=-10)
    tick(repo, wall, 20, minutes=1)
    assert len(firings) == 1


@pytest.mark.parametrize("routine", [{"cron": "0 * * * *"}, {"interval": "1h"}])
def test_a_clock_that_was_a_year_ahead_does_not_silence_a_routine(repo, wall, firings, routine):
    schedule(repo, wall, **routine)
    tick(repo, wall, days=365)
    wall.advance(days=-365)
    tick(repo, wall, 4, minutes=35)
    assert len(firings) == 3


@pytest.mark.parametrize("damage", [None, b"", b'{"r": {"schedule": "", "served": "2031-01-01T00:00:00"}}'])
def test_lost_notes_neither_repeat_a_slot_nor_lose_the_next(repo, wall, firings, damage):
    schedule(repo, wall, cron="0 1 * * *", timezone="UTC")
    tick(repo, wall, 8, hours=1)
    notes = repo.state / "routines.json"
    notes.unlink() if damage is None else notes.write_bytes(damage)
    tick(repo, wall, 24, hours=1)
    assert local_times(firings, "UTC") == ["07 01:00 UTC", "08 01:00 UTC"]


def test_a_changed_expression_is_owed_nothing_from_before(repo, wall, firings):
    schedule(repo, wall, cron="0 1 * * *", timezone="UTC")
    tick(repo, wall, 12, hours=1)
    schedule(repo, wall, cron="0 6 * * *", timezone="UTC")
    tick(repo, wall, 24, hours=1)
    assert local_times(firings, "UTC") == ["07 01:00 UTC", "08 06:00 UTC"]


def test_a_routine_is_owed_nothing_for_the_time_it_was_disabled(repo, wall, firings):
    schedule(repo, wall, cron="0 1 * * *", timezone="UTC", enabled=False)
    tick(repo, wall, 12, hours=1)
    schedule(repo, wall, cron="0 1 * * *", timezone="UTC")
    tick(repo, wall, minutes=1)
    assert firings == []


def test_a_dry_run_uses_up_no_slot(repo, wall):
    repo.agent()
    repo.add("t")
    schedule(repo, wall, interval="1h")
    assert repo.project.run_routines(dry_run=True).started == ["t"]
    assert repo.launches() == []
    assert repo.project.run_routines().summary == "1 done"


def test_a_routine_fires_by_name_whether_it_is_due_or_not(repo, wall):
    repo.agent()
    repo.add("t")
    schedule(repo, wall, cron="0 1 1 1 *")
    assert repo.project.run_routines().started == []
    assert repo.project.run_routines("r").started == ["t"]
    with pytest.raises(InputError, match="no routine other"):
        repo.project.run_routines("other")


def test_a_due_task_is_resumed_while_another_routine_is_still_at_work(repo):
    repo.agent("slow", f"hang; {WRITE}")
    repo.agent("quick")
    repo.add("long", agents=["slow"])
    repo.add("waiting", agents=["quick"])
    repo.project.claim("waiting")
    repo.project.block("waiting")
    routines = {"start": {"action": "exec-auto", "interval": "1h", "loop": False}}
    repo.configure(parallel=2, routines=routines)
    repo.start("routine", "run", "--due")
    repo.hanging_agent()
    repo.configure(routines=routines | {"resume": {"action": "exec-resume", "interval": "1m"}})
    repo.project.unblock("waiting")
    repo.project.run_routines()
    wait_until(lambda: repo.states() == {"long": "doing", "waiting": "done"})


def test_a_looping_routine_lets_a_due_task_go_before_its_next(repo, wall):
    repo.agent()
    repo.add("due", "new")
    repo.project.claim("due")
    repo.project.block("due", kind="rate_limit", resume_at=wall.now)
    resume = {"action": "exec-resume", "cron": "30 * * * *"}
    repo.configure(routines={"start": {"action": "exec-auto", "interval": "1h"}, "resume": resume})
    wall.stamp(repo.path / ".specdojo/config.toml")
    assert repo.project.run_routines().started == ["due", "new"]


@pytest.mark.parametrize(("parallel", "max_concurrency"), [(1, 2), (2, 1)])
def test_a_nightly_slot_that_finds_no_room_is_owed_until_there_is(repo, wall, parallel, max_concurrency):
    repo.agent(script=f"hang; {WRITE}", max_concurrency=max_concurrency)
    repo.configure(parallel=parallel)
    repo.add("long", "nightly")
    schedule(repo, wall, cron="0 1 * * *", timezone="UTC")
    other = repo.start("exec", "run", "--task", "long")
    repo.hanging_agent()
    tick(repo, wall, hours=3)
    assert repo.project.routines()[0].last_result == "waiting for another run to end"
    repo.let_go()
    other.wait()
    tick(repo, wall, minutes=1)
    assert repo.states()["nightly"] == "done"


def footprint(repo):
    """The number of files and their size, but for SQLite's own, which are bounded."""
    files = [file for file in repo.state.rglob("*") if file.is_file() and "projection" not in file.name]
    return len(files), sum(file.stat().st_size for file in files)


def assert_ticks_grow_nothing(repo, wall):
    repo.configure(routines={"r": EACH_MINUTE})
    tick(repo, wall, 2, minutes=1)
    before = footprint(repo)
    tick(repo, wall, 5, minutes=1)
    assert footprint(repo) == before
    assert repo.cli("routine", "run", "--id", "r", "--json").count('"events": []') == 1


def test_ticks_grow_nothing_while_a_task_is_deferred(repo, wall):
    repo.agent()
    repo.add("t")
    repo.project.claim("t")
    repo.project.block("t", kind="session_limit", resume_at=wall.now + timedelta(days=36500))
    assert_ticks_grow_nothing(repo, wall)


def test_ticks_grow_nothing_while_a_checkout_keeps_a_task_from_landing(repo, wall):
    repo.agent(script="echo agent > README.md")
    repo.add("t")
    (repo.path / "README.md").write_text("mine")
    repo.project.run()
    assert (repo.states(), repo.project.history()[-1].type) == ({"t": "review"}, "held")
    assert_ticks_grow_nothing(repo, wall)


def test_ticks_grow_nothing_while_a_task_runs(repo, wall):
    repo.agent(script="hang")
    repo.add("t")
    repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    assert_ticks_grow_nothing(repo, wall)


def test_an_idle_tick_prints_nothing_and_loads_nothing_heavy(repo):
    repo.agent()
    repo.configure(routines={"r": EACH_MINUTE})
    repo.add("t", human=True)
    command = [sys.executable, "-X", "importtime", "-m", "specdojo", "routine", "run", "--due"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, check=True)
    assert done.stdout == ""
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    heavy = {"cronsim", "portalocker", "rich", "subprocess", "transitions", "tzlocal", "specdojo.upkeep"}
    assert loaded.isdisjoint(heavy)


def test_the_agent_of_a_killed_tick_works_on_and_a_later_tick_lands_its_work(repo, wall):
    repo.agent(script=f"hang; {WRITE}")
    repo.configure(routines={"r": EACH_MINUTE})
    repo.add("t")
    killed = repo.start("routine", "run", "--due")
    repo.hanging_agent()
    killed.kill()
    killed.wait()
    repo.let_go()
    wait_until(lambda: tick(repo, wall, minutes=1) or repo.states()["t"] == "done")
    assert repo.launches() == [("a", "t")]


def test_the_list_shows_the_last_result_the_last_work_and_the_next_firing(repo, wall):
    repo.agent()
    repo.add("t")
    schedule(repo, wall, cron="0 1 * * *", timezone="UTC")
    assert (repo.project.routines()[0].last_at, repo.project.routines()[0].next_at.hour) == (None, 1)
    tick(repo, wall, hours=3)
    tick(repo, wall, days=1)
    (status,) = repo.project.routines()
    assert (status.last_at, status.last_result, status.last_work) == (wall.now, "nothing to do", "1 done")
    assert status.next_at == wall.now + timedelta(days=1)


def test_the_list_says_when_nothing_will_fire(repo):
    repo.configure(routines={"r": EACH_MINUTE, "off": EACH_MINUTE | {"enabled": False}})
    said = repo.cli("routine", "list")
    assert "r: exec-cycle, every 1 min\n  last       never" in said
    assert "never: it is disabled" in said
    assert "specdojo routine install" in said
