"""`status --all`, `pause --all` and `unpause --all`."""

import os
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from freezegun import freeze_time

from specdojo.system import clock, user_state
from tests.repo import WRITE


@pytest.fixture
def other(repo, another_repo):
    other = another_repo("other")
    for each in (repo, other):
        each.agent()
        each.add("one")
    return other


def listed(repo):
    return {entry["path"]: entry for entry in repo.json("status", "--all")["repositories"]}


def test_status_is_exec_status(repo, other):
    assert repo.cli("status") == repo.cli("exec", "status")


def test_status_covers_each_repository_that_has_tasks_from_any_folder(repo, other, another_repo):
    another_repo("unused").cli("status")
    other.agent(script='verdict question "Which currency?" ""')
    other.project.cycle()
    shown = repo.cli("status", "--all", cwd=repo.top)
    for part in (f"{repo.path}: 1 todo", f"{other.path}: 1 blocked", "Which currency?"):
        assert part in shown
    states = {path: [task["state"] for task in entry["tasks"]] for path, entry in listed(repo).items()}
    assert states == {str(repo.path): ["todo"], str(other.path): ["blocked"]}
    assert "Do one" not in repo.cli("status", "--all", "--state", "done")


def test_with_no_repository_yet(repo):
    for command in ("status", "pause", "unpause"):
        assert "No repository" in repo.cli(command, "--all")
        assert repo.json(command, "--all") == {"repositories": []}


def test_pause_and_unpause_reach_every_repository(repo, other):
    other.agent(script=f"first && hang; {WRITE}")
    tick = other.start("exec", "cycle")
    other.hanging_agent()
    assert str(other.path) in repo.cli("pause", "--all", "--now", cwd=repo.top)
    tick.communicate(timeout=60)
    for each in (repo, other):
        each.project.cycle()
    assert (len(repo.launches()), len(other.launches())) == (0, 1)
    assert all(entry["paused"] for entry in listed(repo).values())
    assert repo.cli("status", "--all").count("Paused") == 2

    assert [len(entry["events"]) for entry in repo.json("unpause", "--all")["repositories"]] == [1, 1]
    for each in (repo, other):
        each.project.cycle()
        assert each.states() == {"one": "done"}


def test_a_wrong_duration_is_no_repositorys_fault(repo, other):
    assert "Skipped" not in repo.cli("pause", "--all", "--for", "0s", code=1)


@pytest.mark.parametrize("fate", ["deleted", "moved", "no longer a repository", "no state", "damaged log"])
def test_a_repository_that_cannot_be_opened_is_reported_and_skipped(repo, other, fate):
    match fate:
        case "deleted":
            shutil.rmtree(other.path)
        case "moved":
            other.path.rename(other.top / "moved")
        case "no longer a repository":
            shutil.rmtree(other.path / ".git")
        case "no state":
            shutil.rmtree(other.state)
        case _:
            other.log.write_bytes(b"rubbish\n" + other.log.read_bytes())
    for command in ("status", "pause"):
        assert f"Skipped {other.path}" in repo.cli(command, "--all")
    found = listed(repo)
    assert found[str(other.path)]["problem"]
    assert found[str(repo.path)]["paused"]
    assert other.state.exists() is (fate == "damaged log")


def test_a_repository_with_a_broken_configuration_is_still_paused(repo, other):
    (other.path / ".specdojo" / "config.toml").write_text("[")
    assert "Skipped" not in repo.cli("pause", "--all")
    assert "config.toml" in listed(repo)[str(other.path)]["problem"]


def test_a_moved_repository_is_listed_once_it_is_used_and_its_old_path_dropped_after_a_day(repo, other):
    moved = other.path.rename(other.top / "moved")
    other.cli("status", cwd=moved)
    assert listed(repo).keys() == {str(repo.path), str(other.path), str(moved)}
    for file in user_state.folder().glob("repositories/*"):
        os.utime(file, (0, 0))
    assert listed(repo).keys() == {str(repo.path), str(moved)}


def test_a_repository_that_was_finished_long_ago_is_dropped_until_it_has_a_new_task(repo, another_repo):
    finished, waiting = another_repo("finished"), another_repo("waiting")
    with freeze_time(clock.now() - timedelta(days=31)):
        waiting.add("one")
        finished.add("one")
        finished.project.cancel("one")
    assert listed(repo).keys() == {str(waiting.path)}
    finished.cli("task", "add", "two", "--prompt", "Do two")
    assert listed(repo).keys() == {str(waiting.path), str(finished.path)}


def test_the_demo_leaves_nothing_in_the_state_folder(tmp_path, isolated):
    command = [sys.executable, "-m", "specdojo", "demo"]
    subprocess.run(command, capture_output=True, check=True, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert not user_state.folder().exists()
