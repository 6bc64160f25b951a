"""`kill -9` at each step of an accept, of specdojo and of git. It is finished or undone, whatever the person does."""

import os
import subprocess
from contextlib import suppress

import pytest

from tests.repo import WRITE, wait_until

OLD = {"a.txt": "old\n", "gone.txt": "old\n", "z.txt": "old\n"}
NEW = {"a.txt": "new\n", "made/here.txt": "new\n", "z.txt": "new\n"}
OWN = {"README.md": "an uncommitted edit\n", "staged.txt": "a staged file\n"}
STATUS = {" M README.md", "A  staged.txt", "?? .specdojo/"}

BEFORE_THE_MOVE = {
    "the intent is logged": lambda trap, _: trap.before_python("os.link", "specdojo-lock"),
    "the index is locked": lambda trap, _: trap.before_git("specdojo: accept"),
    "the ref is locked": lambda trap, _: trap.before_git("update-index -q --refresh"),
    "files are being written": lambda trap, folder: trap.writing("z.txt", folder),
    "files are written": lambda trap, folder: trap.in_hook("post-index-change", "1", folder),
}
AFTER_THE_MOVE = {
    "the ref has moved": lambda trap, folder: trap.in_hook("reference-transaction", "committed", folder),
    "git has let go of it": lambda trap, _: trap.before_python("os.rename", "specdojo-index-next"),
    "the index is replaced": lambda trap, _: trap.before_git("--is-ancestor"),
    "only the index's lock is left": lambda trap, _: trap.before_python("os.remove", "/.git/index.lock"),
}
STEPS = BEFORE_THE_MOVE | AFTER_THE_MOVE
WITHOUT_GIT = "the intent is logged", "git has let go of it", "only the index's lock is left"
HALFWAY = "files are being written", "files are written", "the ref has moved"


@pytest.fixture(autouse=True)
def one_task_in_review(repo):
    repo.commit(OLD)
    repo.configure(land="review")
    repo.agent(script="mkdir made; rm gone.txt; for f in a z made/here; do echo new > $f.txt; done")
    repo.add("one")
    repo.project.cycle()
    for name, text in OWN.items():
        (repo.path / name).write_text(text)
    repo.git("add", "staged.txt")


def kill_accept(repo, trap, step, victim="both"):
    STEPS[step](trap, repo.path)
    return trap.kill(victim, "review", "accept", "one")


def files(repo):
    paths = (file.relative_to(repo.path) for file in repo.path.rglob("*") if file.is_file())
    return {str(path): (repo.path / path).read_text() for path in paths if not str(path).startswith(".")}


def status(repo):
    return set(repo.git("status", "--porcelain", "--branch").splitlines()[1:])


def locks(repo):
    patterns = "*.lock", "refs/heads/*.lock", "specdojo-*"
    return [file.name for pattern in patterns for file in (repo.path / ".git").glob(pattern)]


def assert_settled(repo, *, moved, edits=None, more_status=()):
    assert repo.states() == {"one": "done" if moved else "review"}
    assert files(repo) == (NEW if moved else OLD) | OWN | (edits or {})
    assert status(repo) == STATUS | set(more_status)
    assert locks(repo) == []
    assert repo.git("rev-list", "--count", "--grep=Specdojo-Task", "main") == str(int(moved))


@pytest.mark.parametrize(
    ("step", "victim"),
    [(step, "specdojo") for step in STEPS]
    + [(step, victim) for step in STEPS if step not in WITHOUT_GIT for victim in ("git", "both")],
)
def test_a_killed_accept_is_finished_or_undone(repo, trap, step, victim):
    said = kill_accept(repo, trap, step, victim)
    repo.project.cycle()

    assert_settled(repo, moved=step in AFTER_THE_MOVE)
    assert not (step in AFTER_THE_MOVE and "Nothing was accepted" in said)
    repo.project.accept_all()
    assert_settled(repo, moved=True)


@pytest.mark.parametrize("step", ["the ref is locked", *HALFWAY])
def test_the_person_may_delete_the_lock_and_stage_more(repo, trap, step):
    kill_accept(repo, trap, step)
    (repo.path / ".git/index.lock").unlink()
    (repo.path / "later.txt").write_text("later\n")
    repo.git("add", "later.txt")
    repo.project.cycle()

    theirs = {"edits": {"later.txt": "later\n"}, "more_status": ["A  later.txt"]}
    assert_settled(repo, moved=step in AFTER_THE_MOVE, **theirs)


