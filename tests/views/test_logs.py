import json
import re
import shutil
import tracemalloc
from contextlib import closing

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from specdojo.cli import main
from specdojo.views import transcript
from specdojo.views.tail import Follower, LineBuffer, recent_lines
from tests.repo import WRITE, wait_until
from tests.views.screen import CLAUDE_EDITS, HOSTILE, Screen, says


@pytest.fixture
def logs(repo, monkeypatch):
    """Runs `exec logs t` in this process, which is quicker."""
    monkeypatch.chdir(repo.path)
    repo.add("t")
    return lambda *args: CliRunner().invoke(main, ["exec", "logs", "t", *args], catch_exceptions=False)


def outline(output):
    """The lines, with each event as its one word."""
    return re.sub(r"(?m)^[\d-]+ [\d:]+  (\w+).*(\n {20,}.*)*", r"\1", output).splitlines()


def pre_commit(repo, script):
    hook = repo.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)


def test_a_run_is_told_in_words_from_setup_to_verify(repo, logs):
    summary = "All of it. " * 40 + "\nThe end…"
    closing_words = {"type": "assistant", "message": {"content": [{"type": "text", "text": summary}]}}
    printed = [CLAUDE_EDITS, {"type": "user"}, HOSTILE, closing_words]
    repo.agent(script=f"{'; '.join(map(says, printed))}; printf careful >&2; {WRITE}")
    repo.configure(setup="echo installing", verify="echo 3 passed")
    repo.project.run()

    assert outline(logs().output) == [
        "claimed",
        *("── run 1: setup", "installing"),
        *("── run 1: a", "Edit src/app.py", "[bold]<b>marked</b>[/bold]", *summary.splitlines()),
        *("── run 1: a, stderr", "careful"),
        "finished",
        *("── run 1: verify", "3 passed"),
        *("verified", "completed"),
    ]
    assert logs("--part", "verify", "--raw").output == "3 passed\n"


def claude_content(*blocks):
    return {"type": "assistant", "message": {"content": list(blocks)}}


def gemini_piece(text):
    return {"type": "message", "role": "assistant", "content": text, "delta": True}


VERDICT = {"status": "question", "summary": 'Is "a" right?\nOr b?', "subject": None}
REPLY = f"I looked.\n```json\n{json.dumps(VERDICT)}\n```"
REPLIES = {
    "claude": [claude_content({"type": "text", "text": REPLY})],
    "claude's tool": [
        claude_content(
            {"type": "text", "text": "I looked."},
            {"type": "tool_use", "name": "StructuredOutput", "input": VERDICT},
        )
    ],
    "codex": [{"type": "item.completed", "item": {"type": "agent_message", "text": REPLY}}],
    "gemini": [gemini_piece(REPLY[:30]), gemini_piece(REPLY[30:])],
    "copilot": [{"type": "assistant.message", "data": {"content": REPLY}}],
    "opencode": [{"type": "text", "part": {"text": REPLY}}],
}


@pytest.mark.parametrize("events", REPLIES.values(), ids=REPLIES)
def test_a_verdict_is_told_in_words(repo, logs, events):
    repo.agent(script=f"{'; '.join(map(says, events))}; {WRITE}")
    repo.project.run()

    assert '\nI looked.\nquestion: Is "a" right?\nOr b?\n' in logs().output


def test_a_verdict_that_is_only_quoted_is_shown_as_it_was_written(repo, logs):
    quotation = f"The file contains: {json.dumps(VERDICT)}"
    repo.agent(script=f"{says(claude_content({'type': 'text', 'text': quotation}))}; {WRITE}")
    repo.project.run()

    assert quotation in logs().output


def test_a_commit_hook_that_refuses_the_work_is_heard(repo, logs):
    repo.agent()
    repo.configure(repair_rounds=0)
    pre_commit(repo, "echo line too long >&2; exit 1")
    repo.project.run()

    assert outline(logs().output) == ["claimed", "── run 1: hook", "line too long", "blocked"]
    assert logs("--part", "hook", "--raw").output == "line too long\n"


