import json

import pytest

from specdojo import providers
from specdojo.providers.reading import conversation_of
from tests.limits.runs import lines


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
