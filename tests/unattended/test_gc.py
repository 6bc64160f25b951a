import shutil
from datetime import timedelta

import pytest

from specdojo import GitError, upkeep
from specdojo.system import locks
from tests.repo import WRITE
from tests.unattended.machine import backdate

REF = "refs/specdojo/tasks/t"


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


def finish_with(repo, script=WRITE):
    """Runs task t until it is in review, and returns its worktree."""
    repo.agent(script=script)
    repo.configure(land="review")
    repo.add("t")
    repo.project.run("t")
    assert repo.states() == {"t": "review"}
    return repo.worktree("t")


def as_the_first_release_left_it(repo):
    """Task t is blocked in a linked worktree, on the branch exec/t."""
    shutil.rmtree(worktree := stop_with(repo, "true"))
    shutil.rmtree(repo.state / "worktrees")
    repo.git("update-ref", "-d", REF)
    repo.git("worktree", "add", "-q", "-b", "exec/t", worktree)
    return worktree


def refs(repo, folder="tasks"):
    return repo.git("for-each-ref", "--format=%(refname)", f"refs/specdojo/{folder}").split()


def test_a_task_that_a_person_merged_can_still_complete_after_gc(repo):
    repo.agent(script="mkdir -p .specdojo; echo x > .specdojo/hook")
    repo.add("t")
    repo.project.run("t")
    repo.git("merge", REF)
    collect(repo)
    repo.project.unblock("t")
    assert repo.project.run("t").summary == "1 done"


def test_a_cancelled_task_loses_worktree_and_ref_once_its_work_is_merged(repo):
    worktree = stop_with(repo, f"{WRITE}; git add .; git commit -qm work")
    repo.project.cancel("t")
    assert collect(repo)[1] == ["it has work that is not on main"]
    repo.git("merge", REF)
    assert collect(repo, dry_run=True) == ([("t", "worktree")], [])
    assert (worktree.exists(), refs(repo)) == (True, [REF])
    assert collect(repo) == ([("t", "worktree")], [])
    assert (worktree.exists(), refs(repo)) == (False, [])
    assert collect(repo) == ([], [])


@pytest.mark.parametrize(
    "work",
    [
        "git config status.showUntrackedFiles no; touch new.txt",
        "echo more >> README.md",
        "git switch -q --detach; touch new.txt; git add .; git commit -qm work",
        "git switch -qc mine; touch new.txt; git add .; git commit -qm work; git switch -q -",
        "echo more >> README.md; git stash -q",
        "echo KEY=1 > .env",
        "git init -q inner; touch inner/file",
    ],
)
def test_a_worktree_with_anything_of_value_is_kept(repo, work):
    worktree = stop_with(repo, work)
    repo.project.complete("t", force=True)
    removed, kept = collect(repo)
    assert (removed, len(kept)) == ([("t", "output")], 1)
    assert (worktree.exists(), refs(repo)) == (True, [REF])


@pytest.mark.parametrize(("work", "stays"), [("true", False), (WRITE, True)])
def test_the_ref_of_a_deleted_worktree_goes_only_if_the_base_has_its_work(repo, work, stays):
    shutil.rmtree(stop_with(repo, work))
    repo.project.cancel("t")
    assert f"ref {REF}" in repo.cli("gc")
    assert refs(repo) == [REF] * stays


def test_work_in_review_loses_nothing(repo):
    repo.configure(verify="echo passed")
    worktree = finish_with(repo)
    assert collect(repo) == ([], [])
    assert worktree.exists()
    assert "passed" in repo.cli("exec", "logs", "t", "--part", "verify", "--raw")


@pytest.mark.parametrize("verbs", [["complete"], ["cancel"], ["complete", "reopen", "cancel"]])
def test_verified_work_that_was_neither_accepted_nor_rejected_is_kept(repo, verbs):
    worktree = finish_with(repo)
    for verb in verbs:
        repo.cli("exec", verb, "t", *["--force"] * (verb == "complete"), "--msg", "why")
    assert collect(repo)[1] == ["it has work that is not on main"]
    assert (worktree / "t.txt").exists()
    assert repo.landed("t.txt", REF) == "t by a"


