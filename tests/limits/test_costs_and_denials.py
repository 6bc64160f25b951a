import json
import tracemalloc

import pytest

from specdojo.core.outcome import Cost
from specdojo.providers.output import Stream
from tests.limits.runs import (
    BUILT_IN,
    UUID,
    claude_result,
    codex_failure,
    ending_with,
    lines,
    read,
    read_files,
)

MODEL = {"inputTokens": 1, "outputTokens": 2, "cacheReadInputTokens": 30, "cacheCreationInputTokens": 400}
TOKENS = {"input": 1, "output": 2, "reasoning": 3, "cache": {"read": 4, "write": 5}}
STEP = {"type": "step_finish", "part": {"reason": "stop", "cost": 0.1, "tokens": TOKENS}}
CLAUDES = {"total_cost_usd": 0.5, "modelUsage": {"a": MODEL, "b": MODEL}, "usage": {"input_tokens": 1}}
CODEXS = {"input_tokens": 20, "cached_input_tokens": 15, "output_tokens": 10, "reasoning_output_tokens": 4}


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    ("provider", "events", "cost", "is_cumulative"),
    [
        ("claude", [claude_result("Overloaded", **CLAUDES)], Cost(866, 0.5), True),
        ("claude", [claude_result("", total_cost_usd=0, startup_failure_reason="x")], Cost(), False),
        ("claude", [claude_result("", total_cost_usd=float("nan"), modelUsage={"a": 3})], Cost(), False),
        ("codex", [{"type": "turn.completed", "usage": CODEXS}], Cost(30), True),
        ("gemini", [{"type": "result", "stats": {"total_tokens": 15, "input_tokens": 9}}], Cost(15), False),
        ("opencode", [STEP] * 3, Cost(45, 0.3), False),
        ("custom", [claude_result("Done.", **CLAUDES)], Cost(866, 0.5), False),
    ],
)
def test_a_runs_cost_is_read_however_it_ended(provider, events, cost, is_cumulative, exit_code):
    outcome = read(provider, lines(*events), exit_code=exit_code)
    assert (outcome.cost, outcome.cost_is_cumulative) == (cost, is_cumulative)


@pytest.mark.parametrize("provider", BUILT_IN)
def test_a_cost_that_was_not_reported_is_unknown(tmp_path, provider):
    quoting = lines(*ending_with(provider, lines(STEP, claude_result("", **CLAUDES))))
    assert read_files(tmp_path, provider, quoting, exit_code=0).cost == Cost()


def test_copilots_tokens_are_in_its_usage_file(tmp_path):
    (tmp_path / "usage.json").write_text(json.dumps({"modelMetrics": {"a": {"usage": MODEL}}}, indent=2))
    outcome = read_files(tmp_path, "copilot")
    assert (outcome.cost, outcome.cost_is_cumulative) == (Cost(3), True)


def test_the_tokens_of_codexs_failed_turn_are_in_its_rollout_file(tmp_path):
    (folder := tmp_path / "sessions/2027/01/05").mkdir(parents=True)
    count = {"type": "token_count", "info": {"total_token_usage": CODEXS}}
    (folder / f"rollout-x-{UUID}.jsonl").write_text(lines({"type": "event_msg", "payload": count}))
    outcome = read_files(tmp_path, "codex", codex_failure("No."), environment={"CODEX_HOME": str(tmp_path)})
    assert outcome.cost == Cost(30)


def test_opencodes_cost_is_summed_over_a_long_stream(tmp_path):
    stdout = lines({"type": "text", "part": {"text": "é" * 1000}}, STEP) * 1000
    assert read_files(tmp_path, "opencode", stdout, exit_code=0).cost == Cost(15_000, 100)


def test_a_line_of_any_length_is_passed_in_bounded_memory(tmp_path):
    with (tmp_path / "stdout").open("wb") as file:
        file.write(lines(STEP).encode())
        file.seek(100_000_000)
        file.write(b"\n" + lines(STEP).encode())
    tracemalloc.start()
    try:
        types = [event["type"] for event in Stream.of_file(tmp_path / "stdout").events_backwards()]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert types == ["step_finish", "omitted", "step_finish"]
    assert peak < 30_000_000


def shell_call(provider, command, *, denied):
    """The events of a command that was denied, or that failed and printed a denial."""
    given = {"command": command}
    policy, rule = "Tool execution denied by policy.", "The user has specified a rule which prevents you"
    return {
        "claude": [
            claude_result("", permission_denials=[{"tool_name": "Bash", "tool_input": given}] * denied)
        ],
        "codex": [{"type": "item.completed", "item": given | {"status": "declined" if denied else "failed"}}],
        "gemini": [
            {"type": "tool_use", "tool_id": command, "parameters": given},
            {"type": "tool_result", "tool_id": command, "error" if denied else "output": {"message": policy}},
        ],
        "opencode": [
            {"type": "tool_use", "part": {"state": {"input": given, "error" if denied else "output": rule}}}
        ],
        "copilot": [
            {"type": "tool.execution_start", "data": {"toolCallId": command, "arguments": given}},
            {
                "type": "tool.execution_complete",
                "data": {"toolCallId": command, "error": {"code": "denied" if denied else "failure"}},
            },
        ],
    }[provider]


@pytest.mark.parametrize("provider", BUILT_IN)
def test_denied_commands_are_listed_once_each_in_order(provider):
    calls = [("npm install", True), ("cat log", False), ("curl x", True), ("npm install", True)]
    events = [event for command, denied in calls for event in shell_call(provider, command, denied=denied)]
    assert read(provider, lines(*events)).denied_commands == ("npm install", "curl x")
