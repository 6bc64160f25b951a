"""`events/` is a promise to other programs, and to every log that exists."""

import json
import shutil
from typing import get_args

import jsonschema
import pytest

from specdojo.core.events import FORMAT, AnyEvent
from tests.contract import generate
from tests.contract.golden import EVENTS, GOLDEN, golden_events

STALE = "run `python -m tests.contract.generate`"


def test_the_schema_is_current():
    assert generate.SCHEMA.read_text() == generate.schema(), STALE


def test_the_state_diagram_is_current():
    assert generate.STATES_PAGE.read_text() == generate.states_page(), STALE


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_golden_log_of_every_format_replays_to_its_recorded_state(repo, version):
    shutil.copy(EVENTS / f"golden-{version}.jsonl", repo.log)
    expected = json.loads((EVENTS / f"golden-{version}.status.json").read_text())
    found = {task["id"]: task for task in repo.json("exec", "status")["tasks"]}
    assert {name: {key: found[name][key] for key in expected[name]} for name in found} == expected


def test_the_golden_log_has_every_event_and_meets_the_schema():
    assert {type(event) for event in golden_events()} == set(get_args(AnyEvent))
    validator = jsonschema.Draft202012Validator(json.loads(generate.SCHEMA.read_text()))
    for line in GOLDEN.read_bytes().splitlines():
        validator.validate(json.loads(line))
    assert not validator.is_valid({"type": "noted", "at": "2030-01-01T00:00:00Z", "task": "one", "by": "a"})


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_history_gives_the_events_as_they_stand_in_the_log(repo, version):
    shutil.copy(EVENTS / f"golden-{version}.jsonl", repo.log)
    lines = [json.loads(line) for line in repo.log.read_bytes().splitlines()]
    assert repo.json("exec", "history")["events"] == lines
    assert repo.json("exec", "history", "--last", "3")["events"] == lines[-3:]
    assert repo.json("exec", "history", "api")["events"] == [
        line for line in lines if line.get("task") == "api"
    ]


def test_an_older_log_is_never_rewritten_and_says_where_the_new_format_begins(repo):
    old = (EVENTS / "golden-1.jsonl").read_bytes()
    repo.log.write_bytes(old)
    for _ in range(2):
        repo.project.note("api", "still here")
    assert repo.log.read_bytes().startswith(old)
    assert [event.type for event in repo.project.history(last=3)] == ["opened", "noted", "noted"]
    assert repo.project.history(last=3)[0].format == FORMAT


def test_every_event_can_be_told(repo):
    shutil.copy(GOLDEN, repo.log)
    told = [line for line in repo.cli("exec", "history").splitlines() if not line.startswith(" ")]
    assert len(told) == len(golden_events())