@pytest.mark.parametrize("step", ["files are written", "the ref has moved"])
def test_what_the_person_has_staged_in_the_tasks_file_stays_staged(repo, trap, step):
    kill_accept(repo, trap, step, "specdojo")
    (repo.path / ".git/index.lock").unlink()
    theirs = {"a.txt": "theirs\n" if step in AFTER_THE_MOVE else "new\n"}
    (repo.path / "a.txt").write_text(theirs["a.txt"])
    repo.git("add", "a.txt")
    repo.project.cycle()

    assert_settled(repo, moved=step in AFTER_THE_MOVE, edits=theirs, more_status=["M  a.txt"])


@pytest.mark.parametrize("step", HALFWAY)
def test_an_edit_made_after_the_kill_stays(repo, trap, step):
    kill_accept(repo, trap, step)
    (repo.path / "a.txt").write_text("theirs\n")
    repo.project.cycle()

    assert_settled(repo, moved=step in AFTER_THE_MOVE, edits={"a.txt": "theirs\n"}, more_status=[" M a.txt"])


@pytest.mark.parametrize("step", ["files are written", "the ref has moved"])
def test_the_person_may_delete_the_lock_and_start_a_branch(repo, trap, step):
    kill_accept(repo, trap, step, "specdojo")
    wait_until(lambda: "HEAD.lock" not in locks(repo))
    (repo.path / ".git/index.lock").unlink()
    repo.git("switch", "-c", "topic")
    repo.project.cycle()

    assert_settled(repo, moved=step in AFTER_THE_MOVE)
    assert repo.git("branch", "--show-current") == "topic"


def test_a_lock_that_the_person_has_taken_since_stays(repo, trap):
    kill_accept(repo, trap, "the ref has moved")
    (lock := repo.path / ".git/index.lock").unlink()
    lock.write_text("their git is at work")
    repo.project.cycle()
    assert lock.read_text() == "their git is at work"

    lock.unlink()
    repo.project.cycle()
    assert_settled(repo, moved=True)


@pytest.mark.parametrize(
    ("event", "name"),
    [("os.remove", "/z.txt"), ("os.rename", "originals/1"), ("os.remove", "/.git/index.lock")],
)
def test_the_undoing_may_be_killed_too(repo, trap, event, name):
    kill_accept(repo, trap, "files are written", "specdojo")
    trap.before_python(event, name)
    trap.kill("both", "exec", "cycle")
    repo.project.cycle()

    assert_settled(repo, moved=False)


def test_the_finishing_may_be_killed_too(repo, trap):
    kill_accept(repo, trap, "the ref has moved", "specdojo")
    (repo.path / ".git/index.lock").unlink()
    trap.before_git("--pathspec-file-nul")
    trap.kill("both", "exec", "cycle")
    repo.project.cycle()

    assert_settled(repo, moved=True)


def test_a_kill_while_the_tasks_ref_is_deleted_leaves_no_lock(repo, trap):
    """To delete any ref, git takes a lock that the person's `git branch -d` and `git fetch --prune` need."""
    trap.before_git("no command has this")
    (hook := repo.top / "trap/reference-transaction").write_text(
        '#!/bin/sh\nif [ "$1" = prepared ] && grep -q " 0* refs/specdojo/tasks/"; then kill -KILL $PPID; fi\n'
    )
    hook.chmod(0o755)
    repo.cli("review", "accept", "one", env=trap.env)

    assert_settled(repo, moved=True)
    assert repo.git("for-each-ref", "refs/specdojo/tasks") == ""


def test_a_switch_that_began_before_the_base_moved_does_not_outlast_the_move(repo, trap):
    """Git reads the branch before it locks the index. It would check out the old commit, and call it the new."""
    repo.git("switch", "-c", "topic")
    old = repo.git("rev-parse", "main")
    trap.in_hook("reference-transaction", "prepared", repo.path)
    accept = trap.catch("review", "accept", "one")
    os.mkfifo(pause := repo.path / ".git/CHERRY_PICK_HEAD")  # which git reads between the two
    with subprocess.Popen(["git", "switch", "main"], cwd=repo.path), pause.open("w"):
        pause.unlink()
        trap.release()
        wait_until(lambda: repo.git("rev-parse", "main") != old)
        with suppress(subprocess.TimeoutExpired):
            accept.wait(1)
    accept.communicate()
    repo.git("switch", "main")

    assert_settled(repo, moved=True)


def test_accept_works_during_a_live_cycle(repo):
    repo.agent(script=f"hang; {WRITE}")
    repo.add("two")
    cycle = repo.start("exec", "cycle")
    repo.hanging_agent()
    repo.cli("review", "accept", "one")
    assert repo.states() == {"one": "done", "two": "doing"}

    repo.let_go()
    cycle.communicate()
    repo.project.accept("two")
    assert repo.git("log", "-2", "--format=%s", "main").splitlines() == ["Do two", "Do one"]
    assert files(repo) == NEW | OWN | {"two.txt": "two by a\n"}
    assert status(repo) == STATUS
