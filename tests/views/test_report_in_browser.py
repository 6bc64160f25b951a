import re
from datetime import timedelta

import pytest

from specdojo.core import events as e
from specdojo.core.values import TaskSpec
from specdojo.system import clock
from tests.repo import WRITE
from tests.views.chromium import Chromium
from tests.views.screen import says

pytestmark = pytest.mark.browser

MARKUP = "</blockquote><img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Chromium(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def report_of(repo):
    repo.cli("report", "-o", "../report.html")
    return repo.top / "report.html"


@pytest.fixture
def night(repo):
    """Five tasks: one handed over, one failed, one deferred, and two that could not start."""
    repo.configure(land="review")
    repo.agent("first", "sleep 0.1; limit 3600")
    failing = f"{says(MARKUP)} >&2; exit 1"
    repo.agent("second", f"case $SPECDOJO_TASK in broken) {failing};; limited) limit 7200;; esac; {WRITE}")
    repo.add("handed-over", title="ログイン画面のリダイレクトを修正する" * 4)
    repo.add("broken", "limited", "ready")
    repo.add("later-" + "x" * 150, after=["broken"])
    repo.project.cycle(strategy="fifo")
    return report_of(repo)


def test_the_timeline_shows_runs_hand_overs_waits_and_limited_accounts(browser, night):
    browser.open(night)

    assert browser.each(".accounts .name b", "it.innerText") == ["first", "second"]
    assert browser.each(".tasks .state", "it.innerText") == ["review", "blocked", "deferred"]
    bars = browser.each(".tasks .lane", "[...it.children].map(bar => bar.classList[1])")
    assert bars == [["run", "run", "check"], ["run", "blocked"], ["run", "wait"]]
    before, after = browser.boxes(".tasks .row:first-child .run")
    assert before["right"] == pytest.approx(after["left"], abs=3)
    assert browser.boxes(".lane .handed-over") == [after]
    assert browser.boxes(".accounts .limit")[0]["left"] > before["left"]
    assert "specdojo exec unblock broken" in browser.each("#needs-you code", "it.innerText")
    assert "specdojo review accept --all" in browser.evaluate("document.body.innerText")


def test_a_stall_comes_first_in_red(browser, repo):
    repo.agent()
    repo.configure(verify=f"{says(MARKUP)}; false")
    repo.add("t")
    repo.project.cycle()
    browser.open(report_of(repo))

    assert browser.each("#needs-you .state", "it.innerText") == ["held"]
    assert len(set(browser.each("#needs-you :is(h2, .state)", "getComputedStyle(it).color"))) == 1
    assert browser.each("#needs-you blockquote", "it.innerText") == [MARKUP]
    assert not browser.boxes("img, script")


def test_a_click_on_a_row_tells_its_story(browser, night):
    browser.open(night)
    assert "switched" not in browser.evaluate("document.body.innerText")
    browser.click(".tasks summary")
    assert re.search(r"switched\s+to second", browser.evaluate("document.body.innerText"))


def test_agent_text_stays_text_and_the_page_asks_for_nothing(browser, night):
    browser.open(night)

    assert MARKUP in browser.each("#needs-you", "it.innerText")[0]
    assert not browser.boxes("img, script")
    sent = [event["params"] for event in browser.events if event["method"] == "Network.requestWillBeSent"]
    assert [request["request"]["url"] for request in sent] == [night.as_uri()]
    assert not [event for event in browser.events if event["method"] == "Log.entryAdded"]


def test_the_policy_would_stop_a_script_that_got_in(browser, night):
    night.write_text(night.read_text().replace("<main>", "<main><script>document.title='run'</script>"))
    browser.open(night)
    assert browser.evaluate("document.title") == "repo: specdojo report"


def brightness(colour):
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3 / 255


def test_it_follows_the_colour_scheme_and_fits_a_phone(browser, night):
    for scheme, width in [("light", 1200), ("dark", 360)]:
        browser.open(night, scheme=scheme, width=width)
        browser.each("details", "it.open = true")

        page, text = (
            brightness(browser.evaluate(f"getComputedStyle(document.body).{name}"))
            for name in ("backgroundColor", "color")
        )
        assert (page - text if scheme == "light" else text - page) > 0.7
        assert browser.evaluate("document.documentElement.scrollWidth") <= width


def test_with_500_tasks_every_row_is_there_and_the_axis_stays_in_view(browser, repo):
    def work(number):
        task, start = {"task": f"t{number}", "by": "a"}, clock.now() - timedelta(minutes=520 - number)
        return [
            e.Added(at=start, spec=TaskSpec(prompt="Do it"), **task),
            e.Claimed(at=start, run="r", agent="a", attempts=1, **task),
            e.Completed(at=start + timedelta(minutes=10), run="r", **task),
        ]

    repo.project.workspace.store.append(lambda _: [event for n in range(500) for event in work(n)])
    browser.open(report_of(repo))
    browser.evaluate("scrollTo(0, 6000)")

    bars = browser.boxes(".tasks .bar")
    assert len(bars) == 500
    assert all(bar["width"] >= 3 for bar in bars)
    assert browser.boxes(".pinned")[0]["top"] == 0
