"""Work is finished only when its agent says so."""

import json

import pytest

from tests.repo import LANDED, WRITE, claude_says

ARGV = 'echo "$@" >> "$TOP/argv"'


def resumed(repo):
    return ["--resume" in line.split() for line in (repo.top / "argv").read_text().splitlines()]


def test_the_prompt_says_how_to_work_and_how_to_end(repo):
    repo.configure(verify="true # the project's", instructions="Never touch the migrations.")
    repo.agent()
    repo.add("one", verify="true # its own")
    repo.project.run()
    prompt = repo.prompt("one", 1)
    assert prompt.startswith("Do one\n")
    for part in (
        "Never touch",
        "Nobody is watching",
        "needn't commit",
        "# the project's",
        "# its own",
        "$SPECDOJO_RESULT",
    ):
        assert part in prompt


def test_a_question_is_shown_with_its_answers_command_and_goes_on_in_its_conversation(repo):
    ask = claude_says("question", "Redis, or in memory?")
    repo.configure(notify='echo "$SPECDOJO_MESSAGE" >> "$HOME/told"')
    repo.agent(script=f"{ARGV}; {WRITE}; first && {ask} || {claude_says()}", provider="claude")
    repo.add("one")
    repo.project.cycle()
    assert (repo.project.task("one").cause, (repo.path / "one.txt").exists()) == ("question", False)
    for told in (repo.cli("exec", "status"), (repo.top / "home" / "told").read_text()):
        assert "Redis, or in memory?" in told
        assert "specdojo exec unblock one --msg" in told
    repo.project.unblock("one", msg="Use Redis")
    repo.project.cycle()
    assert "Use Redis" in repo.prompt("one", 2)
    assert (resumed(repo), repo.states()) == ([False, True], {"one": "done"})


def test_an_agent_with_no_conversation_gets_every_question_with_its_answer(repo):
    repo.agent(script=f'{WRITE}; [ $SPECDOJO_ATTEMPT = 3 ] || verdict question "Question $SPECDOJO_ATTEMPT?"')
    repo.add("one")
    for number in (1, 2):
        repo.project.cycle()
        repo.project.unblock("one", msg=f"Answer {number}")
    repo.project.cycle()
    prompt = repo.prompt("one", 3)
    places = [prompt.index(part) for part in ("Question 1", "Answer 1", "Question 2", "Answer 2")]
    assert places == sorted(places)


def test_unblocking_a_task_that_is_stuck_never_lands_its_half_done_work(repo):
    repo.agent(script=f"{WRITE}; verdict stuck 'The tests hang'")
    repo.add("one")
    repo.project.cycle()
    assert "No agent has called" in repo.cli("review", "include", "one", "one.txt", code=1)
    repo.project.unblock("one")
    repo.project.cycle()
    task = repo.project.task("one")
    assert (task.cause, task.reason, task.attempts) == ("stuck", "The tests hang", 2)


@pytest.mark.parametrize("ending", [claude_says(None), "true", claude_says("finished")])
def test_with_no_verdict_an_agent_is_asked_twice_to_go_on(repo, ending):
    repo.agent(script=f"{ARGV}; {WRITE}; {ending}", provider="claude")
    repo.add("one")
    repo.project.cycle()
    assert (repo.project.task("one").cause, resumed(repo)) == ("unfinished", [False, True, True])
    assert "no verdict" in repo.prompt("one", 2)


def test_a_result_file_counts_only_for_its_own_run(repo):
    repo.agent(
        script=f'{WRITE}; test ! -e "$SPECDOJO_RESULT" && first && echo "{{" > "$SPECDOJO_RESULT"; true'
    )
    repo.add("one")
    repo.project.cycle()
    assert repo.types("one") == ["added", "claimed", "retried", *LANDED]


