"""What is verified, how often, and who gets the blame."""

import sys
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from tests.landing.night import COUNT, files, finish, finish_together, verifies
from tests.repo import WRITE

EIGHT = [f"t{number}" for number in range(8)]
NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)


def test_waiting_changes_are_verified_once_and_accepted_without_another(repo):
    repo.configure(verify=COUNT)
    finish_together(repo, *EIGHT)
    repo.project.cycle()
    assert all(result.verified for result in repo.project.review())
    assert (len(repo.project.accept_all()), verifies(repo)) == (8, 1)


@pytest.mark.parametrize("culprits", [["t0"], ["t5"], ["t7"], ["t2", "t3"]])
def test_only_the_culprits_are_blamed(repo, culprits):
    broken = " -o ".join(f"-e {task}.txt" for task in culprits)
    repo.configure(verify=f"{COUNT}; ! test {broken}", repair_rounds=0)
    finish_together(repo, *EIGHT)
    repo.project.cycle()
    assert repo.states() == {task: "blocked" if task in culprits else "review" for task in EIGHT}
    assert {repo.project.task(task).cause for task in culprits} == {"verify"}
    assert verifies(repo) <= 1 + 6 * len(culprits)


@pytest.mark.parametrize("flakes", [[1], [1, 3], [1, 4]])
def test_a_failure_that_does_not_repeat_blames_nobody(repo, flakes):
    failing = "|".join(map(str, flakes))
    repo.configure(
        verify=f'{COUNT}; case $(($(wc -l < "$HOME/verifies"))) in {failing}) exit 1;; esac', repair_rounds=0
    )
    finish_together(repo, *EIGHT[:4])
    repo.project.cycle()
    assert set(repo.states().values()) == {"review"}


def test_a_moved_base_that_breaks_a_task_in_review_sends_back_only_that_one(repo):
    repo.configure(verify="! test -e one.txt -a -e mine")
    finish(repo, "one")
    repo.commit({"mine": ""})
    repo.agent(script=f"[ $SPECDOJO_TASK = two ] || {{ test -e mine && mv one.txt uno; exit; }}; {WRITE}")
    repo.add("two")
    repo.project.cycle()
    assert [result.files for result in repo.project.review()] == [["uno"], ["two.txt"]]
    assert [task for _, task in repo.launches()] == ["one", "two", "one"]


def test_a_task_that_fails_for_want_of_one_under_repair_is_not_sent_to_an_agent(repo):
    repo.configure(verify="test ! -e two.txt || test -e one.txt")
    repo.agent(script='echo work > "$SPECDOJO_TASK.txt"; [ $SPECDOJO_TASK = two ] || echo one > line')
    finish(repo, "one")
    finish_together(repo, "two")
    repo.commit({"line": "mine\n"})
    repo.agent("a", "limit 3600")
    repo.project.cycle()
    assert repo.states() == {"one": "deferred", "two": "verifying"}
    assert repo.project.task("two").attempts == 1


def test_a_tasks_own_check_adds_to_the_projects_and_sees_its_own_commit(repo):
    repo.configure(verify="test ! -e four.txt", repair_rounds=0)
    repo.add("one", verify="test -e one.txt -a ! -e three.txt")
    repo.add("two", verify="false")
    repo.add("three", "four", verify="true")
    repo.project.cycle(strategy="fifo")
    assert repo.states() == {"one": "review", "two": "blocked", "three": "review", "four": "blocked"}
    assert repo.project.review()[0].checks == ("test ! -e four.txt", "test -e one.txt -a ! -e three.txt")


@pytest.mark.parametrize("verify", [None, "true"])
@pytest.mark.parametrize("own", [None, "true"])
def test_a_setup_that_a_change_breaks_is_its_failed_verify(repo, verify, own):
    repo.configure(setup="test ! -e one.txt", repair_rounds=0, **{"verify": verify} if verify else {})
    repo.add("one", "two", verify=own)
    repo.project.cycle(strategy="fifo")
    assert repo.states() == {"one": "blocked", "two": "review"}
    assert repo.project.task("one").cause == "verify"


def test_a_verify_that_fails_by_itself_blocks_nothing_and_is_tried_less_and_less(repo):
    repo.configure(verify=f'{COUNT}; test -e "$HOME/mended"')
    repo.add("one", "two")
    with freeze_time(NOON) as time:
        assert "without any task's change" in repo.project.cycle().problems[0]
        assert (set(repo.states().values()), len(repo.launches())) == ({"verifying"}, 2)
        for wait in (5, 10, 20):
            before = verifies(repo)
            time.tick(wait - 1)
            repo.project.cycle()
            assert verifies(repo) == before
            time.tick(1)
            repo.project.resume_due()
            assert before < verifies(repo) <= before + 3
        (repo.top / "home" / "mended").touch()
        time.tick(timedelta(minutes=1))
        repo.project.resume_due()
    assert (set(repo.states().values()), len(repo.launches())) == ({"review"}, 2)


@pytest.mark.parametrize("cure", ["configuration", "commit", "task"])
def test_a_cure_for_a_red_base_is_tried_at_once(repo, cure):
    repo.configure(verify="test -e cure.txt")
    with freeze_time(NOON):
        finish(repo, "one")
        if cure == "configuration":
            repo.configure(verify="true")
        elif cure == "commit":
            repo.commit({"cure.txt": ""})
        else:
            repo.add("cure")
        repo.project.cycle()
    assert set(repo.states().values()) == {"review"}


