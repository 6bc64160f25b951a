"""What becomes of the source's events, and of the work that they left unfinished."""

import shutil
from datetime import datetime, timedelta
from itertools import product

from specdojo import Project, TaskSpec
from specdojo.core import machine
from specdojo.core.events import Added
from specdojo.core.evolve import evolve
from specdojo.importer import import_project
from specdojo.importer.history import History
from specdojo.importer.records import Record
from tests.importer.source import FUTURE, PAST, START, limit, member, task


def their_fold(state, kind):
    if kind in ("release", "cancel") and state in ("doing", "blocked"):
        return "todo"
    if kind == "reopen" and state == "done":
        return "todo"
    moves = {
        "claim": "doing",
        "unblock": "doing",
        "block": "blocked",
        "complete": "done",
        "cancel": "cancelled",
    }
    return moves.get(kind, state)


def test_any_four_events_are_legal_here_and_end_in_the_same_state():
    kinds = [(kind, {}) for kind in ("claim", "block", "unblock", "complete", "reopen", "release", "cancel")]
    kinds += [("block", limit()), ("unblock", limit(resume_claimed="true"))]
    records = [
        Record(v=1, ts=START, type=kind, task_id="t", by="a", msg="", meta=meta) for kind, meta in kinds
    ]
    for sequence in product(records, repeat=4):
        history, theirs, ours = History(task="t", providers={}), "todo", None
        for record in sequence:
            history.tell(record)
            theirs = their_fold(theirs, record.type)
        for event in [Added(at=START, task="t", by="a", spec=TaskSpec(prompt="")), *history.events]:
            ours = evolve(ours, event, machine.replay_step)
        assert ours.state == history.state
        assert ours.state.replace("deferred", "blocked") == theirs


def test_events_keep_their_times_actors_and_messages(repo, source):
    source.event("claim")
    source.event("link", by="ann", refs={"pr": "12"})
    source.event("block", msg="half an emoji: \ud83d")
    source.event("unblock", by="ann")
    source.event("complete", by="ann")
    source.event("claim", "gone")
    assert "1 event for ids that are no task of the schedule: gone" in source.left_out()
    assert [
        (event.type, (event.at - START).seconds, event.by, getattr(event, "reason", None) or event.msg)
        for event in repo.project.history("one")[1:]
    ] == [
        ("claimed", 1, "a", "claim it"),
        ("noted", 2, "ann", "link: link it (pr=12)"),
        ("blocked", 3, "a", "half an emoji: \ufffd"),
        ("unblocked", 4, "ann", "unblock it"),
        ("resumed", 4, "ann", ""),
        ("completed", 5, "ann", "complete it"),
    ]
    assert not repo.project.rebuild(check=True).differences


def test_events_of_one_second_go_by_their_type_as_in_the_source(repo, source):
    for kind in ("release", "block", "claim"):
        source.event(kind, ts="2026-01-01T00:00:00Z")
    source.bring()
    assert repo.types("one") == ["added", "claimed", "blocked", "released"]


def test_a_deferred_task_keeps_its_limit_and_resumes_in_its_worktree(repo, source):
    source.defer()
    source.event("note", by="ann", meta={"seen": "yes"})
    worktree = source.worktree()
    source.bring()
    found = repo.project.task("one")
    assert (found.state, found.kind, found.actor, found.attempts) == ("deferred", "session_limit", "a", 3)
    assert (found.resume_at, found.worktree) == (datetime.fromisoformat(PAST), str(worktree))

    repo.cli("exec", "resume", "--due")
    assert source.accepted("one.txt") == "partial\none by a"
    assert source.accepted("committed.txt") == "committed"
    assert "- committed.txt\n- one.txt" in repo.prompt("one", 4)
    assert source.branches() == ["exec/docs-one", "main"]  # the source's own is never deleted
    assert not worktree.exists()


def test_a_deleted_worktree_is_restored_from_the_sources_branch(repo, source):
    source.defer()
    shutil.rmtree(source.worktree())
    assert "Uncommitted work on exec/docs-one" in source.left_out()
    repo.project.resume_due()
    assert source.accepted("committed.txt") == "committed"


def test_a_deferred_task_with_no_branch_starts_afresh(repo, source):
    source.defer()
    source.bring()
    repo.project.resume_due()
    assert repo.prompt("one", 4).startswith("Do one\n\n---\n\nNobody is watching")
    assert repo.states() == {"one": "review"}


def test_a_worktree_that_moved_with_its_repository_is_found(repo, source):
    source.defer()
    source.worktree()
    (moved := repo.top / "moved").mkdir()
    for folder in ("repo", "worktrees"):
        (repo.top / folder).rename(moved / folder)
    with Project(moved / "repo") as project:
        import_project(project)
        project.resume_due()
        project.accept("one")
    assert (moved / "repo/one.txt").read_text() == "partial\none by a\n"


def test_a_copy_of_the_repository_leaves_the_originals_worktree_alone(repo, source):
    source.defer()
    worktree = source.worktree()
    with Project(shutil.copytree(repo.path, repo.top / "copy")) as project:
        import_project(project)
        project.resume_due()
        project.accept("one")
    assert (repo.top / "copy/committed.txt").exists()
    assert (worktree / "one.txt").read_text() == "partial\n"


def test_a_limit_that_has_not_ended_holds_its_account(repo, source):
    source.tasks(task("one"), task("two"), task("three"))
    source.defer("one", resume_at=FUTURE)
    source.defer("two", resume_at="2998-01-01T00:00:00.000Z")
    source.bring()
    repo.project.cycle()
    assert repo.launches() == []
    assert repo.project.agents()[0].hold.ends_at == datetime.fromisoformat(FUTURE)


def test_quotas_and_blocks_by_hand_wait_for_a_person(repo, source):
    source.tasks(task("quota"), task("timeless"), task("by-hand"))
    source.defer("quota", kind="quota_exhausted")
    source.defer("timeless", resume_at=None)
    source.defer("by-hand")
    source.event("unblock", "by-hand")
    source.event("block", "by-hand")
    source.bring()
    assert set(repo.states().values()) == {"blocked"}
    assert repo.project.task("quota").resume_at == datetime.fromisoformat(PAST)


def test_a_task_in_progress_stays_with_its_holder_until_it_is_released(repo, source):
    source.event("claim")
    source.event("note", by="ann")
    source.worktree()
    assert source.bring().held == ["one"]
    repo.project.cycle()
    found = repo.project.task("one")
    assert (found.state, found.actor, found.since) == ("doing", "a", START + timedelta(seconds=1))

    repo.project.release("one")
    repo.project.cycle()
    assert source.accepted("one.txt") == "partial\none by a"


def test_an_agent_that_a_person_chose_keeps_its_deferred_task(repo, source):
    source.members(member("a", mode="review"), member("b"))
    source.defer()
    source.bring()
    assert repo.project.spec("one").agents == ("a", "b")


def test_the_branch_of_a_released_task_is_left_as_it_is(repo, source):
    source.defer()
    source.event("release")
    worktree = source.worktree()
    assert "stay as they are: exec/docs-one" in source.left_out()
    repo.project.cycle()
    assert source.accepted("one.txt") == "one by a"
    assert (worktree / "one.txt").read_text() == "partial\n"
    assert source.branches() == ["exec/docs-one", "main"]
