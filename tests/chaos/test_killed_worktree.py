"""`kill -9` while a worktree is made, moved or removed. No half of one is ever taken for an agent's work."""

import pytest

from specdojo.upkeep.cleanup import gc
from tests.repo import WRITE

VICTIMS = "specdojo", "git", "both"
FILES = {"a.txt": "old\n", "z.txt": "old\n"}

MAKING = {
    "files are being written": lambda trap, folder: trap.writing("z.txt", folder),
    "files are written": lambda trap, folder: trap.in_hook("post-index-change", "1", folder),
    "its repository is half made": lambda trap, _: trap.before_git("config --list"),
}
MOVING = {
    "the move is recorded": lambda trap, _: trap.before_git("read-tree --reset"),
    "files are being written": lambda trap, folder: trap.writing("z.txt", folder),
    "HEAD is locked": lambda trap, folder: trap.in_hook("reference-transaction", "prepared", folder),
    "files are written": lambda trap, _: trap.before_git("update-ref HEAD"),
}
REMOVING = {
    "it is being looked over": lambda trap: trap.before_git("write-tree"),
    "it is renamed": lambda trap: trap.before_python("os.remove", "/worktrees/one/index"),
    "its files are being deleted": lambda trap: trap.before_python("os.remove", "one.txt"),
    "its record is being deleted": lambda trap: trap.before_python("os.remove", "baseline.json"),
}


@pytest.fixture(autouse=True)
def project(repo):
    repo.commit(FILES)
    repo.configure(land="review", verify="test -s a.txt && test -s z.txt")
    repo.agent()
    repo.add("one")


def land(repo):
    """What the task's commit changes."""
    repo.project.cycle()
    repo.project.accept("one")
    assert not {"blocked", "noted"} & set(repo.types("one"))
    return repo.git("show", "--name-status", "--format=", "main").splitlines()


@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("step", MAKING)
def test_a_half_made_worktree_is_made_again(repo, trap, step, victim):
    MAKING[step](trap, repo.top / "repo.worktrees/one")
    trap.kill(victim, "exec", "cycle")

    assert land(repo) == ["A\tone.txt"]
    assert repo.launches() == [("a", "one")]
    assert "interrupted" in repo.types("one")


@pytest.mark.parametrize("victim", VICTIMS)
def test_verify_never_runs_in_a_half_made_worktree(repo, trap, victim):
    trap.writing("z.txt", repo.top / "repo.worktrees/@verify")
    trap.kill(victim, "exec", "cycle")

    assert land(repo) == ["A\tone.txt"]
    assert repo.launches() == [("a", "one")]


@pytest.mark.parametrize("victim", VICTIMS)
@pytest.mark.parametrize("step", MOVING)
def test_a_half_moved_worktree_is_moved_all_the_way(repo, trap, step, victim):
    repo.agent(script=f'first && {WRITE}; first || cp a.txt "$TOP/seen"; echo mine > a.txt')
    repo.project.cycle()
    repo.commit({"a.txt": "theirs\n", "b.txt": "theirs\n", "z.txt": "theirs\n"})
    MOVING[step](trap, repo.worktree("one"))
    trap.kill(victim, "exec", "cycle")

    assert land(repo) == ["M\ta.txt", "A\tone.txt"]
    assert len(repo.launches()) == 2
    conflict = [line[:7] for line in (repo.top / "seen").read_text().splitlines()]
    assert conflict == ["<" * 7, "theirs", "=" * 7, "mine", ">" * 7]


@pytest.mark.parametrize("step", REMOVING)
def test_gc_takes_a_half_removed_worktree(repo, trap, step):
    repo.project.cycle()
    REMOVING[step](trap)
    trap.kill("both", "review", "accept", "one")
    assert repo.states() == {"one": "done"}

    assert not [leftover for leftover in gc(repo.project) if leftover.kept]
    assert not list((repo.top / "repo.worktrees").iterdir())
    assert repo.git("for-each-ref", "refs/specdojo/tasks") == ""


@pytest.mark.parametrize("step", REMOVING)
def test_a_reopened_task_starts_clean_after_a_half_removal(repo, trap, step):
    repo.project.cycle()
    REMOVING[step](trap)
    trap.kill("both", "review", "accept", "one")
    repo.project.reopen("one")
    repo.project.cycle()
    repo.project.accept("one")

    assert repo.git("show", "--name-status", "--format=", "main") == "M\tone.txt"
    assert repo.landed("one.txt") == "one by a\none by a"
