import json

import pytest

from specdojo import providers
from specdojo.providers.reading import conversation_of
from tests.limits.runs import lines


def command(provider, extra="", *, resume=False):
    return " ".join(providers.get(provider).arguments(extra.split(), conversation="ID", resume=resume))


CLAUDE = "-p --output-format stream-json --verbose --permission-mode acceptEdits --permission-prompts none"
CODEX = 'exec -m M -s workspace-write -c approval_policy="never" --json'
GEMINI = "--skip-trust --approval-mode auto_edit -o stream-json"
COPILOT = "--allow-tool=write --output-format json"


@pytest.mark.parametrize(
    ("provider", "fresh", "resumed"),
    [
        ("claude", f"{CLAUDE} --session-id ID -m M", f"{CLAUDE} --resume ID -m M"),
        ("codex", f"{CODEX} -", f"{CODEX} resume ID -"),
        ("gemini", f"{GEMINI} --session-id ID -m M", f"{GEMINI} --resume=ID -m M"),
        ("copilot", f"{COPILOT} --session-id ID -m M", f"{COPILOT} --resume=ID -m M"),
        ("opencode", "run --pure --format json -m M", "run --pure --format json --session=ID -m M"),
        ("custom", "-m M", "-m M"),
    ],
)
def test_a_resume_repeats_every_flag(provider, fresh, resumed):
    assert command(provider, "-m M") == fresh
    assert command(provider, "-m M", resume=True) == resumed


@pytest.mark.parametrize(
    ("provider", "extra", "dropped"),
    [
        ("claude", "--permission-mode=plan", "acceptEdits"),
        ("claude", "--dangerously-skip-permissions", "acceptEdits"),
        ("codex", "--sandbox read-only", "workspace-write"),
        ("codex", "-sread-only", "workspace-write"),
        ("codex", "-c sandbox_mode=read-only", "workspace-write"),
        ("codex", "--config=approval_policy=untrusted", "never"),
        ("gemini", "-y", "auto_edit"),
        ("gemini", "--output-format text", "stream-json"),
        ("opencode", "--no-pure", "--pure"),
    ],
)
def test_the_users_flag_replaces_the_default(provider, extra, dropped):
    assert dropped in command(provider)
    assert dropped not in command(provider, extra)


def test_claude_is_kept_from_sleeping_through_a_limit():
    assert providers.get("claude").environment["CLAUDE_CODE_RETRY_WATCHDOG"] == "0"


@pytest.mark.parametrize(
    ("provider", "event", "expected"),
    [
        ("claude", {"type": "system", "session_id": "printed"}, "printed"),
        ("claude", {"type": "system", "session_id": "--help"}, "preset"),
        ("codex", {"type": "thread.started", "thread_id": "printed"}, "printed"),
        ("codex", {"type": "thread.started", "thread_id": "--last"}, None),
        ("gemini", {"type": "init", "session_id": "printed"}, "printed"),
        ("copilot", {"type": "result", "sessionId": "printed"}, "printed"),
        ("copilot", {"type": "user.message"}, "preset"),
        ("opencode", {"type": "step_start", "sessionID": "ses_printed"}, "ses_printed"),
        ("custom", {"type": "system", "session_id": "printed"}, None),
        ("unknown", {"type": "system", "session_id": "printed"}, None),
    ],
)
def test_the_conversation_of_a_killed_run_is_known(tmp_path, provider, event, expected):
    stdout = tmp_path / "stdout"
    stdout.write_text(lines(event) + '{"torn": "' + "x" * 1_000_000)
    assert conversation_of(provider, stdout, "preset") == expected


def test_a_run_that_left_no_output_has_only_its_preset_conversation(tmp_path):
    assert conversation_of("claude", tmp_path / "missing", "preset") == "preset"
    assert conversation_of("codex", tmp_path / "missing", "preset") is None


EDIT = {"type": "tool_use", "name": "Edit", "input": {"file_path": "a.py", "old_string": "x"}}


@pytest.mark.parametrize(
    ("provider", "event", "expected"),
    [
        ("claude", {"type": "assistant", "message": {"content": [EDIT]}}, "Edit a.py"),
        ("claude", {"type": "assistant", "message": {"content": [{"text": "All\ndone."}]}}, "All done."),
        ("claude", {"type": "system", "subtype": "init"}, None),
        ("codex", {"type": "item.started", "item": {"type": "command_execution", "command": "ls"}}, "Run ls"),
        (
            "codex",
            {"type": "item.completed", "item": {"type": "file_change", "changes": [{"path": "a"}]}},
            "Edit a",
        ),
        (
            "gemini",
            {"type": "tool_use", "tool_name": "replace", "parameters": {"file_path": "a"}},
            "replace a",
        ),
        ("gemini", {"type": "message", "role": "user", "content": "The prompt"}, None),
        ("copilot", {"type": "assistant.message", "data": {"content": "Done."}}, "Done."),
        ("opencode", {"type": "text", "part": {"text": "x" * 1000}}, "x" * 299 + "…"),
    ],
)
def test_an_event_is_shown_in_a_few_words(provider, event, expected):
    for reader in (provider, "custom"):
        assert providers.get(reader).progress(json.dumps(event)) == expected


@pytest.mark.parametrize("provider", providers.NAMES)
def test_text_passes_through_as_progress(provider):
    assert providers.get(provider).progress("  {not json\n") == "  {not json"
    assert providers.get(provider).progress("\n") is None
