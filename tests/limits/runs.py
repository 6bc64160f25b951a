"""Finished runs, made up for tests."""

import json
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from specdojo.providers.reading import classify, classify_files

NOW = datetime(2027, 1, 5, 9, 0, tzinfo=UTC)  # A Tuesday.
BUILT_IN = ("claude", "codex", "gemini", "copilot", "opencode")
UUID = "01a2e51a-b0af-7832-863c-475f9c633166"

# Model-labelled. Either recorded from the real CLIs against mock servers, or written in the form of the
# public report that `source` names.
CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_bytes().splitlines()]


def utc(text):
    """A time in UTC. The year and the day default to NOW's."""
    if text is None:
        return None
    day = {0: "2027-01-05 ", 1: "2027-", 2: ""}[text.count("-")]
    return datetime.fromisoformat(day + text).replace(tzinfo=UTC)


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def read(provider, stdout="", stderr="", *, exit_code=1, tz="UTC", now=NOW, **options):
    return classify(
        provider,
        exit_code=exit_code,
        stdout=stdout,
        stderr=stderr,
        observed_at=now,
        tz=ZoneInfo(tz),
        **options,
    )


def read_case(case, **changes):
    case = case | changes
    now = datetime.fromisoformat(case["observed_at"])
    return read(
        case["provider"], case["stdout"], case["stderr"], exit_code=case["exit_code"], tz=case["tz"], now=now
    )


def label(case):
    return case["kind"], case["reset_at"] and datetime.fromisoformat(case["reset_at"])


def read_files(folder, provider, stdout="", stderr="", *, exit_code=1, environment=None):
    (folder / "stdout").write_text(stdout, encoding="utf-8")
    (folder / "stderr").write_text(stderr, encoding="utf-8")
    return classify_files(
        provider,
        exit_code=exit_code,
        stdout=folder / "stdout",
        stderr=folder / "stderr",
        observed_at=NOW,
        tz=UTC,
        environment=environment or {},
    )


def claude_result(text, **fields):
    return {"type": "result", "subtype": "success", "is_error": True, "result": text} | fields


def codex_failure(text):
    return lines(
        {"type": "thread.started", "thread_id": UUID},
        {"type": "turn.started"},
        {"type": "turn.failed", "error": {"message": text}},
    )


def failing_with(provider, text):
    """The JSON output of a run of `provider` whose final error is `text`."""
    return {
        "claude": lines(claude_result(text)),
        "codex": codex_failure(text),
        "gemini": lines({"type": "result", "status": "error", "error": {"type": "Error", "message": text}}),
        "copilot": lines({"type": "session.error", "data": {"errorType": "query", "message": text}}),
        "opencode": lines({"type": "error", "error": {"name": "APIError", "data": {"message": text}}}),
    }[provider]


def said(provider, text):
    """The event in which the agent of `provider` says `text`."""
    return {
        "claude": {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}},
        "codex": {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
        "gemini": {"type": "message", "role": "assistant", "content": text, "delta": True},
        "copilot": {"type": "assistant.message", "data": {"content": text, "toolRequests": []}},
        "opencode": {"type": "text", "part": {"text": text}},
    }[provider]


def ending_with(provider, reply):
    """The events of a run of `provider` that ends properly, with `reply`."""
    start, end = {
        "claude": ({"type": "system", "subtype": "init"}, claude_result(reply, is_error=False)),
        "codex": ({"type": "turn.started"}, {"type": "turn.completed"}),
        "gemini": ({"type": "init"}, {"type": "result", "status": "success"}),
        "copilot": ({"type": "user.message"}, {"type": "result", "exitCode": 0}),
        "opencode": ({"type": "step_start"}, {"type": "step_finish", "part": {"reason": "stop"}}),
    }[provider]
    return [start, said(provider, reply), end]
