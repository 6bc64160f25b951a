"""Another provider's agent takes over from a limited one."""

from datetime import timedelta

import pytest

from tests.real_agents.project import PROMPT

pytestmark = pytest.mark.real_agents


def test_codex_takes_over_from_a_limited_claude_with_a_note_and_the_work_of_both_lands(project, add_agent):
    claude, codex = add_agent("claude"), add_agent("codex")
    claude.will(claude.write("first.txt", "by Claude"), claude.limit(timedelta(hours=2)))
    codex.will(codex.write("second.txt", "by Codex"), codex.finish())

    project.specdojo("exec", "run", "--auto")

    note = codex.first_request()
    assert PROMPT in note
    assert "first.txt" in note
    assert "hit your 5-hour limit" in note
    assert project.task()["state"] == "review"
    assert project.landed() == {"first.txt": "by Claude", "second.txt": "by Codex"}
