import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from specdojo.core import events as e
from specdojo.core.kinds import Kind
from specdojo.core.values import Cause, Change, Limit, Stage
from specdojo.views import report
from specdojo.views.charts import charts_of
from specdojo.views.report import render_report
from specdojo.views.timeline import lanes_of
from tests.views.screen import HOSTILE


def at(hours):
    return datetime(2027, 1, 4, 22, 10, tzinfo=UTC) + timedelta(hours=hours)


def started(hours, task="t", agent="a", event=e.Claimed, **fields):
    return event(at=at(hours), task=task, by=agent, agent=agent, run="r", attempts=1, **fields)


def completed(hours, task="t"):
    return e.Completed(at=at(hours), task=task, by="a")


def held(hours, until):
    limit = Limit(kind=Kind.SESSION_LIMIT, message="", actor="a", ends_at=until and at(until))
    return e.Held(at=at(hours), scope="account:a", limit=limit)


def periods(*events):
    (lane,) = lanes_of(events)
    return [(period.activity, period.label, period.start, period.end) for period in lane.periods]


def test_a_task_is_a_series_of_runs_and_waits():
    limit = {"kind": Kind.RATE_LIMIT, "reason": "429"}
    assert periods(
        started(0),
        e.Noted(at=at(0.5), task="t", by="me"),
        started(
            1,
            agent="b",
            event=e.Switched,
            previous_run="r",
            limit=Limit(kind=Kind.RATE_LIMIT, message="429", actor="a"),
        ),
        e.Blocked(at=at(2), task="t", by="b", stage=Stage.AGENT, attempts=2, due_at=at(4), **limit),
        started(5, event=e.Resumed),
        e.Blocked(at=at(6), task="t", by="a", stage=Stage.AGENT, attempts=3, reason="failed"),
    ) == [
        ("run", "a", at(0), at(1)),
        ("run", "b", at(1), at(2)),
        ("wait", "rate_limit", at(2), at(5)),
        ("run", "a", at(5), at(6)),
        ("blocked", "blocked", at(6), None),
    ]


def test_verify_is_a_period_of_its_own_and_the_wait_for_a_review_is_none():
    about = {"task": "t", "by": "a"}
    assert periods(
        started(0),
        e.Finished(at=at(1), run="r", change=Change(commit="1"), **about),
        e.Returned(at=at(2), stage=Stage.AGENT, reason="failed", cause=Cause.VERIFY, **about),
        started(3, event=e.Resumed),
        e.Finished(at=at(4), run="r", change=Change(commit="2"), **about),
        e.Verified(at=at(5), commit="2", **about),
        completed(9),
    ) == [
        ("run", "a", at(0), at(1)),
        ("check", "verify", at(1), at(2)),
        ("wait", "returned", at(2), at(3)),
        ("run", "a", at(3), at(4)),
        ("check", "verify", at(4), at(5)),
    ]


def test_a_hold_lasts_until_its_reset_or_until_it_is_replaced_or_cleared():
    cleared = e.Cleared(at=at(6), scope="account:a", by="me")
    found = periods(held(0, 1), held(2, 9), held(3, None), cleared)
    assert [period[2:] for period in found] == [(at(0), at(1)), (at(2), at(3)), (at(3), at(6))]


def test_a_clock_that_was_set_back_gives_no_negative_period():
    assert periods(started(2), completed(1)) == [("run", "a", at(2), at(2))]


def test_each_night_has_its_own_chart_and_a_long_hold_is_in_both():
    events = [started(0, "old"), held(1, 100), completed(2, "old"), started(24, "new"), completed(25, "new")]

    charts = charts_of(lanes_of(events), at(200))

    assert [(chart.start, chart.end) for chart in charts] == [(at(24), at(25)), (at(0), at(2))]
    assert [[row.lane.name for row in chart.tasks] for chart in charts] == [["new"], ["old"]]
    assert all(chart.accounts[0].bars[0].goes_on for chart in charts)


@pytest.mark.parametrize("accepted_at", [7, 12])
def test_an_accept_in_the_morning_is_told_but_does_not_stretch_the_night(accepted_at):
    about = {"task": "t", "by": "a"}
    finished = e.Finished(at=at(1), run="r", change=Change(commit="1"), **about)
    events = [started(0), finished, e.Verified(at=at(2), commit="1", **about), completed(accepted_at)]

    (chart,) = charts_of(lanes_of(events), at(20))

    assert (chart.start, chart.end, chart.tally()["completed"]) == (at(0), at(2), 1)


def test_a_chart_reaches_the_present_while_an_agent_works_and_has_round_ticks():
    (chart,) = charts_of(lanes_of([started(0)]), at(6))
    assert chart.end == at(6)
    assert len({label[2:] for _, label in chart.ticks()}) == 1
    assert 0 < next(chart.ticks())[0] < 100 / 6


def test_overlapping_runs_of_an_agent_are_one_working_time():
    events = [
        started(0, "x"),
        started(1, "y"),
        completed(2, "y"),
        completed(3, "x"),
        started(4),
        completed(5),
    ]
    (chart,) = charts_of(lanes_of(events), at(5))
    first, second = chart.working_times()["a"]
    assert [*first, *second] == [chart.position(at(hours)) for hours in (0, 3, 4, 5)]


def test_the_report_of_an_empty_project_leaves_the_checkout_alone(repo):
    before = repo.git("status", "--porcelain")
    assert repo.json("report") == {"path": str(repo.state / "report.html")}
    assert "no tasks yet" in (repo.state / "report.html").read_text()
    assert repo.git("status", "--porcelain") == before


def test_the_report_shows_the_review_a_stall_and_a_configuration_that_is_gone(repo):
    def text():
        page = render_report(repo.project.workspace).partition("<body>")[2]
        return " ".join(html.unescape(re.sub("<.*?>", " ", page)).split())

    repo.agent()
    repo.configure(land="review")
    repo.add("early")
    repo.project.run()
    assert re.search("1 to review Only the review needs you. To review 1 .* review early Do early", text())

    repo.configure(verify="echo '<b>no database'; false")
    repo.add("late")
    repo.project.run()
    (repo.path / ".specdojo/config.toml").unlink()

    assert re.search(
        "stays in force.* it is gone. Needs you 1 held verify .* exited 1 <b>no database It is tried again"
        ".* To review 1 .* Verifying 1 verifying late ",
        text(),
    )


def test_a_file_that_can_not_be_written_is_named(repo):
    assert "nowhere/night.html" in repo.cli("report", "-o", "nowhere/night.html", code=1)


def test_words_of_agents_and_users_stay_text(repo):
    task = '"><b>marked'
    repo.add(task, title=HOSTILE)
    repo.project.claim(task, by=HOSTILE)
    repo.project.block(task, msg=f"`{HOSTILE}`\n{HOSTILE}")

    page = render_report(repo.project.workspace)

    assert "&lt;b&gt;marked" in page
    assert not re.search("<b>marked|\x1b|\u202e|<script|https?:|url[(]", page)


def test_a_long_history_is_bounded_and_the_page_says_by_how_much(repo, monkeypatch):
    for task in (f"t{n}" for n in range(5)):
        repo.add(task)
        repo.project.claim(task)
        repo.project.complete(task)
    monkeypatch.setattr(report, "MOST_EVENTS", 10)
    monkeypatch.setattr(report, "MOST_ROWS", 2)

    page = " ".join(render_report(repo.project.workspace).split())

    assert re.findall(r'class="name" title="(\w+)', page) == ["t3", "t4"]
    assert "leaves out the oldest 6 events and 1 row of earlier work" in page