def test_each_run_keeps_the_output_of_the_verify_that_judged_its_change(repo, logs):
    repo.agent(script="echo $SPECDOJO_ATTEMPT > try")
    repo.configure(land="review", verify="test ! -e try || { echo try $(cat try); grep -q 2 try; }")
    repo.project.run()

    assert outline(logs("--all").output) == [
        *("claimed", "finished", "── run 1: verify", "try 1", "returned"),
        *("resumed", "finished", "── run 2: verify", "try 2", "verified"),
    ]


def test_of_a_batch_that_failed_each_task_shows_the_verify_that_decided_on_it(repo, logs):
    repo.agent()
    repo.configure(land="review", verify="false", repair_rounds=0)
    repo.add("culprit")
    for task in ("t", "culprit"):
        repo.project.run(task)
    repo.configure(verify="test ! -e culprit.txt && echo passed || { echo failed; false; }")
    repo.project.cycle()

    assert repo.states() == {"t": "review", "culprit": "blocked"}
    assert logs("--part", "verify", "--raw").output == "passed\n"
    assert repo.cli("exec", "logs", "culprit", "--part", "verify", "--raw") == "failed\n"


def test_a_verify_within_a_run_as_the_first_release_did_it_comes_before_the_ending(repo, logs):
    repo.agent(script="exit 1")
    repo.project.run()
    (next((repo.state / "runs/t").glob("*/")) / "verify.out").write_text("1 failed\n")

    assert outline(logs().output) == ["claimed", "── run 1: verify", "1 failed", "blocked"]


def test_the_latest_run_is_shown_and_earlier_ones_can_be_asked_for(repo, logs):
    repo.agent("a", "echo one; limit 60")
    repo.agent("b", f"seq 3; {WRITE}")
    repo.project.run()

    assert "1 earlier run" in logs().output
    assert re.findall("── (.*)", logs().output) == ["run 2: b"]
    assert logs("--run", "1", "--raw").stdout == "one\n"
    assert logs("--all").output.count("switched") == 1
    assert json.loads(logs("--all", "--part", "agent", "--tail", "1", "--json").output)["lines"] == [
        {"run": 1, "agent": "a", "part": "agent", "text": "one"},
        {"run": 2, "agent": "b", "part": "agent", "text": "3"},
    ]
    assert "has had 2 runs" in logs("--run", "3").stderr


def test_raw_output_is_exact_in_a_pipe_and_harmless_on_a_terminal(repo, logs):
    repo.agent(script=r"printf '\033[2J\377\r\nend'; fail oops")
    repo.project.run()

    piped = logs("--raw")

    assert (piped.stdout_bytes, piped.stderr) == (b"\x1b[2J\xff\r\nend", "oops\n")
    with Screen(repo, "exec", "logs", "t", "--raw") as screen:
        assert "\x1b" not in screen.until("end")


def test_missing_output_is_explained(repo, logs):
    assert logs().exit_code == 1
    assert "no agent has run it" in logs("--follow").stderr

    repo.agent()
    repo.project.run()
    shutil.rmtree(repo.state / "runs")

    assert "`gc` removed it" in logs().stderr
    assert json.loads(logs("--json").stdout) == {"lines": []}


def test_follow_goes_on_through_a_hand_over_until_the_task_rests(repo):
    repo.agent("a", "echo before; hang; echo after; limit 60")
    repo.agent("b", f"echo taking over; {WRITE}")
    repo.configure(verify="echo verified")
    repo.add("t")
    repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    follower = repo.start("exec", "logs", "t", "--follow", "--json")
    assert json.loads(follower.stdout.readline())["text"] == "before"

    repo.let_go()

    texts = [json.loads(line)["text"] for line in follower.stdout]
    assert texts == ["after", "429 Too Many Requests; retry-after: 60", "taking over", "verified"]
    assert follower.wait() == 0
    assert repo.states() == {"t": "done"}


