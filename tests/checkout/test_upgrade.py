"""A project that release 0.1.0 left in mid-night. That release itself, from the history, writes the state."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.checkout.steps import COMMIT, is_stored, result, sh
from tests.repo import wait_until

RELEASE = "cd736b4"
SECRET = "made-up-secret"


@pytest.fixture(scope="module")
def old_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", f"--output={folder}/src.tar", RELEASE, "src"]
    if subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).returncode:
        pytest.skip(f"needs commit {RELEASE} in this repository's history")
    with tarfile.open(folder / "src.tar") as archive:
        archive.extractall(folder, filter="data")
    return folder / "src"


@pytest.fixture
def as_old(repo, old_source):
    """The options that make `repo.cli` run that release."""
    del repo.config["land"]
    repo.project.close()
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return {"env": variables | {"PYTHONPATH": str(old_source)}}


def old_night(repo, as_old, scripts):
    """Each task's script is for its first run. A later one adds a line to the task's file."""
    cases = "".join(f"{task}) {script};;\n" for task, script in scripts.items())
    repo.agent(
        script=f'if first; then case $SPECDOJO_TASK in {cases}esac; else echo new >> "$SPECDOJO_TASK"; fi'
    )
    adding = "".join(f"project.add({task!r}, 'Do it'); " for task in scripts)
    command = [
        sys.executable,
        "-c",
        f"import specdojo; project = specdojo.Project(); {adding}project.cycle()",
    ]
    runner = subprocess.Popen(command, cwd=repo.path, **as_old)
    repo.processes.append(runner)
    return runner


def states(repo, as_old):
    out, _ = repo.start("exec", "status", "--json", **as_old).communicate()
    return {task["id"]: task["state"] for task in json.loads(out)["tasks"]}


def test_every_task_of_a_night_that_was_cut_short_finishes_with_its_uncommitted_work(repo, as_old):
    repo.commit({".gitignore": "deps/\n", "waiting": "base\n"})
    (repo.top / "secret").write_text(SECRET)
    repo.configure(setup="mkdir deps; cp ../../secret made; cp made deps/x", verify="touch report")
    (repo.path / "waiting").write_text("the person's edit\n")
    scripts = {
        "landed": "echo old > landed",
        "blocked": "echo old > blocked; : > .gitignore; fail stuck",
        "waiting": "echo old > waiting",
        "deferred": "echo old > deferred; git add deferred; git commit -qm x; echo more >> deferred; kill -9 $$",
        "running": "echo old > running; hang; echo more >> running",
    }
    repo.configure(parallel=1, cooldown={"oom": "1h"})
    runner = old_night(repo, as_old, scripts)
    repo.hanging_agent()
    runner.kill()
    runner.wait()
    before = states(repo, as_old)
    assert before == {
        "landed": "done",
        "blocked": "blocked",
        "waiting": "deferred",
        "deferred": "deferred",
        "running": "doing",
    }
    log = repo.log.read_bytes()

    assert repo.states() == before
    assert len(repo.project.history()) == len([line for line in log.splitlines() if b'"type"' in line])
    repo.git("checkout", "waiting")
    repo.configure(parallel=2)
    repo.project.unblock("blocked")
    repo.project.unblock("deferred")
    repo.project.cycle()
    assert (repo.states()["running"], len(repo.launches())) == ("doing", 7)
    repo.let_go()
    wait_until(lambda: repo.project.cycle() and repo.states()["running"] != "doing")
    repo.project.accept_all()

    assert set(repo.states().values()) == {"done"}, repo.project.status()
    assert {task: repo.landed(task).split() for task in scripts} == {
        "landed": ["old"],
        "blocked": ["old", "new"],
        "waiting": ["old"],
        "deferred": ["old", "more", "new"],
        "running": ["old", "more"],
    }
    assert set(repo.git("ls-files").split()) == {".gitignore", "README.md", *scripts}
    assert len(repo.launches()) == 7
    assert repo.log.read_bytes().endswith(b"\n")
    assert set(log.splitlines()[1:]) <= set(repo.log.read_bytes().splitlines())
    repo.cli("exec", "rebuild", "--check")
    repo.cli("gc")
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert repo.git("worktree", "list").count("\n") == 0


def test_a_task_that_met_a_limit_resumes_in_its_linked_worktree_without_what_setup_made(repo, as_old):
    (repo.top / "secret").write_text(SECRET)
    repo.configure(setup="cp ../../secret made; cp made README.md")
    old_night(repo, as_old, {"t": "echo old > t; limit 3600"}).wait()
    assert repo.project.task("t").state == "deferred"
    repo.project.clear("a")
    repo.project.unblock("t")
    repo.project.cycle()
    assert result(repo).files == ["t"]
    assert repo.landed("t", "specdojo/review") == "old\nnew"
    assert not is_stored(repo, SECRET)


def test_a_conflict_that_was_left_in_mid_merge_goes_back_to_the_agent(repo, as_old):
    repo.configure(repair_rounds=0)
    person = 'cd "$TOP/repo"; echo theirs | tee README.md other; git add other; git commit -qam person'
    old_night(repo, as_old, {"t": f"echo mine | tee README.md t; {person}"}).wait()
    repo.git("rev-parse", "MERGE_HEAD", cwd=repo.worktree("t"))
    repo.configure(repair_rounds=1)
    repo.agent(script="grep -q '^<<<<<<<' README.md && echo both > README.md")
    repo.project.unblock("t")
    repo.project.cycle()
    assert result(repo).files == ["README.md", "t"]
    repo.project.accept("t")
    assert (repo.landed("README.md"), repo.landed("other")) == ("both", "theirs")
    assert repo.git("rev-list", "--merges", "main") == ""


def test_a_file_that_the_base_deleted_does_not_come_back_through_an_unresolved_merge(repo, as_old):
    repo.configure(repair_rounds=0)
    person = 'cd "$TOP/repo"; git rm -q README.md; git commit -qm person'
    old_night(repo, as_old, {"t": f"echo mine | tee README.md t; {person}"}).wait()
    repo.project.unblock("t")
    repo.project.cycle()
    assert repo.project.task("t").cause == "conflict"
    assert (repo.worktree("t") / "README.md").read_text() == "mine\n"


def test_a_worktree_in_which_only_a_failed_setup_ran_is_replaced_without_a_trace(repo, as_old):
    repo.configure(setup="touch made; test -e ../../mended")
    old_night(repo, as_old, {"t": "echo 1 > t"}).wait()
    (repo.top / "mended").touch()
    repo.project.unblock("t")
    repo.project.cycle()
    assert result(repo).files == ["t"]
    assert repo.git("branch") == "* main"
    assert not (repo.top / "repo.worktrees/@kept").exists()


def test_a_deleted_worktree_is_restored_from_its_branch(repo, as_old):
    old_night(repo, as_old, {"t": f"echo old > t; {COMMIT}; fail stuck"}).wait()
    sh(repo.top, "rm -r repo.worktrees")
    repo.project.unblock("t")
    repo.project.cycle()
    repo.project.accept("t")
    assert repo.landed("t") == "old\nnew"
    repo.cli("gc")
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert repo.git("worktree", "list").count("\n") == 0


def test_a_commit_that_the_person_removed_before_the_upgrade_does_not_come_back(repo, as_old):
    repo.commit({"leaked": "1\n"})
    old_night(repo, as_old, {"t": "echo old > t; fail stuck"}).wait()
    repo.git("reset", "-q", "--hard", "HEAD~")
    repo.project.unblock("t")
    repo.project.cycle()
    assert result(repo).files == ["t"]


def test_gc_takes_old_leftovers_unless_they_hold_work(repo, as_old):
    scripts = {
        "empty": "fail stuck",
        "dirty": "echo 1 > x; fail stuck",
        "branch": f"echo 1 > x; {COMMIT}; fail stuck",
    }
    old_night(repo, as_old, scripts).wait()
    for task in scripts:
        repo.project.cancel(task)
    repo.git("worktree", "remove", "../repo.worktrees/branch")
    repo.cli("gc")
    assert [folder.name for folder in repo.top.glob("repo.worktrees/*")] == ["dirty"]
    assert repo.git("branch", "--format=%(refname:short)").split() == ["exec/branch", "exec/dirty", "main"]


def test_the_old_release_refuses_the_upgraded_log_and_leaves_it_whole(repo, as_old):
    old_night(repo, as_old, {"t": "echo old > t; fail stuck"}).wait()
    repo.project.unblock("t")
    repo.project.cycle()
    log = repo.log.read_bytes()
    for command in ("exec cycle", "task add u --prompt x", "exec rebuild"):
        process = repo.start(*command.split(), **as_old)
        _, said = process.communicate()
        assert process.returncode, command
        assert "newer" in said
    assert repo.log.read_bytes() == log
    assert repo.states() == {"t": "review"}
