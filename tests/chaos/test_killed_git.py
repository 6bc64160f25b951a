"""What storms have found, made to happen every time."""

from pathlib import Path

import pytest

from tests.repo import WRITE


def kill_git_once_as_it_writes(repo, name):
    """Arms a filter, which git runs after it has deleted the old file and before it writes the new one."""
    smudge = f"rm '{repo.top}/armed' 2>/dev/null && kill -KILL $PPID; cat"
    repo.git("config", "filter.trap.smudge", smudge)
    (repo.path / ".git/info").mkdir(exist_ok=True)
    (repo.path / ".git/info/attributes").write_text(f"{name} filter=trap\n")
    (repo.top / "armed").touch()


def test_a_git_that_is_killed_interrupts_the_task_instead_of_blocking_it(repo):
    repo.agent()
    repo.add("one")
    kill_git_once_as_it_writes(repo, "README.md")
    repo.cli("exec", "cycle")
    assert repo.types("one") == ["added", "claimed", "interrupted", "resumed", "completed"]
    assert repo.landed("README.md") == "start"


def test_what_a_killed_merge_leaves_is_not_taken_for_the_agents_work(repo):
    repo.commit({"a.txt": "old\n", "z.txt": "old\n"})
    repo.agent(script=f"hang; {WRITE}")
    repo.add("one")
    runner = repo.start("exec", "cycle")
    repo.hanging_agent()
    theirs = {"a.txt": "new", "b.txt": "new", "z.txt": "new"}
    repo.commit(theirs)
    kill_git_once_as_it_writes(repo, "z.txt")
    repo.let_go()
    runner.communicate()
    assert repo.types("one") == ["added", "claimed", "interrupted", "resumed", "completed"]
    assert {name: repo.landed(name) for name in theirs} == theirs
    assert repo.git("log", "--grep=Specdojo-Task", "--name-only", "--format=", "main") == "one.txt"


# The files of `git worktree add`, in the order in which it writes them.
HALF_MADE = {
    "{admin}/locked": "initializing\n",
    "{admin}/gitdir": "{folder}/.git\n",
    "{folder}/.git": "gitdir: {admin}\n",
    "{admin}/HEAD": "0" * 40 + "\n",
    "{admin}/commondir": "../..\n",
}


@pytest.mark.parametrize("last_is_empty", [True, False])
@pytest.mark.parametrize("files", range(1, len(HALF_MADE) + 1))
def test_a_half_made_worktree_stops_neither_its_task_nor_another(repo, files, last_is_empty):
    repo.agent()
    repo.add("other", "one")
    places = {"admin": repo.path / ".git/worktrees/one", "folder": repo.top / "repo.worktrees/one"}
    repo.git("branch", "exec/one")
    for place in places.values():
        place.mkdir(parents=True)
    for name, text in list(HALF_MADE.items())[:files]:
        (file := Path(name.format(**places))).write_text(text.format(**places))
    if last_is_empty:
        file.write_text("")
    repo.project.cycle(strategy="fifo")
    assert repo.states() == {"other": "done", "one": "done"}
    assert repo.landed("README.md") == "start"


def test_a_file_that_was_being_put_back_after_verify_is_not_taken_for_deleted(repo):
    repo.configure(verify="echo litter > README.md")
    repo.agent(script=f"{WRITE}; hang")
    repo.add("one")
    runner = repo.start("exec", "cycle")
    repo.hanging_agent()
    kill_git_once_as_it_writes(repo, "README.md")
    repo.let_go()
    runner.communicate()
    assert repo.types("one") == ["added", "claimed", "interrupted", "resumed", "noted", "completed"]
    assert repo.landed("README.md") == "start"
