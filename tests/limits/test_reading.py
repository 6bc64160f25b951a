import json
from datetime import datetime

import pytest

from specdojo.core.kinds import Kind
from specdojo.errors import InputError
from tests.limits.runs import (
    CASES,
    claude_result,
    codex_failure,
    ending_with,
    failing_with,
    lines,
    read,
    read_case,
    read_files,
    utc,
)

BANNER = "You've hit your session limit · resets 11am (UTC)"
HUGE = "x" * 2_000_000


@pytest.mark.parametrize(
    ("exit_code", "kind"),
    [(124, "timeout"), (137, "oom"), (-9, "oom"), (130, "failure"), (143, "failure"), (-15, "failure")],
)
def test_a_killed_run_is_read_by_its_exit_code_not_by_its_last_line(exit_code, kind):
    outcome = read("codex", stderr=f"exec\ncat log\nERROR: {BANNER}\n", exit_code=exit_code)
    assert (outcome.kind, outcome.reset_at) == (kind, None)


def test_a_limit_event_stands_when_the_cli_then_hangs_and_is_killed():
    assert read("claude", lines(claude_result(BANNER)), exit_code=143).kind == "session_limit"


def test_a_final_error_event_stands_when_the_cli_exits_0():
    assert read("opencode", failing_with("opencode", "Rate limit exceeded"), exit_code=0).kind == "rate_limit"


@pytest.mark.parametrize(
    ("provider", "recovery"),
    [
        ("opencode", {"type": "text", "part": {"text": "Done."}}),
        ("copilot", {"type": "assistant.message", "data": {"content": "Done."}}),
        ("codex", {"type": "turn.completed"}),
        ("claude", claude_result("Done.", is_error=False)),
    ],
)
def test_an_error_that_the_run_outlived_is_not_final(provider, recovery):
    assert read(provider, failing_with(provider, BANNER) + lines(recovery)).kind == "failure"


def test_an_abort_for_lack_of_memory_is_found_above_any_dump():
    stderr = "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory\nSome dump\n"
    assert read("claude", stderr=stderr, exit_code=134).kind == "oom"
    assert read("claude", stderr="Assertion failed\n", exit_code=134).kind == "failure"


@pytest.mark.parametrize(
    "output",
    [
        "tests/test_x.py:1429: AssertionError\n1 failed in 0.43s",
        "test_x.py:429",
        "FAILED tests/test_api.py::test_rate_limit_exceeded - assert 429 == 200",
        "ERROR: test_retry (tests.RateLimitExceededTest)",
        "E   openai.RateLimitError: 429 Too Many Requests",
        'Traceback:\n  File "a.py", line 429, in rate_limit\nTimeoutError: Request timed out',
        "Traceback (most recent call last):\n  raise Full\napp.RateLimitError: rate limit exceeded",
        "AssertionError: 429 Too Many Requests",
        "Error: Request timed out\n    at Timeout.<anonymous> (/app/client.js:429:3)",
        "Error: Timeout of 2000ms exceeded.",
        "Error: expected 429 to equal 200",
        "  ✕ rate limit exceeded (12 ms)",
        "I added handling for 429 Too Many Requests.",
        "Rate limit exceeded errors are now retried.",
        f"The log ends with:\n\n{BANNER}",
        f"{BANNER}\nmake: *** [all] Error 2",
        f"{BANNER}\nSwitched accounts and finished, but two tests fail.",
        "429 Too Many Requests. Retrying in 5s",
        "500 files checked",
        "fatal: unable to access 'https://example.invalid/': Connection timed out",
        "Error: Request too large for gpt-5 on tokens per min (TPM): Limit 30000, Requested 45000.",
        "error: call of overloaded 'foo(int)' is ambiguous",
        "error: no overloaded function matches",
        "Error: test 'returns 429 Too Many Requests' failed",
        "Error: the session limit must be an integer",
        "expected: 429 Too Many Requests",
        "Fix rate limit exceeded",
        "Weekly limit",
        "Monthly budget report",
        "Requests per minute: 60",
        "- Out of credits",
        '"Server is busy"',
        "Out of credits banner is missing",
        "Rate limit exceeded in the client is now retried",
        "Nothing is overloaded.",
        "Credit limit",
        "Request timeout: 30",
        "Payment method",
        "Throttling",
        "Error: rpm build failed",
        "Error: invalid value for the per day option",
        "Error: cannot find the payment method module",
        "Error: the bundle is over budget",
        "Error: there is no credits table",
        pytest.param("1a1 " * 60 + "and rate limit exceeded", id="many names"),
    ],
)
def test_a_custom_agents_failing_work_is_no_limit(output):
    assert read("custom", stdout=output).kind == read("custom", stderr=output).kind == "failure"


