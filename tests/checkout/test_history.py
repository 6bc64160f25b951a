"""A change is the task's own work, whatever its agent did to the history."""

import pytest

from tests.checkout.steps import COMMIT, change, result, sh, work

LINES = "".join(f"{number}\n" for number in range(1, 21))


@pytest.mark.parametrize(
    "tidying",
    [
        "git add -A; git commit -q --amend --no-edit",
        f"{COMMIT}; git reset -q --soft HEAD~2; git commit -qm squashed",
        f"git switch -qc feature; {COMMIT}",
        f"git switch -q main; {COMMIT}",
        f"git switch -q --detach; {COMMIT}",
        f"git checkout -q --orphan fresh; {COMMIT}",
        f"git switch -qc side; {COMMIT}; git switch -q -; git merge -q --no-ff side",
    ],
)
def test_an_agents_commits_become_one_commit_with_its_files(repo, tidying):
    repo.commit({"earlier": "1\n"})
    start = repo.git("rev-parse", "main")
    assert change(repo, f"echo 1 > new; {tidying}") == ["new"]
    assert repo.git("rev-parse", f"{result(repo).commit}^@") == start


def test_an_amend_may_undo_part_of_the_last_commit(repo):
    repo.commit({"mistake": "1\n"})
    assert change(repo, "git rm -q mistake; git commit -q --amend --allow-empty -m tidy") == ["mistake"]


@pytest.mark.parametrize(
    "update",
    [
        "git pull -q --rebase origin main",
        "git pull -q --no-rebase origin main",
        'git pull -q --rebase "$TOP/origin.git" main',
        "git fetch -q; git merge -q --no-commit origin/main",
        "git fetch -q; git reset -q --soft origin/main; git commit -qm squashed",
        "git fetch -q; git rebase -q origin/main; git gc -q",
    ],
)
def test_what_an_agent_pulled_from_a_remote_that_the_person_never_fetched_is_not_its_change(
    repo, origin, update
):
    sh(origin, f"echo 1 > theirs; echo more >> README.md; {COMMIT}; git push -q")
    assert change(repo, f"echo 1 > new; {COMMIT}; {update}") == ["new"]
    repo.git("fsck")


def test_a_rebase_of_the_review_stack_onto_the_remote_leaves_each_task_its_own(repo, origin):
    work(repo, "echo 1 > below", "u")
    sh(origin, f"echo 1 > theirs; {COMMIT}; git push -q")
    repo.git("fetch", "-q")
    assert change(repo, f"echo 1 > new; {COMMIT}; git rebase -q origin/main") == ["new"]


def test_work_on_lines_that_were_pulled_in_lands_on_them(repo, origin):
    sh(origin, f"echo 1 > theirs; echo second > README.md; {COMMIT}; git push -q")
    person = '(cd "$TOP/repo"; git pull -q origin main)'
    assert change(repo, f"git pull -q origin main; echo third > README.md; {person}") == ["README.md"]
    assert len(repo.launches()) == 1


def test_a_squash_onto_a_remote_that_changed_the_same_line_is_a_conflict_and_undoes_nothing(repo, origin):
    sh(origin, f"echo 1 > theirs; echo second > README.md; {COMMIT}; git push -q")
    script = """if first; then echo mine > README.md; git fetch -q; git reset -q --soft origin/main
        (cd "$TOP/repo"; git pull -q origin main); else echo both > README.md; fi"""
    assert change(repo, script) == ["README.md"]
    assert repo.landed("README.md", "specdojo/review") == "both"


def test_a_pulled_commit_does_not_come_back_after_it_was_removed_from_the_remote(repo, origin):
    sh(origin, f"echo 1 > leaked; {COMMIT}; git push -q")
    repo.git("fetch", "-q")
    removal = '(cd "$TOP/repo"; git push -qf origin main)'
    assert change(repo, f"git merge -q origin/main; echo 1 > new; {removal}") == ["new"]


def test_commits_that_an_agent_pushed_are_still_its_own(repo, origin):
    fetch = '(cd "$TOP/repo"; git fetch -q)'
    assert change(repo, f"echo 1 > new; {COMMIT}; git push -q origin HEAD HEAD:main; {fetch}") == ["new"]


@pytest.mark.parametrize("move", ["git merge -q --no-ff spike", "git switch -q spike", "git rebase -q spike"])
def test_ending_on_another_branchs_commits_blocks_the_task_and_keeps_its_work(repo, move):
    sh(
        repo.path,
        "git switch -qc spike; echo 1 > spike; git add spike; git commit -qm spike; git switch -q main",
    )
    task = work(repo, f"{move}; echo 1 > new")
    assert task.cause == "other_branch"
    assert "spike" in task.reason

    sh(repo.worktree("t"), "git reset -q --hard main")
    repo.project.unblock("t")
    repo.project.cycle()
    assert (result(repo).files, len(repo.launches())) == (["new"], 1)


def test_a_merged_branch_is_another_branch_even_once_the_person_has_deleted_it(repo):
    sh(
        repo.path,
        "git switch -qc spike; echo 1 > spike; git add spike; git commit -qm spike; git switch -q main",
    )
    assert work(repo, 'git merge -q spike; git -C "$TOP/repo" branch -qD spike').cause == "other_branch"


def test_a_branch_that_only_the_agent_has_fetched_is_another_branch_too(repo, origin):
    sh(origin, f"git switch -qc team/spike; echo 1 > spike; {COMMIT}; git push -q origin HEAD")
    task = work(repo, "git fetch -q; git merge -q origin/team/spike; echo 1 > new")
    assert task.cause == "other_branch"
    assert "team/spike" in task.reason


@pytest.mark.parametrize("edit", ["echo 1 > new", "sed 's/^1$/mine/' list > x; mv x list"])
def test_going_back_to_an_older_commit_does_not_undo_later_work(repo, edit):
    repo.commit({"list": LINES})
    repo.commit({"list": f"first\n{LINES[2:]}last\n"})
    assert work(repo, f"git reset -q --hard HEAD~; {edit}").cause == "other_branch"


def test_a_shallow_fetch_that_hides_what_was_pulled_blocks_the_task(repo, origin):
    sh(origin, f"echo 1 > a; {COMMIT}; echo 1 > b; {COMMIT}; git push -q")
    task = work(repo, "git fetch -q --depth=1; git reset -q --hard origin/main; echo 1 > new")
    assert task.cause == "other_branch"


def test_a_squash_may_rewrite_lines_of_the_commit_that_it_swallows(repo):
    repo.commit({"list": LINES})
    repo.commit({"list": f"first\n{LINES[2:]}last\n"})
    assert change(repo, f"sed s/first/mine/ list > x; mv x list; git reset -q --soft HEAD~; {COMMIT}") == [
        "list"
    ]