def test_follow_goes_on_through_verify_and_a_repair_until_the_task_is_in_review(repo):
    def until(name):
        return f"until [ -e '{repo.top}/{name}' ]; do sleep 0.02; done"

    repo.agent(script=f"echo try $SPECDOJO_ATTEMPT | tee try; first || {until('go')}")
    in_verify = "case $PWD in */@verify) ;; *) exit ;; esac"
    repo.configure(
        land="review",
        setup=f"{in_verify}; echo installing; {until('installed')}",
        verify=f"test -e try || exit 0; echo testing; {until('tested')}; grep -q 2 try",
    )
    repo.add("t")
    repo.start("exec", "run", "--auto")
    wait_until(lambda: repo.states() == {"t": "verifying"})
    follower = repo.start("exec", "logs", "t", "--follow", "--json")
    texts = (json.loads(line)["text"] for line in follower.stdout)

    for awaited, signal in [("installing", "installed"), ("testing", "tested"), ("try 2", "go")]:
        assert awaited in texts
        (repo.top / signal).touch()

    assert list(texts)[-1] == "testing"
    assert follower.wait() == 0
    assert repo.states() == {"t": "review"}


def test_follow_ends_on_a_stall_and_says_what_it_is(repo, logs):
    repo.agent()
    repo.configure(verify="echo no database; false")
    repo.project.run()

    result = logs("--follow")

    assert "no database" in result.stdout
    assert "Verify waits: it fails without any task's change too" in result.stderr


def test_follow_ends_when_nobody_is_left_to_verify(repo, logs, monkeypatch):
    monkeypatch.setattr(transcript, "_HAND_OVER_SECONDS", 0.1)
    repo.agent()
    repo.configure(verify=f"echo testing; until [ -e '{repo.top}/go' ]; do sleep 0.02; done")
    runner = repo.start("exec", "run", "--auto")
    wait_until(lambda: "testing" in logs("--part", "verify", "--raw").output)
    runner.kill()

    assert "Nothing is verifying now" in logs("--follow").stderr


def test_follow_ends_when_neither_runner_nor_agent_is_left(repo, logs):
    repo.agent(script="hang; echo last words")
    runner = repo.start("exec", "run", "--auto")
    repo.hanging_agent()
    runner.kill()
    repo.let_go()

    result = logs("--follow")

    assert "last words" in result.stdout
    assert "runner is gone" in result.stderr


def test_a_huge_line_takes_little_memory_and_hides_nothing_after_it(tmp_path):
    path = tmp_path / "agent.out"
    with path.open("wb") as file:
        file.seek(100_000_000)
        file.write(b"\nafter\n")
    buffer = LineBuffer()

    tracemalloc.start()
    with closing(Follower(path)) as follower:
        lines = [line for block in follower.news() for line in buffer.feed(block)]
    recent = list(filter(None, recent_lines(path)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert lines[0].startswith("(a line of 100.0 MB")
    assert lines[1:] == recent == ["after"]
    assert peak < 10_000_000


@given(st.text("a語\n"), st.integers(1, 7))
def test_lines_do_not_depend_on_where_blocks_end(text, size):
    data, buffer = text.encode(), LineBuffer()
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    assert [line for block in [*blocks, b""] for line in buffer.feed(block)] == text.splitlines()


@pytest.mark.parametrize("last", [0, 1, 2, 30_000, 99_999, 100_000, 100_001])
@pytest.mark.parametrize("end", [b"", b"\n"])
def test_the_last_lines_are_found_across_blocks(tmp_path, last, end):
    data = b"\n".join([b"0123456789"] * 100_000) + end
    (tmp_path / "out").write_bytes(data)
    with closing(Follower(tmp_path / "out", last)) as follower:
        assert b"".join(follower.news()) == data[max(100_000 - last, 0) * 11 :]


def test_a_file_is_followed_when_it_appears_late_and_when_it_is_replaced(tmp_path):
    path = tmp_path / "verify.out"
    with closing(Follower(path)) as follower:
        assert not list(follower.news())
        path.write_text("first")
        assert list(follower.news()) == [b"first"]
        path.rename(tmp_path / "another name")
        path.write_text("again")
        assert list(follower.news()) == [b"again"]