@pytest.mark.parametrize(
    "output",
    [
        'HTTP/1.1 429 Too Many Requests\r\nServer: x\r\nRetry-After: 120\r\nVary: *\r\n\r\n{"error": "no"}',
        "Let me run the tests:\nAPI Error: 429 Try again in 2m.",
        "429 Too Many Requests; retry-after: 120\nagent exited with status 1",
        "Traceback (most recent call last):\n  x\nopenai.RateLimitError: Error code: 429 - Try again in 2m.",
        "agent: 429 Too Many Requests; retry-after: 120",
        "2027-01-05 09:00:00 ERROR 429 Too Many Requests; retry-after: 120",
        "429 Too Many Requests; retry-after: 120\nError: agent failed",
        "429 Too Many Requests; retry-after: 120\nleaving the rest for later",
        "429 Too Many Requests; retry-after: 2\nminutes",
        "API Error: 429 Try again in 2m.\nSession saved.\nTotal cost: $0.12\n[agent] aborting, bye",
        "curl: (22) The requested URL returned error: 429 Too Many Requests\nRetry-After: 120",
        "working...\r\x1b[2K[agent] 429 Too Many Requests; retry-after: 120",
    ],
)
def test_a_custom_agents_api_error_is_a_limit_on_either_stream(output):
    for outcome in (read("custom", output, "Error: the agent failed"), read("custom", "Hello.", output)):
        assert (outcome.kind, outcome.reset_at) == ("rate_limit", utc("09:02"))


@pytest.mark.parametrize(
    ("stderr", "kind"),
    [
        ("Traceback (most recent call last):\n  x\nKeyError: 'a'", "failure"),
        ("fatal: not a git repository", "failure"),
        ("subprocess.CalledProcessError: Command 'claude' returned non-zero exit status 1.", "session_limit"),
        ("error: claude failed", "session_limit"),
    ],
)
def test_a_custom_agents_own_error_beats_its_stdout_but_a_wrappers_report_does_not(stderr, kind):
    assert read("custom", BANNER, stderr).kind == kind


@pytest.mark.parametrize("case", [c for c in CASES if "resume_missing" in c["id"]], ids=lambda c: c["id"])
def test_a_lost_conversation_is_named(case):
    assert read_case(case).trouble == "lost_conversation"


@pytest.mark.parametrize(
    "case", [c for c in CASES if "auth" in c["id"].replace("oauth", "")], ids=lambda c: c["id"]
)
def test_a_login_failure_is_named(case):
    assert read_case(case).trouble == "login"


@pytest.mark.parametrize(
    ("provider", "event", "exit_code", "kind"),
    [
        ("claude", claude_result("New words", api_error_status=429), 1, "rate_limit"),
        ("claude", claude_result("New words", api_error="usage_limit_reached"), 1, "quota_exhausted"),
        ("claude", claude_result("New words", api_error_type="overloaded_error"), 1, "overloaded"),
        ("gemini", {"type": "result", "error": {"message": "New words"}}, 173, "rate_limit"),
        (
            "copilot",
            {"type": "session.error", "data": {"errorType": "quota", "message": "?"}},
            1,
            "quota_exhausted",
        ),
        (
            "opencode",
            {"type": "error", "error": {"name": "APIError", "data": {"statusCode": 529}}},
            1,
            "overloaded",
        ),
    ],
)
def test_an_unknown_wording_is_read_by_its_status_or_type(provider, event, exit_code, kind):
    assert read(provider, lines(event), exit_code=exit_code).kind == kind


def test_an_ordinary_failure_keeps_its_most_useful_words():
    stderr = "user\nFix it.\nERROR: The model is unknown.\ntokens used\n1,024\n"
    assert read("codex", stderr=stderr).message == "ERROR: The model is unknown."
    assert read("custom", exit_code=3).message == "The agent exited with code 3."


def test_limit_patterns_come_before_the_built_in_rules_and_keep_the_time():
    patterns = {r"seat pool \w+ is empty": Kind.SESSION_LIMIT, "too many requests": Kind.FAILURE}
    outcome = read("custom", "Seat pool b is empty, try again at 11am", limit_patterns=patterns)
    assert (outcome.kind, outcome.reset_at) == ("session_limit", utc("11:00"))
    assert "limit_patterns" in outcome.rule
    assert read("custom", "429 Too Many Requests", limit_patterns=patterns).kind == "failure"


