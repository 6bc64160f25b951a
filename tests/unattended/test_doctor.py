import json
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from specdojo import Project, upkeep
from specdojo.scheduling.routines.heartbeat import stranding_hint
from tests.unattended.machine import backdate

RESUME = {"r": {"action": "exec-resume", "interval": "1m"}}
START = {"r": {"action": "exec-auto", "interval": "1m"}}


@pytest.fixture
def repo(repo):
    repo.agent()
    repo.configure(routines=RESUME)
    repo.add("t")
    return repo


def problems(project):
    return {found.check: found.message for found in upkeep.doctor(project) if found.level == "problem"}


def defer(repo, task="t"):
    repo.project.claim(task)
    repo.project.block(task, kind="session_limit", resume_at=datetime(2200, 1, 1, tzinfo=UTC))


def test_a_sound_project_passes_without_an_agent_being_started_or_an_event_recorded(repo):
    del repo.config["base"]
    repo.configure(routines=START)
    upkeep.install(repo.project)
    log = repo.log.read_bytes()
    assert repo.cli("doctor").endswith("All is well.\n")
    assert (repo.launches(), repo.log.read_bytes()) == ([], log)


def test_a_deferred_task_with_no_scheduler_is_a_problem(repo):
    assert problems(repo.project) == {}
    defer(repo)
    report = json.loads(repo.cli("doctor", "--json", code=1))
    assert report["ok"] is False
    assert "deferred but nothing will resume them" in report["findings"][-1]["message"]


def test_the_hint_is_quiet_from_install_until_the_first_tick_is_overdue(repo):
    defer(repo)
    upkeep.install(repo.project)
    assert stranding_hint(repo.project.workspace) is None
    backdate(repo.state / "scheduler.json", minutes=10)
    assert "tick.log" in stranding_hint(repo.project.workspace)
    assert problems(repo.project).keys() == {"scheduler", "resuming"}
    repo.project.run_routines()
    assert problems(repo.project) == {}
    upkeep.uninstall(repo.project)
    assert "routine install" in stranding_hint(repo.project.workspace)


def test_ticks_are_not_enough_if_no_routine_takes_the_task(repo):
    defer(repo)
    repo.configure(routines=START)
    repo.project.run_routines()
    assert "no routine resumes tasks" in problems(repo.project)["resuming"]
    repo.project.unblock("t")
    assert problems(repo.project) == {}


def test_ready_tasks_that_no_tick_will_start_get_a_warning(repo):
    upkeep.install(repo.project)
    (warning,) = (found for found in upkeep.doctor(repo.project) if found.level == "warning")
    assert "no routine starts tasks" in warning.message


def test_a_task_for_a_person_is_not_stranded(repo):
    repo.add("mine", human=True)
    defer(repo, "mine")
    assert stranding_hint(repo.project.workspace) is None


def test_the_hint_appears_when_a_run_defers_a_task(repo):
    repo.agent(script="limit 3600")
    assert "nothing will resume them" in repo.cli("exec", "run", "--auto")


def test_a_run_whose_runner_has_died_is_a_problem_when_nothing_ticks(repo):
    repo.agent(script="hang")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    assert problems(repo.project) == {}
    runner.kill()
    runner.wait()
    assert "The runner of t has died" in problems(repo.project)["resuming"]


@pytest.mark.parametrize(("version", "fine"), [("2.37.9", False), ("2.9.0", False), ("2.38.0 (Apple)", True)])
def test_git_must_be_recent(repo, programs, version, fine):
    real = shutil.which("git")
    programs.add("git", f'case "$*" in *" version") echo "git version {version}" ;; *) {real} "$@" ;; esac')
    assert problems(repo.project).keys() == (set() if fine else {"git"})


def test_a_missing_git_is_reported_once(repo, programs, monkeypatch):
    repo.agent(command=["/bin/sh"])
    monkeypatch.setenv("PATH", str(programs.folder))
    assert problems(repo.project) == {"git": "git is not on PATH. Install it."}


def test_a_missing_base_branch_is_a_problem(repo):
    repo.configure(base="review")
    assert "`git branch review`" in problems(repo.project)["base"]


def test_an_agent_must_be_on_this_path_and_on_the_schedulers(repo, programs, tmp_path, monkeypatch):
    upkeep.install(repo.project)
    repo.agent(command=["newcomer"])
    assert "`newcomer` was not found" in problems(repo.project)["agents"]
    programs.add("newcomer")
    (tmp_path / "new").mkdir()
    (programs.folder / "newcomer").rename(tmp_path / "new/newcomer")
    monkeypatch.setenv("PATH", str(tmp_path / "new"), prepend=":")
    assert "not on the scheduler's PATH" in problems(repo.project)["agents"]
    upkeep.install(repo.project)
    assert problems(repo.project) == {}


def test_tasks_whose_agents_are_all_gone_are_named(repo):
    repo.agent("old")
    repo.add("stuck", agents=["old"])
    repo.add("fine", agents=["old", "a"])
    del repo.config["agents"]["old"]
    repo.configure()
    assert problems(repo.project)["tasks"].startswith("Only old may take stuck,")


def test_with_a_broken_config_and_log_the_rest_is_still_checked(repo):
    repo.add("u")
    repo.log.write_text(repo.log.read_text().replace('"added"', "???", 1))
    (repo.path / ".specdojo/config.toml").write_text("parallel = 0")
    findings = json.loads(repo.cli("doctor", "--json", code=1))["findings"]
    levels = {finding["check"]: finding["level"] for finding in findings}
    assert levels.items() >= {"git": "ok", "config": "problem", "log": "problem", "agents": "skipped"}.items()
    assert "line 2" in problems(repo.project)["log"]


def test_a_missing_config_points_to_init(repo):
    (repo.path / ".specdojo/config.toml").unlink()
    shutil.rmtree(repo.state)
    assert "specdojo init" in repo.cli("doctor", code=1)


def test_a_config_that_has_vanished_is_a_warning_since_it_stays_in_force(repo):
    repo.agent()
    assert problems(repo.project) == {}
    (repo.path / ".specdojo/config.toml").unlink()
    (finding,) = (finding for finding in upkeep.doctor(repo.project) if finding.check == "config")
    assert finding.level == "warning"
    assert "stays in force" in finding.message


def test_a_verify_that_fails_by_itself_is_a_problem_until_it_passes(repo):
    repo.agent()
    repo.configure(verify="echo no database; false")
    repo.project.cycle()
    assert "no database" in problems(repo.project)["tasks"]
    repo.configure(verify="true")
    repo.project.cycle()
    assert problems(repo.project) == {}


def test_a_projection_that_differs_from_the_log_is_a_problem(repo):
    with closing(sqlite3.connect(repo.state / "projection.db")) as database, database:
        database.execute("UPDATE tasks SET state = 'done'")
    assert "specdojo exec rebuild" in problems(repo.project)["log"]


def test_an_entry_that_was_commented_out_is_a_problem(repo, programs):
    upkeep.install(repo.project, "cron")
    programs.crontab.write_text(f"# {programs.crontab.read_text()}")
    assert "not active in cron" in problems(repo.project)["scheduler"]


def test_an_entry_whose_python_has_gone_is_a_problem(repo, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/gone/python")
    upkeep.install(repo.project)
    assert "/gone/python" in problems(repo.project)["scheduler"]


def test_an_entry_for_the_place_the_repository_has_left_is_a_problem(repo):
    upkeep.install(repo.project)
    with Project(repo.path.rename(repo.top / "moved")) as project:
        assert "has moved" in problems(project)["scheduler"]