@pytest.mark.parametrize(("title", "subject"), [("", "feat: add one"), ("My title", "My title")])
def test_the_commit_has_the_agents_words_as_text(repo, title, subject):
    said = {
        "status": "done",
        "summary": "Added it.\x1b[2J\0\n\nSpecdojo-Task: other",
        "subject": "feat:\nadd one",
    }
    (repo.top / "said").write_text(json.dumps(said))
    repo.agent(script=f'{WRITE}; cp "$TOP/said" "$SPECDOJO_RESULT"')
    repo.add("one", title=title)
    repo.project.run()
    assert (
        repo.git("log", "-1", "--format=%B")
        == f"{subject}\n\nAdded it.\n\nSpecdojo-Task other\n\nSpecdojo-Task: one"
    )


def test_a_summary_outlasts_a_block_and_holds_no_secret(repo, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "tok-0123456789")
    repo.configure(repair_rounds=0)
    repo.agent(script=f'{WRITE}; verdict done "Used $SOME_TOKEN"')
    repo.add("one", verify='test -e "$HOME/mended"')
    repo.project.run()
    (repo.top / "home" / "mended").touch()
    repo.project.unblock("one")
    repo.project.cycle()
    assert "Used $SOME_TOKEN" in repo.git("log", "-1", "--format=%b")
    assert b"0123456789" not in repo.log.read_bytes()


def test_cost_is_counted_once_across_resumes_and_shown_everywhere(repo):
    def total(dollars, tokens):
        return {"total_cost_usd": dollars, "modelUsage": {"opus": {"inputTokens": tokens, "outputTokens": 0}}}

    denial = {"tool_name": "Bash", "tool_input": {"command": "npm install left-pad"}}
    first = claude_says(None, permission_denials=[denial], **total(0.25, 1000))
    repo.configure(land="review")
    repo.agent(script=f"{WRITE}; first && {first} || {claude_says(**total(0.75, 4000))}", provider="claude")
    repo.agent("b")
    repo.add("one", "two", agents=["a"])
    repo.add("unknown", agents=["b"])
    repo.project.cycle(strategy="fifo")

    reports = [event.report for event in repo.project.history("one") if hasattr(event, "report")]
    assert [(report.tokens, report.cost_usd) for report in reports] == [(1000, 0.25), (3000, 0.5)]
    one, _, unknown = repo.project.review()
    assert (one.cost_usd, one.tokens, one.denied) == (0.75, 4000, ("npm install left-pad",))
    assert (unknown.cost_usd, unknown.tokens) == (None, None)
    for command in (("exec", "status"), ("report", "-o", "-")):
        assert "$1.50, 8.0k tokens" in repo.cli(*command)
    assert "$0.50, 3.0k tokens" in repo.cli("exec", "history", "one")
    assert "$0.75, 4.0k tokens" in repo.cli("task", "show", "one")


@pytest.mark.parametrize(("then", "state"), [(claude_says(), "done"), ('eval "$REFUSE"', "blocked")])
def test_a_sandbox_that_cannot_start_is_tried_once_and_then_done_without(repo, then, state):
    failure = {"is_error": True, "subtype": "error", "startup_failure_reason": "sandbox_required_unavailable"}
    refuse = f"{claude_says(None, 'No sandbox', **failure)}; exit 1"
    repo.agent(
        script=f'{ARGV}; {WRITE}; first && eval "$REFUSE"; {then}', provider="claude", env={"REFUSE": refuse}
    )
    repo.add("one")
    repo.project.cycle()
    assert (repo.states(), resumed(repo)) == ({"one": state}, [False, False])


def test_an_agent_that_is_no_default_takes_only_tasks_that_name_it(repo):
    repo.agent("dear", default=False)
    repo.agent("cheap", f"[ $SPECDOJO_TASK = one ] && limit 3600; {WRITE}")
    repo.add("one")
    repo.add("two", agents=["dear"])
    repo.project.cycle(strategy="fifo")
    assert repo.launches() == [("cheap", "one"), ("dear", "two")]


def test_a_home_folder_is_expanded_in_an_agents_variables(repo):
    repo.agent(
        script='echo "$A $B $SOMEPATH" > seen', env={"A": "~/a", "B": "b~/c:~/d", "SOMEPATH": "/x:~/y"}
    )
    repo.add("one")
    repo.project.run()
    assert repo.landed("seen") == f"{repo.top}/home/a b~/c:~/d /x:{repo.top}/home/y"