def test_limit_patterns_see_only_the_final_error():
    patterns = {"pool is empty": Kind.OVERLOADED}
    said = lines({"type": "item.completed", "item": {"type": "agent_message", "text": "pool is empty"}})
    assert read("codex", said + codex_failure("Bad model"), limit_patterns=patterns).kind == "failure"
    assert read("custom", said, limit_patterns=patterns).kind == "failure"
    assert read("custom", "pool is empty\nTests failed.", limit_patterns=patterns).kind == "failure"


@pytest.mark.parametrize(
    ("provider", "stdout", "stderr", "kind"),
    [
        ("custom", "Working.", "gateway: the pool is empty", "overloaded"),
        ("custom", "Working.\nSorry, the pool is empty.", "", "overloaded"),
        ("custom", failing_with("claude", "The pool is empty."), "", "overloaded"),
        ("claude", lines(*ending_with("claude", "The pool is empty.")), "", "overloaded"),
        ("gemini", "", "The pool is empty.", "overloaded"),
        ("custom", "The pool is empty.\nSwitched pools, and finished.", "", "success"),
        ("custom", "Added a message for when the pool is empty.", "", "success"),
        ("custom", "The log ends with:\npool is empty", "", "success"),
        ("custom", "It printed:\n" + failing_with("claude", "The pool is empty."), "", "success"),
        ("custom", "Done.", "The pool is empty. Retrying in 5s", "success"),
        (
            "claude",
            lines(*ending_with("claude", '{"status": "done", "summary": "pool is empty"}')),
            "",
            "success",
        ),
        ("opencode", "Done.", "$ cat log\npool is empty", "success"),
    ],
)
def test_limit_patterns_count_at_exit_0_on_what_the_run_ended_with(provider, stdout, stderr, kind):
    patterns = {"pool is empty": Kind.OVERLOADED}
    assert read(provider, stdout, stderr, exit_code=0, limit_patterns=patterns).kind == kind


def test_a_custom_agent_that_exits_0_meets_no_built_in_limit():
    assert read("custom", stderr="429 Too Many Requests", exit_code=0).kind == "success"


def test_a_sandbox_that_cannot_start_is_named():
    result = claude_result("bwrap is missing", startup_failure_reason="sandbox_required_unavailable")
    assert read("claude", lines(result)).trouble == "sandbox"


def test_bad_input_is_refused_with_its_cause():
    with pytest.raises(InputError, match="no provider 'cursor'"):
        read("cursor")
    with pytest.raises(InputError, match="no time zone"):
        read("claude", now=datetime.fromisoformat("2027-01-05T09:00"))
    with pytest.raises(InputError, match="limit_patterns"):
        read("custom", "Failed.", limit_patterns={"(": Kind.OOM})


def test_only_the_public_function_cuts_the_message_to_500_characters(tmp_path):
    stdout = codex_failure("word " * 10_000)
    assert len(read("codex", stdout).message) == 500
    assert 2000 < len(read_files(tmp_path, "codex", stdout).message) <= 4000


def test_a_message_can_always_be_written_as_utf_8():
    assert read("codex", codex_failure("bad \ud800 \x1b[31mtext\x00")).message == "bad text"


def test_the_error_after_a_huge_transcript_is_found(tmp_path):
    stdout = lines({"type": "user", "text": HUGE}, claude_result(BANNER))
    assert read("claude", stdout).reset_at == read_files(tmp_path, "claude", stdout).reset_at == utc("11:00")


@pytest.mark.parametrize("provider", ["claude", "custom"])
def test_no_piece_of_a_line_too_long_to_read_is_taken_for_the_error(tmp_path, provider):
    for stdout in (
        lines(claude_result(f"{HUGE}\n{BANNER}")),
        f"{BANNER}\n{HUGE}\n",
        "The log said" + " " * len(HUGE) + BANNER,
        "It printed" + " " * len(HUGE) + json.dumps(claude_result(BANNER)),
    ):
        assert read(provider, stdout).kind == read_files(tmp_path, provider, stdout).kind == "failure"


def test_claudes_limit_is_found_before_a_result_too_long_to_read(tmp_path):
    error = {"type": "assistant", "error": "rate_limit", "message": {"content": [{"text": BANNER}]}}
    stdout = lines(error, claude_result(BANNER, permission_denials=[HUGE]))
    assert read_files(tmp_path, "claude", stdout).reset_at == utc("11:00")


def test_a_torn_last_event_is_not_read_as_text():
    torn = json.dumps({"type": "user", "content": f"\n{BANNER}"}, ensure_ascii=False)[:-2]
    assert read("claude", lines({"type": "system"}) + torn).kind == "failure"