def test_an_outage_is_not_blamed_on_a_task_although_the_stack_below_it_once_passed(repo):
    repo.configure(verify='test ! -e "$HOME/offline"', repair_rounds=0)
    finish(repo, "one")
    (repo.top / "home" / "offline").touch()
    finish(repo, "two")
    assert repo.states() == {"one": "review", "two": "verifying"}


def test_verify_sees_exactly_the_commit_and_the_real_base(repo):
    look = '{ git status --short --ignored; git diff --name-only main; } > "$HOME/saw"'
    litter = (
        "mkdir -p cache/x; touch cache/x/y; chmod a-w cache/x; echo x >> README.md; git config core.bare true"
    )
    repo.configure(verify=f"{look}; {litter}")
    finish(repo, "one", "two")
    assert (repo.top / "home" / "saw").read_text() == "one.txt\ntwo.txt\n"


def test_what_setup_made_is_reused_until_its_inputs_change(repo):
    repo.commit({"app/package.lock": "1"})
    setup = '[ "${PWD##*/}" != @verify ] || echo >> "$HOME/setups"; mkdir deps; cp app/package.lock deps'
    verify = "test ! -e litter && touch litter && cmp app/package.lock deps/package.lock"
    repo.configure(setup=setup, setup_inputs=["*.lock"], verify=verify, repair_rounds=0)
    finish(repo, "one", "two")
    assert (repo.top / "home" / "setups").read_text() == "\n"
    repo.agent(script="echo 2 > app/package.lock")
    finish(repo, "three")
    assert ((repo.top / "home" / "setups").read_text(), set(repo.states().values())) == ("\n\n", {"review"})


def test_a_verify_that_hangs_on_a_change_is_ended_and_blamed(repo):
    repo.configure(verify="test ! -e one.txt || sleep 100", timeout="1s", repair_rounds=0)
    finish(repo, "one")
    assert "ran out of time" in repo.project.task("one").reason


def test_no_change_is_a_result_to_review_if_the_task_allows_it(repo):
    repo.configure(verify=COUNT)
    repo.agent(script="true")
    finish(repo, "one", allow_empty=True)
    assert [(result.commit, result.files) for result in repo.project.review()] == [(None, [])]
    repo.project.accept("one")
    assert (repo.states(), files(repo), verifies(repo)) == ({"one": "done"}, [], 0)


@pytest.mark.parametrize("padding", [2960, 2975, 2990, 65520])
def test_no_part_of_a_secret_is_logged_wherever_the_output_is_cut(repo, monkeypatch, padding):
    monkeypatch.setenv("SOME_TOKEN", "tok-0123456789abcdefghij")
    (repo.top / "home" / "url").write_text("https://bot:filepassword@host/x?api_key=querysecret")
    output = f'printf "%s %s" $SOME_TOKEN $(cat "$HOME/url"); printf %0{padding}d 0 | tr 0 " "; echo end'
    repo.configure(verify=f"test ! -e one.txt || {{ {output}; false; }}", repair_rounds=0)
    finish(repo, "one")
    assert repo.project.task("one").reason.endswith("end")
    assert not any(part in repo.log.read_text() for part in ("fghij", "ssword", "ysecret"))


@pytest.mark.parametrize("first_try", ["a typo", "an outage", "half of it"])
def test_a_cure_is_not_stranded_by_a_try_that_failed(repo, first_try):
    verify = 'test -e cure.txt -a ! -e "$HOME/offline" -a ! -e bad.txt'
    repo.configure(
        verify=verify.replace("test", "tset") if first_try == "a typo" else verify, repair_rounds=0
    )
    if first_try == "an outage":
        (repo.top / "home" / "offline").touch()
    if first_try == "half of it":
        repo.configure(verify=(verify := "test -e cure.txt -a -e bad.txt"))
    with freeze_time(NOON) as time:
        finish(repo, "cure", "bad")
        repo.configure(verify=verify)
        (repo.top / "home" / "offline").unlink(missing_ok=True)
        for _ in range(2):
            time.tick(timedelta(minutes=15))
            repo.project.cycle()
    assert repo.project.task("cure").state == "review"


def test_on_a_red_base_a_tasks_own_check_still_counts_and_an_answer_needs_no_verify(repo):
    repo.configure(verify="false", repair_rounds=0)
    with freeze_time(NOON):
        finish(repo, "one")
        finish(repo, "wrong", verify="false")
        repo.agent(script="true")
        finish(repo, "answer", allow_empty=True)
    assert repo.states() == {"one": "verifying", "wrong": "blocked", "answer": "review"}


def test_a_task_is_not_blamed_for_a_stack_that_is_gone(repo):
    reject = f"cd '{repo.path}' && {sys.executable} -m specdojo review reject one"
    repo.configure(verify=f"! test -e one.txt -a -e two.txt || {{ {reject}; false; }}", repair_rounds=0)
    finish(repo, "one", "two")
    assert repo.states() == {"one": "cancelled", "two": "review"}


def test_a_task_that_fails_by_itself_does_not_wait_for_one_under_repair(repo):
    repo.configure(verify="test ! -e two.txt", repair_rounds=0)
    finish(repo, "one")
    finish_together(repo, "two")
    repo.commit({"one.txt": "mine"})
    repo.project.cycle()
    assert [repo.project.task(task).cause for task in ("one", "two")] == ["conflict", "verify"]


def test_a_setup_that_fails_twice_by_chance_strands_no_task(repo):
    repo.configure(
        setup=f'{COUNT}; case $(($(wc -l < "$HOME/verifies"))) in 2|3) exit 1;; esac', repair_rounds=0
    )
    finish(repo, "one", verify="true")
    assert repo.states() == {"one": "review"}