@pytest.mark.parametrize("verb", ["accept", "reject"])
def test_files_that_were_left_out_stay_until_gc(repo, verb):
    worktree = finish_with(repo, f"{WRITE}; echo KEY=1 > .env")
    getattr(repo.project, verb)("t")
    assert (worktree / ".env").exists()
    assert collect(repo) == ([("t", "worktree"), ("t", "output")], [])
    assert (worktree.exists(), refs(repo)) == (False, [])


@pytest.mark.parametrize("verb", ["accept", "reject"])
def test_what_a_person_wrote_in_the_worktree_during_the_review_is_kept(repo, verb):
    (note := finish_with(repo) / "mine.txt").write_text("mine")
    getattr(repo.project, verb)("t")
    assert collect(repo)[1] == ["it has work that is not on main"]
    assert note.exists()


def test_a_rejected_change_outlasts_both_our_gc_and_gits(repo):
    finish_with(repo)
    (rejected,) = repo.project.reject("t")
    collect(repo)
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    assert (refs(repo), refs(repo, "kept")) == ([], [rejected.kept])
    assert repo.landed("t.txt", rejected.kept) == "t by a"


def test_the_worktree_for_verify_goes_once_no_work_waits_and_comes_back_when_needed(repo):
    repo.configure(verify="true")
    folder = finish_with(repo).with_name("@verify")
    repo.project.accept("t")
    with locks.holding(repo.project.workspace.layout.verify_lock):
        assert collect(repo) == ([("t", "output")], [])
    assert collect(repo, dry_run=True) == ([(None, "worktree")], [])
    assert folder.exists()
    assert collect(repo) == ([(None, "worktree")], [])
    assert not any(path.exists() for path in (folder, repo.state / "verify"))
    repo.add("next")
    assert repo.project.run("next").summary == "1 to review"


def test_what_a_crash_left_half_deleted_goes_and_what_was_set_aside_is_only_named(repo):
    worktrees = finish_with(repo).parent
    for name in ("@trash-0123abcd", "@kept/t-1", "mine"):
        (worktrees / name).mkdir(parents=True)
        (worktrees / name / "file").write_text("text")

    said = repo.cli("gc").splitlines()

    assert said[0] == f"removed           4 B  worktree {worktrees}/@trash-0123abcd"
    assert said[1].startswith(f"kept              4 B  worktree {worktrees}/@kept/t-1: it holds work")
    assert {str(file.parent.relative_to(worktrees)) for file in worktrees.rglob("file")} == {
        "@kept/t-1",
        "mine",
    }


def test_a_linked_worktree_goes_with_its_branch_unless_it_is_locked(repo):
    worktree = as_the_first_release_left_it(repo)
    repo.project.cancel("t")
    repo.git("worktree", "lock", worktree)
    assert collect(repo)[1] == ["it is locked"]
    repo.git("worktree", "unlock", worktree)
    assert collect(repo) == ([("t", "worktree")], [])
    assert (repo.git("branch", "--list", "exec/*"), refs(repo)) == ("", [])
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_branch_that_a_person_has_checked_out_is_kept(repo):
    repo.git("worktree", "remove", as_the_first_release_left_it(repo))
    repo.project.cancel("t")
    repo.git("switch", "-q", "exec/t")
    assert collect(repo)[1] == [f"its branch is checked out in {repo.path}"]
    assert repo.git("rev-parse", "HEAD") == repo.git("rev-parse", "main")


def test_a_persons_own_branch_of_the_tasks_name_is_left_alone(repo):
    repo.git("branch", "exec/t")
    finish_with(repo, f"{WRITE}; echo KEY=1 > .env")
    repo.git(
        "branch", "--force", "exec/t", repo.git("commit-tree", "-p", "main", "-m", "Mine", "main^{tree}")
    )
    repo.project.accept("t")
    assert collect(repo) == ([("t", "worktree"), ("t", "output")], [])
    assert collect(repo) == ([], [])
    assert repo.git("log", "-1", "--format=%s", "exec/t") == "Mine"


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
