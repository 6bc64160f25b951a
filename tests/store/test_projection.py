"""The projection is disposable."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from specdojo import Project


@pytest.fixture
def busy(repo):
    repo.agent()
    repo.add("done", "deferred", "ready")
    repo.add("waiting", after=["ready"])
    for task in ("done", "deferred"):
        repo.project.claim(task)
    repo.project.complete("done")
    repo.project.block("deferred", kind="rate_limit", resume_at=datetime(2020, 1, 1, tzinfo=UTC))
    repo.project.close()
    return repo


def answers(path):
    with Project(path) as project:
        return (
            project.status(),
            project.history("deferred"),
            project.due(),
            project.cycle(dry_run=True).started,
        )


def scribble_past_the_first_pages(file):
    content = file.read_bytes()
    file.write_bytes(content[:8192] + b"\xff" * (len(content) - 8192))


def edit(statement):
    def run(file):
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(statement)

    return run


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(b"garbage" * 1000),
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:10_000]),
        scribble_past_the_first_pages,
        edit("UPDATE head SET version = 0"),
        edit("DROP TABLE edges"),
        edit("UPDATE bodies SET body = 'garbage'"),
    ],
    ids=["deleted", "garbage", "empty", "cut", "scribbled", "old version", "table missing", "bad rows"],
)
def test_a_damaged_projection_changes_no_answer(busy, damage):
    before = answers(busy.path)
    damage(busy.state / "projection.db")
    assert answers(busy.path) == before
    damage(busy.state / "projection.db")
    busy.project.cycle()
    assert set(busy.states().values()) == {"done"}


def test_a_projection_that_is_behind_catches_up(busy):
    old = shutil.copy(busy.state / "projection.db", busy.top / "old.db")
    busy.project.claim("ready")
    busy.project.close()
    shutil.copy(old, busy.state / "projection.db")
    assert busy.states()["ready"] == "doing"


def test_a_projection_that_is_ahead_of_the_log_is_rebuilt(busy):
    log = busy.log.read_bytes()
    busy.project.claim("ready")
    busy.log.write_bytes(log)
    assert busy.states()["ready"] == "todo"


def test_a_projection_of_another_log_of_the_same_size_is_rebuilt(busy):
    busy.log.write_bytes(busy.log.read_bytes().replace(b'"waiting"', b'"renamed"'))
    assert "renamed" in busy.states()


def test_the_projection_can_be_deleted_under_a_running_command(repo):
    repo.agent(script='rm "$TOP"/repo/.git/specdojo/projection.db*; touch "$SPECDOJO_TASK"')
    repo.add("one", "two", "three")
    repo.project.run(loop=True)
    assert set(repo.states().values()) == {"done"}
    assert not repo.project.rebuild(check=True).differences


def test_check_finds_a_projection_that_lies_and_rebuild_mends_it(busy):
    assert "matches the log: 9 events, 4 tasks" in busy.cli("exec", "rebuild", "--check")
    edit("UPDATE tasks SET ready = 1 WHERE id = 'waiting'")(busy.state / "projection.db")
    assert "task waiting" in busy.cli("exec", "rebuild", "--check", code=1)
    assert "Rebuilt the projection from 9 events" in busy.cli("exec", "rebuild")
    assert not busy.project.rebuild(check=True).differences
