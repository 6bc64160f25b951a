import json

import pytest

from specdojo import upkeep
from specdojo.scheduling import notify
from tests.repo import WRITE, wait_until

RECORD = 'printf "%s|%s|%s\\n" "$SPECDOJO_EVENT" "$SPECDOJO_TASK" "$SPECDOJO_MESSAGE" >> ../told'


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(notify, "_PATIENCE_SECONDS", 0)


def told(repo, count):
    """Waits for that many lines from the hooks."""
    file = repo.top / "told"
    wait_until(lambda: file.exists() and file.read_text().count("\n") >= count)
    return file.read_text().splitlines()


def run_one_task(repo, hook):
    repo.agent()
    repo.configure(notify=hook)
    repo.add("t")
    return repo.project.cycle()


def test_each_kind_of_news_comes_with_a_word_and_a_sentence(repo, wall):
    repo.agent(script=f'[ "$SPECDOJO_TASK" = bad ] && fail "no luck"; first && limit 600; {WRITE}')
    repo.configure(notify=RECORD)
    repo.add("bad", "t")
    repo.project.cycle(strategy="fifo")
    blocked, deferred = told(repo, 2)
    assert blocked == "blocked|bad|repo: bad is blocked and needs you: no luck"
    assert deferred.startswith("deferred|t|repo: t is deferred until ")
    assert deferred.endswith(": a met a limit (rate_limit)")
    wall.advance(minutes=10)
    repo.project.cycle()
    assert told(repo, 5)[2:] == [
        "resumed|t|repo: t was resumed by a",
        "done|t|repo: t is done",
        "queue_finished||repo: the queue is finished: 1 blocked, 1 done",
    ]
    repo.project.cycle()
    assert len(told(repo, 5)) == 5


def test_verified_work_is_news_if_it_waits_for_a_yes(repo):
    repo.configure(land="review")
    run_one_task(repo, RECORD)
    assert told(repo, 2) == [
        "review|t|repo: t is ready to review",
        "queue_finished||repo: the queue is finished: 1 to review",
    ]


def test_a_stall_is_told_once_however_often_it_is_tried_and_so_is_its_end(repo, wall):
    repo.configure(land="review", verify=f"test -e '{repo.top}/mended'")
    run_one_task(repo, RECORD)
    repo.add("later")
    for _ in range(2):
        repo.project.cycle()
        wall.advance(minutes=20)
    (repo.top / "mended").touch()
    repo.project.cycle()

    news = told(repo, 5)

    assert [event.type for event in repo.project.history()].count("held") > 2
    assert [line.split("|")[0] for line in news] == [
        "stalled",
        "recovered",
        "review",
        "review",
        "queue_finished",
    ]
    assert news[0].startswith("stalled||repo: verify waits: it fails without any task's change too.")
    assert news[1] == "recovered||repo: verify waits no longer"


def test_a_checkout_that_keeps_work_out_is_told_once(repo):
    repo.agent(script="echo agent > README.md")
    repo.configure(notify=RECORD)
    repo.add("t")
    (repo.path / "README.md").write_text("mine")
    repo.project.cycle()
    repo.project.cycle()
    repo.git("restore", "README.md")
    repo.project.cycle()

    news = told(repo, 4)

    assert [line.split("|")[0] for line in news] == ["stalled", "done", "recovered", "queue_finished"]
    assert "README.md" in news[0]


def test_stdin_has_the_event_as_it_stands_in_the_log(repo):
    run_one_task(repo, "cat >> ../told")
    completed, finished = told(repo, 2)
    assert [completed] == [line for line in repo.log.read_text().splitlines() if '"completed"' in line]
    assert json.loads(finished).items() >= {"type": "queue_finished", "done": 1, "blocked": 0}.items()


def test_an_agents_words_reach_the_hook_as_one_short_line_of_text(repo):
    repo.agent(script="""printf '$(touch ../oops) "日本語"\\0\\033\\t%0400d\\n' 0 >&2; exit 1""")
    repo.configure(notify=RECORD)
    repo.add("t")
    repo.project.cycle()
    sentence = told(repo, 2)[0].split("|")[2]
    assert '$(touch ../oops) "日本語"' in sentence
    assert sentence.isprintable()
    assert len(sentence) == 300
    assert not (repo.top / "oops").exists()


def test_hooks_keep_their_order_and_outlive_the_command(repo, impatient, monkeypatch):
    monkeypatch.setattr(notify, "_HEAD_START_SECONDS", 50)
    hold = "[ $SPECDOJO_EVENT != done ] || until [ -e ../go ]; do sleep 0.05; done"
    assert run_one_task(repo, f"{hold}; echo $SPECDOJO_EVENT >> ../told").summary == "1 done"
    assert not (repo.top / "told").exists()
    repo.let_go()
    assert told(repo, 2) == ["done", "queue_finished"]


def test_a_stuck_hook_does_not_keep_later_news_back(repo, impatient, monkeypatch):
    monkeypatch.setattr(notify, "_HEAD_START_SECONDS", 0.1)
    run_one_task(repo, "echo $SPECDOJO_EVENT >> ../told; until [ -e ../go ]; do sleep 0.05; done")
    assert sorted(told(repo, 2)) == ["done", "queue_finished"]


def test_a_hook_that_never_ends_is_ended(repo, impatient, monkeypatch):
    monkeypatch.setattr(notify, "_HEAD_START_SECONDS", 0.05)
    monkeypatch.setattr(notify, "_TIME_LIMIT_SECONDS", 0.1)
    assert run_one_task(repo, "sleep 100").summary == "1 done"
    assert "too long" in wait_until(lambda: notify.last_failure(repo.state / "notify.log"))


def test_a_hook_may_finish_in_the_background(repo):
    run_one_task(repo, "(sleep 0.05; echo late >> ../told) &")
    assert told(repo, 2) == ["late", "late"]


@pytest.mark.parametrize(
    ("hook", "shown"),
    [("no-such-notifier", "no-such-notifier"), ("yes | head -c 5000000; echo refused; exit 7", "refused")],
)
def test_a_failing_hook_harms_nothing_and_the_doctor_shows_its_output(repo, hook, shown):
    assert not run_one_task(repo, hook).failed
    wait_until(lambda: notify.last_failure(repo.state / "notify.log"))
    (finding,) = (finding for finding in upkeep.doctor(repo.project) if finding.check == "notify")
    assert finding.level == "warning"
    assert shown in finding.message
    assert (repo.state / "notify.log").stat().st_size <= 2000
