"""`rebuild --repair` on a log with landing in it, and on one that a newer version wrote."""

import json

import pytest

from specdojo import LogError
from tests.repo import WRITE


@pytest.fixture
def night(repo):
    """One task each is accepted after a repair, in review, rejected in review, and rejected unverified."""
    repo.agent(
        script=f'{WRITE}; if [ "$SPECDOJO_TASK" = mended ] && first; then touch bad; else rm -f bad; fi'
    )
    repo.configure(land="review", verify="test ! -e bad")
    repo.add("mended", "waiting", "unwanted")
    repo.project.cycle()
    repo.project.accept("mended")
    repo.project.reject("unwanted")
    repo.configure(verify="false")
    repo.add("stalled")
    repo.project.cycle()
    repo.project.reject("stalled")
    return repo


def test_whichever_line_is_lost_the_later_ones_keep_every_task_where_it_was(night):
    lines, states = night.log.read_bytes().splitlines(keepends=True), night.states()
    assert states == {"mended": "done", "waiting": "review", "unwanted": "cancelled", "stalled": "cancelled"}
    last_words = {json.loads(line).get("task"): line for line in lines}
    for lost in (line for line in lines if line not in last_words.values()):
        night.log.write_bytes(b"".join(b"\0\0\0\n" if line == lost else line for line in lines))

        night.project.rebuild(repair=True)

        assert night.states() == states, lost
        assert not night.project.rebuild(check=True).differences


@pytest.mark.parametrize("lost", [["finished"], ["claimed", "finished"]])
def test_work_in_review_can_be_accepted_after_its_run_was_lost_from_the_log(repo, lost):
    repo.agent()
    repo.configure(land="review")
    repo.add("t")
    repo.project.cycle()
    lines = repo.log.read_text().splitlines(keepends=True)
    repo.log.write_text("".join(line for line in lines if json.loads(line)["type"] not in lost))

    assert "put in a lost `finished` of t" in repo.cli("exec", "rebuild", "--repair")

    repo.project.accept("t")
    assert repo.landed("t.txt") == "t by a"


AT = {"seq": 3, "at": "2027-01-01T00:00:00Z"}
STOP = {"task": "t", "by": "a", "stage": "agent", "reason": "", "attempts": 1}


@pytest.mark.parametrize(
    ("event", "said"),
    [
        ({"type": "opened", "format": 3}, "in format 3"),
        ({"type": "opened", "format": 3, "at": 1}, "in format 3"),
        ({"type": "teleported"}, "line 4, is an event of the unknown type 'teleported'"),
        ({"type": "blocked", "cause": "weather"} | STOP, "line 4, has a value .*'weather'"),
    ],
)
def test_what_a_newer_version_wrote_is_refused_and_nothing_is_changed(repo, event, said):
    repo.add("t")
    repo.log.write_text(f"{repo.log.read_text()}damage\n{json.dumps(AT | event)}\n")
    before = repo.log.read_bytes()

    with pytest.raises(LogError, match=f"(?i){said}.*upgrade specdojo"):
        repo.project.rebuild(repair=True)

    assert repo.log.read_bytes() == before
    assert not list(repo.state.glob("events.d*"))  # no draft, and no copy of a damaged log
