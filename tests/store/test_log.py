"""The log under faults."""

import json
import os
import resource
import signal
import subprocess
import sys
from datetime import datetime

import pytest
from freezegun import freeze_time

from specdojo import InputError, LogError, Project
from specdojo.core.events import Noted


@pytest.fixture
def story(repo):
    repo.add("one", "two")
    repo.project.claim("one")
    repo.project.complete("one")
    return repo


def change_line(log, number, change):
    lines = log.read_bytes().splitlines(keepends=True)
    lines[number - 1] = change(lines[number - 1])
    log.write_bytes(b"".join(lines))


def test_every_line_has_seq_type_and_time_in_the_order_written_whatever_the_clock_says(story):
    with freeze_time("2001-01-01"):
        story.project.reopen("one", msg="line\u2028separator\nand newline")
    lines = [json.loads(line) for line in story.log.read_bytes().split(b"\n")[:-1]]
    assert [line["seq"] for line in lines] == [1, 2, 3, 4, 5, 6]
    assert (lines[-1]["type"], lines[-1]["at"]) == ("reopened", "2001-01-01T00:00:00Z")
    story.project.rebuild()
    assert story.states()["one"] == "todo"


def test_a_torn_last_line_is_set_aside_and_reported_once(story):
    with story.log.open("ab") as log:
        log.write(b'{"type":"claimed","seq":6,"at":"20')
    assert "torn" in story.cli("exec", "history", "two")
    assert (story.state / "events.torn").read_bytes() == b'{"type":"claimed","seq":6,"at":"20\n'
    assert "torn" not in story.cli("exec", "claim", "two")


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: b"x" * (len(line) - 1) + b"\n",
        lambda line: line[:30] + b"\n",
        lambda line: line.replace(b'"one"', b'"\xff\xfe"'),
        lambda line: b"",
        lambda line: line.replace(b"claimed", b"resumed"),
    ],
    ids=["overwritten", "cut", "not UTF-8", "deleted", "illegal"],
)
def test_damage_further_up_is_refused_with_its_line_and_can_be_repaired(story, damage):
    change_line(story.log, 4, damage)
    damaged = story.log.read_bytes()
    for attempt in (story.project.status, lambda: story.project.claim("two")):
        with pytest.raises(LogError, match=r"(?s)line 4.*rebuild --repair"):
            attempt()
    assert story.log.read_bytes() == damaged

    story.project.rebuild(repair=True)
    assert (story.state / "events.damaged-1.jsonl").read_bytes() == damaged
    assert story.states() == {"one": "done", "two": "todo"}


def test_repair_reports_what_it_did_and_leaves_a_sound_log_alone(story):
    assert "needs no repair" in story.cli("exec", "rebuild", "--repair")
    change_line(story.log, 2, lambda _: b"\0\0\0\n")
    report = story.cli("exec", "rebuild", "--repair")
    for part in ("line 2: dropped", "put in a lost `added` of one", "events.damaged-1.jsonl"):
        assert part in report


@pytest.mark.parametrize(
    ("number", "old", "new"), [(1, b'"format":2', b'"format":3'), (5, b'"completed"', b'"teleported"')]
)
def test_a_log_from_a_newer_version_says_to_upgrade(story, number, old, new):
    change_line(story.log, number, lambda line: line.replace(old, new))
    with pytest.raises(LogError, match=r"(?i)newer version.*upgrade"):
        story.project.status()


def test_a_log_that_an_editor_gave_crlf_and_a_blank_line_still_reads(story):
    story.log.write_bytes(story.log.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    story.project.claim("two")
    assert story.types("two") == ["added", "claimed"]


def test_on_a_full_disk_nothing_is_half_written_and_reading_still_works(story):
    before = story.log.read_bytes()
    story.project.close()

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 20,) * 2)

    assert "Nothing was recorded" in story.cli("exec", "claim", "two", code=1, preexec_fn=fill_disk)
    assert story.log.read_bytes() == before
    assert "completed" in story.cli("exec", "history", "one", preexec_fn=fill_disk)
    story.project.claim("two")


def test_an_event_that_would_not_read_back_is_never_written(story):
    before = story.log.read_bytes()
    naive = Noted(at=datetime(2030, 1, 1), task="one", by="x")  # noqa: DTZ001
    with pytest.raises(InputError):
        story.project.workspace.store.append(lambda _: [naive])
    with pytest.raises(InputError):
        story.project.note("one", "lone \udc80 surrogate")
    assert story.log.read_bytes() == before


def test_an_everyday_command_does_not_read_the_rest_of_the_log(story):
    status = story.log.stat()
    change_line(story.log, 2, lambda line: b"x" * (len(line) - 1) + b"\n")
    os.utime(story.log, ns=(status.st_atime_ns, status.st_mtime_ns))
    with Project(story.path) as project:
        project.claim("two")
        assert [event.type for event in project.history("two")] == ["added", "claimed"]
        with pytest.raises(LogError, match="line 2"):
            project.rebuild(check=True)


def test_a_load_that_is_killed_in_mid_write_loads_nothing(story):
    tasks = "".join(f'[[task]]\nid = "t{number}"\nprompt = "{"x" * 10_000}"\n' for number in range(100))
    (story.top / "tasks.toml").write_text(tasks)
    program = """
import resource, signal, specdojo
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
specdojo.Project().load("../tasks.toml")
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=story.path).returncode == -signal.SIGXFSZ
    assert story.log.stat().st_size == 500_000
    story.project.claim("two")
    story.project.rebuild()
    assert story.states() == {"one": "done", "two": "doing"}
