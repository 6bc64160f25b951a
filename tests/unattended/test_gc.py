import shutil
from datetime import timedelta

import pytest

from specdojo import GitError, upkeep
from specdojo.system import locks
from tests.repo import WRITE
from tests.unattended.machine import backdate


def collect(repo, **options):
    """What was removed, as (task, kind), and why anything was kept."""
    found = upkeep.gc(repo.project, **{"older_than": timedelta()} | options)
    return [(item.task, item.kind) for item in found if not item.kept], [i.kept for i in found if i.kept]


def stop_with(repo, script):
    """Runs task t until it is blocked, and returns its worktree."""
    repo.agent(script=f"{script}; fail nope")
    repo.add("t")
    repo.project.run("t")
    return repo.worktree("t")


def test_only_old_output_is_removed_and_the_log_and_locks_stay(repo):
    repo.agent(script=f"{WRITE}; head -c 2500000 /dev/zero | tr '\\0' '\\n'")
    repo.add("old one", "new")
    repo.project.cycle()
    old = repo.project.workspace.layout.runs("old one")
    backdate(old, days=15)
    log, lock_files = repo.log.read_bytes(), set(repo.state.rglob("*.lock"))
    assert (
        repo.cli("gc", "--dry-run")
        == "would remove   2.5 MB  [old one] output of 1 run\nWould free 2.5 MB.\n"
    )
    assert old.exists()
    assert repo.json("gc")["freed"] > 2_500_000
    assert [folder.name for folder in (repo.state / "runs").iterdir()] == ["new"]
    assert (repo.log.read_bytes(), set(repo.state.rglob("*.lock"))) == (log, lock_files)


def test_an_age_needs_a_unit(repo):
    assert "Try 30d" in repo.cli("gc", "--older-than", "30", code=2)


def test_an_unfinished_task_keeps_its_worktree_and_its_last_run(repo):
    worktree = stop_with(repo, "true")
    repo.project.unblock("t")
    repo.project.run("t")
    assert collect(repo) == ([("t", "output")], [])
    assert [run.name for run in (repo.state / "runs/t").iterdir()] == [repo.project.history("t")[-1].run]
    assert worktree.exists()


def test_a_task_that_a_person_merged_can_still_complete_after_gc(repo):
    repo.agent(script="mkdir -p .specdojo; echo x > .specdojo/hook")
    repo.add("t")
    repo.project.run("t")
    repo.git("merge", "exec/t")
    collect(repo)
    repo.project.unblock("t")
    assert repo.project.run("t").summary == "1 done"


def test_a_cancelled_task_loses_worktree_and_branch_once_its_work_is_merged(repo):
    worktree = stop_with(repo, f"{WRITE}; git add .; git commit -qm work")
    repo.project.cancel("t")
    assert collect(repo)[1] == ["it has work that is not on main"]
    repo.git("merge", "exec/t")
    assert collect(repo, dry_run=True) == ([("t", "worktree")], [])
    assert worktree.exists()
    assert collect(repo) == ([("t", "worktree")], [])
    assert not worktree.exists()
    assert repo.git("branch", "--list", "exec/*") == ""
    assert collect(repo) == ([], [])


@pytest.mark.parametrize(
    "work",
    [
        "git config status.showUntrackedFiles no; touch new.txt",
        "echo more >> README.md",
        "git switch -q --detach; git commit -qm work --allow-empty",
        "git switch -qc mine",
        'git worktree lock "$PWD"',
    ],
)
def test_a_worktree_with_anything_of_value_is_kept(repo, work):
    worktree = stop_with(repo, work)
    repo.project.complete("t", force=True)
    removed, kept = collect(repo)
    assert (removed, len(kept)) == ([("t", "output")], 1)
    assert worktree.exists()
    assert repo.git("branch", "--list", "exec/t")


@pytest.mark.parametrize(("work", "stays"), [("true", False), ("git commit -qm work --allow-empty", True)])
def test_the_branch_of_a_deleted_worktree_goes_only_if_it_is_merged(repo, work, stays):
    shutil.rmtree(stop_with(repo, work))
    repo.project.cancel("t")
    collect(repo)
    assert bool(repo.git("branch", "--list", "exec/t")) is stays


def test_a_branch_that_a_person_has_checked_out_is_kept(repo):
    repo.git("worktree", "remove", str(stop_with(repo, "true")))
    repo.project.cancel("t")
    repo.git("switch", "-q", "exec/t")
    assert collect(repo)[1] == [f"its branch is checked out in {repo.path}"]
    assert repo.git("rev-parse", "HEAD") == repo.git("rev-parse", "main")


def test_the_working_directory_is_kept(repo, monkeypatch):
    monkeypatch.chdir(stop_with(repo, "true"))
    repo.project.cancel("t")
    assert collect(repo)[1] == ["it is the working directory"]


def test_branches_that_no_run_made_are_left_alone(repo):
    repo.add("t")
    repo.git("branch", "exec/t")
    repo.git("branch", "exec/other")
    assert collect(repo) == ([], [])


def test_without_a_base_branch_nothing_counts_as_merged(repo):
    worktree = stop_with(repo, "true")
    repo.project.cancel("t")
    repo.configure(base="gone")
    with pytest.raises(GitError, match="no base branch gone"):
        collect(repo)
    assert worktree.exists()


def test_a_task_whose_lock_is_held_is_left_alone(repo):
    stop_with(repo, "true")
    repo.project.cancel("t")
    with locks.holding(repo.project.workspace.layout.task_lock("t")):
        assert collect(repo) == ([], [])


def test_a_live_run_is_left_alone_even_after_its_runner_has_died(repo):
    repo.agent(script="hang")
    repo.add("t")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    runner.kill()
    runner.wait()
    assert collect(repo) == ([], [])
