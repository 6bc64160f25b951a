import json
import os
from datetime import UTC

import pytest

from specdojo.core.outcome import Verdict
from specdojo.providers.reading import classify_files, was_interrupted
from tests.limits.runs import BUILT_IN, NOW, claude_result, codex_failure, ending_with, lines, read, said

DONE = '{"status": "done", "summary": "Added the cart."}'
ADDED = Verdict("done", "Added the cart.")
each_provider = pytest.mark.parametrize("provider", BUILT_IN)
TOOL_CALL = {
    "claude": {"type": "user", "message": {"content": [{"type": "tool_result", "content": DONE}]}},
    "codex": {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": DONE}},
    "gemini": {"type": "tool_result", "output": DONE},
    "copilot": {"type": "tool.execution_start", "data": {"arguments": {"command": DONE}}},
    "opencode": {"type": "tool_use", "part": {"state": {"output": DONE}}},
}


def verdicts(provider, reply):
    """The verdict in JSON mode and in text mode."""
    outcomes = [
        read(provider, stdout, exit_code=0) for stdout in (lines(*ending_with(provider, reply)), reply)
    ]
    assert [outcome.kind for outcome in outcomes] == ["success", "success"]
    return [outcome.verdict for outcome in outcomes]


@each_provider
@pytest.mark.parametrize(
    "reply",
    [
        DONE,
        f"All tests pass. {DONE}\n",
        f"Here is my verdict:\n```json\n{DONE}\n```\n",
        f"`{DONE}`",
        f'The fixture is {{"status": "stuck", "summary": "no"}}, and {{ is unbalanced.\n\n{DONE}',
        json.dumps(json.loads(DONE) | {"subject": None, "tests": {"passed": 3}}, indent=2),
        '{"Status": "DONE", "summary": "Added the \\u001b[1mcart.\\ud800", "subject": ""}',
    ],
)
def test_a_verdict_ends_the_final_message(provider, reply):
    assert verdicts(provider, reply) == [ADDED, ADDED]


@each_provider
@pytest.mark.parametrize(
    "reply",
    [
        "Done.",
        f"I will write {DONE} when I have finished.",
        f"The file contains:\n```\n{DONE}\n```",
        f"From the log:\n> {DONE}",
        f'{{"inner": {DONE}}}',
        f'{{"inner": {DONE}',
        f"[{DONE}]",
        DONE[:-1],
        '{"status": "finished", "summary": "x"}',
        '{"status": ["done"], "summary": "x"}',
        '{"status": "done"}',
        '{"status": "done", "summary": 3}',
        '{"status": "done", "summary": "x", "subject": 3}',
        '{"status": "stuck", "status": "done", "summary": "x"}',
        pytest.param('{"a":' * 100_000 + "}", id="deep"),
        pytest.param('{"a":' + "9" * 10_000 + "}", id="long number"),
        pytest.param(json.dumps({"status": "done", "summary": "x" * 100_001}), id="huge"),
    ],
)
def test_a_quoted_or_malformed_object_is_no_verdict(provider, reply):
    assert verdicts(provider, reply) == [None, None]


@each_provider
def test_the_longest_summary_is_read_in_any_script(provider):
    verdict = {"status": "question", "summary": "😀" * 100_000, "subject": "Ask"}
    assert verdicts(provider, json.dumps(verdict)) == [Verdict(**verdict)] * 2


@each_provider
def test_an_earlier_message_or_a_tool_result_is_no_verdict(provider):
    *start, _, end = ending_with(provider, "")
    stdout = lines(*start, said(provider, DONE), TOOL_CALL[provider], end)
    assert read(provider, stdout, exit_code=0).verdict is None


def test_a_subagents_message_is_no_verdict():
    *events, end = ending_with("copilot", "Waiting.")
    inner = {"type": "assistant.message", "data": {"content": DONE, "parentToolCallId": "call_1"}}
    assert read("copilot", lines(*events, inner, end), exit_code=0).verdict is None


def test_claudes_structured_output_beats_its_text_and_only_the_last_result_counts():
    asks = claude_result(DONE, is_error=False, structured_output={"status": "question", "summary": "Which?"})
    assert read("claude", lines(asks), exit_code=0).verdict == Verdict("question", "Which?")
    assert read("claude", lines(asks, claude_result("More.", is_error=False)), exit_code=0).verdict is None
    assert read("claude", f"It printed:\n{lines(asks)}", exit_code=0).verdict is None


def test_a_command_that_codex_left_running_does_not_hide_its_verdict():
    *start, reply, end = ending_with("codex", DONE)
    server = {"id": "item_1", "type": "command_execution"}
    started, completed = ({"type": f"item.{state}", "item": server} for state in ("started", "completed"))
    assert read("codex", lines(*start, started, reply, completed, end), exit_code=0).verdict == ADDED
    assert read("codex", lines(*start, reply, started, completed, end), exit_code=0).verdict is None


def test_geminis_reply_is_read_from_its_deltas_or_its_one_document():
    *start, _, end = ending_with("gemini", "")
    deltas = [said("gemini", character) for character in " " * 10_000 + DONE]
    assert read("gemini", lines(*start, *deltas, end), exit_code=0).verdict == ADDED
    assert read("gemini", json.dumps({"response": DONE, "stats": {}}, indent=2), exit_code=0).verdict == ADDED


@each_provider
def test_a_wrappers_banner_does_not_hide_the_verdict(provider):
    assert (
        read(provider, "Using node 26\n" + lines(*ending_with(provider, DONE)), exit_code=0).verdict == ADDED
    )


@each_provider
def test_a_run_that_did_not_end_properly_has_no_verdict(provider):
    events = ending_with(provider, DONE)
    assert read(provider, lines(*events), exit_code=1).verdict is None
    for stdout in (lines(*events[:-1]), lines(*events)[:-5]):
        outcome = read(provider, stdout, exit_code=0)
        assert (outcome.kind, outcome.trouble, outcome.verdict) == ("failure", "unfinished", None)


@pytest.mark.parametrize(
    ("provider", "end"),
    [
        ("claude", claude_result(DONE, is_error=False, stop_reason="max_tokens")),
        ("claude", {"type": "result", "subtype": "error_max_structured_output_retries", "errors": ["No."]}),
        ("opencode", {"type": "step_finish", "part": {"reason": "length"}}),
        ("opencode", {"type": "step_finish", "part": {"reason": "tool-calls"}}),
        ("gemini", {"type": "result", "status": "error"}),
    ],
)
def test_a_reply_that_was_cut_is_unfinished(provider, end):
    outcome = read(provider, lines(*ending_with(provider, DONE)[:-1], end), exit_code=0)
    assert (outcome.kind, outcome.trouble, outcome.verdict) == ("failure", "unfinished", None)


def test_codex_that_exits_1_in_mid_turn_was_interrupted(tmp_path):
    stdout = tmp_path / "stdout"
    stdout.write_text(lines(*ending_with("codex", "Working.")[:-1]))
    assert was_interrupted("codex", exit_code=1, stdout=stdout)
    assert read("codex", stdout.read_text(), "ERROR: request timed out\n").trouble == "unfinished"
    for output in (codex_failure("Bad model"), ""):
        stdout.write_text(output)
        assert not was_interrupted("codex", exit_code=1, stdout=stdout)


def custom_verdict(result, exit_code=0):
    nothing = result.with_name("missing")
    return classify_files(
        "custom",
        exit_code=exit_code,
        stdout=nothing,
        stderr=nothing,
        observed_at=NOW,
        tz=UTC,
        environment={},
        result=result,
    ).verdict


def test_a_custom_agent_that_writes_no_result_is_done_if_it_exits_0(tmp_path):
    assert custom_verdict(tmp_path / "result") == Verdict("done", "")
    assert custom_verdict(tmp_path / "result", exit_code=1) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_custom_agents_result_is_read_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "result").write_text('{\n"status": "Stuck",\n"summary": "Né."\n}\n', encoding, newline="\r\n")
    assert custom_verdict(tmp_path / "result") == Verdict("stuck", "Né.")


@pytest.mark.parametrize(
    "make",
    [
        os.mkfifo,
        os.mkdir,
        lambda path: path.touch(),
        lambda path: path.symlink_to("nowhere"),
        lambda path: path.write_bytes(b"\xff\x00\xfe"),
        lambda path: path.write_text(DONE + " " * 2_000_000),
    ],
    ids=["FIFO", "folder", "empty", "dead link", "binary", "huge"],
)
def test_a_result_that_is_no_verdict_is_not_done(tmp_path, make):
    make(tmp_path / "result")
    assert custom_verdict(tmp_path / "result") is None
