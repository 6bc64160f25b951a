"""Saying yes."""

import subprocess

import pytest

from specdojo import GitError, RefusedError
from tests.landing.night import COUNT, files, finish, finish_together, verifies
from tests.repo import WRITE, wait_until


def test_the_review_lists_each_result_and_accept_lands_the_chosen_ones(repo):
    repo.configure(verify=COUNT)
    finish(repo, "one", "two", "three")
    (first, *_) = repo.json("review")["tasks"]
    assert first.items() >= {"id": "one", "files": ["one.txt"], "verified": True, "left_out": []}.items()
    assert "one.txt  +1 -0" in repo.cli("review")
    assert "+two by a\n" in repo.cli("review", "diff", "two")

    assert "Accepted 2 tasks" in repo.cli("review", "accept", "THREE", "one")
    assert repo.git("log", "--format=%s", "-2").splitlines() == ["Do three", "Do one"]
    assert repo.git("status", "--short") == "?? .specdojo/"
    assert verifies(repo) == 4, "that tree is new"
    assert [result.id for result in repo.project.review()] == ["two"]


def test_accepting_nothing_accepts_nothing(repo):
    finish(repo, "one")
    assert (repo.project.accept(), repo.states()) == ([], {"one": "review"})
    assert "either" in repo.cli("review", "accept", code=2)


@pytest.mark.parametrize("verb", ["accept", "reject"])
def test_one_task_in_the_wrong_state_refuses_them_all(repo, verb):
    finish(repo, "one")
    repo.add("two")
    assert f"two is todo, so it can't be {verb}ed" in repo.cli("review", verb, "one", "two", code=1)
    assert repo.states() == {"one": "review", "two": "todo"}


@pytest.mark.parametrize("how", ["after", "lines", "verify", "undoing", "undoing in part"])
def test_a_choice_that_needs_another_task_is_refused_with_its_name(repo, how):
    repo.configure(verify="test ! -e top.txt || test -e needed.txt" if how == "verify" else "true")
    finish(repo, "bystander", "needed", "other")
    repo.agent(
        script={
            "lines": "echo top > needed.txt",
            "undoing": "rm needed.txt",
            "undoing in part": "rm needed.txt; touch new",
        }.get(how, WRITE)
    )
    finish(repo, "top", after=["needed"] if how == "after" else [])
    with pytest.raises(RefusedError, match=r"top [a-z ]+ needed, which you did not choose"):
        repo.project.accept("top")
    assert (files(repo), set(repo.states().values())) == ([], {"review"})
    assert len(repo.project.accept("top", "needed")) == 2


def test_nothing_lands_if_one_task_fails_on_the_base_as_it_is_now(repo):
    repo.configure(verify="! test -e two.txt -a -e mine")
    finish(repo, "one", "two", "three")
    repo.commit({"mine": ""})
    with pytest.raises(RefusedError, match="two fails on main"):
        repo.project.accept_all()
    assert (files(repo), repo.states()) == (["mine"], {"one": "review", "two": "deferred", "three": "review"})
    repo.project.accept_all()
    assert files(repo) == ["mine", "one.txt", "three.txt"]


def test_a_base_that_the_person_has_broken_takes_no_work_and_blames_no_task(repo):
    repo.configure(verify="test ! -e mine")
    finish(repo, "one")
    repo.commit({"mine": ""})
    with pytest.raises(RefusedError, match="without any task's change"):
        repo.project.accept("one")
    assert repo.states() == {"one": "review"}


def test_an_overlap_is_refused_before_any_verify(repo):
    repo.configure(verify=COUNT)
    finish(repo, "one")
    repo.commit({"moved": ""})
    (repo.path / "one.txt").write_text("mine")
    assert "overlap this work: one.txt" in repo.cli("review", "accept", "one", code=1)
    assert ((repo.path / "one.txt").read_text(), verifies(repo)) == ("mine", 1)


def test_a_filter_that_fails_on_every_file_leaves_the_checkout_as_it_was(repo):
    repo.commit({"a": "old", "m": "old", "z": "old"})
    repo.agent(script="rm z; for f in a b m; do echo new > $f; done")
    finish(repo, "one")
    for key, value in {"clean": "cat", "smudge": "false", "required": "true"}.items():
        repo.git("config", f"filter.down.{key}", value)
    (repo.path / ".git/info/attributes").write_text("m filter=down\n")
    with pytest.raises(GitError, match="filter"):
        repo.project.accept("one")
    assert repo.git("status", "--short") == "?? .specdojo/"
    assert not list((repo.path / ".git").glob("*.lock"))
    (repo.path / ".git/info/attributes").unlink()
    assert len(repo.project.accept("one")) == 1


def test_nothing_lands_while_the_person_is_writing_a_commit_message(repo):
    finish(repo, "one")
    editor = f'touch "{repo.top}/editing"; until [ -e "{repo.top}/go" ]; do sleep 0.02; done; echo Mine >'
    with subprocess.Popen(
        ["git", "-c", f"core.editor={editor}", "commit", "-q", "--allow-empty"], cwd=repo.path
    ):
        wait_until((repo.top / "editing").exists)
        try:
            with pytest.raises(RefusedError, match="`git commit` is at work"):
                repo.project.accept("one")
        finally:
            repo.let_go()
    repo.project.accept("one")
    assert repo.git("log", "--format=%s", "-2").splitlines() == ["Do one", "Mine"]


def test_accept_works_while_a_cycle_runs_and_while_it_verifies(repo):
    hang = 'touch "$HOME/verifying"; until [ -e "$HOME/../go" ]; do sleep 0.02; done'
    repo.configure(verify=f"test ! -e two.txt || {{ {hang}; }}")
    finish(repo, "one")
    repo.add("two")
    runner = repo.start("exec", "cycle")
    wait_until((repo.top / "home" / "verifying").exists)
    repo.cli("review", "accept", "--all")
    assert files(repo) == ["one.txt"]
    repo.let_go()
    assert (runner.wait(), repo.states()) == (0, {"one": "done", "two": "review"})


def test_a_persons_edit_in_a_worktree_outlasts_the_accept(repo):
    finish(repo, "one", "two")
    (edited := repo.worktree("one") / "one.txt").write_text("my afterthought")
    repo.project.accept_all()
    assert [path.name for path in (repo.top / "repo.worktrees").iterdir()] == ["one"]
    assert (edited.read_text(), repo.landed("one.txt")) == ("my afterthought", "one by a")


def test_git_gets_to_pack_its_objects(repo):
    repo.git("config", "gc.autoDetach", "false")
    repo.git("config", "gc.auto", "1")
    repo.agent(script="for n in $(seq 1500); do echo $n > $n; done")
    finish(repo, "one")
    assert list((repo.path / ".git/objects/pack").glob("*.pack"))


def test_a_task_that_passes_only_with_a_later_one_stays_in_review(repo):
    repo.configure(verify="test ! -e one.txt || test -e two.txt")
    finish_together(repo, "one", "two")
    repo.project.cycle()
    with pytest.raises(RefusedError, match="one passes verify only with two"):
        repo.project.accept("one")
    assert set(repo.states().values()) == {"review"}


def test_merging_holds_back_only_what_a_persons_file_is_in_the_way_of(repo):
    repo.configure(land="merge")
    (repo.path / "one.txt").write_text("mine")
    repo.add("one", "other")
    repo.add("two", after=["one"])
    repo.project.cycle()
    assert repo.states() == {"one": "review", "two": "review", "other": "done"}
    assert not repo.project.cycle().events
