"""What specdojo shows of a real CLI's output."""

import json

import pytest

from tests.real_agents.mocks import MOCKS
from tests.real_agents.project import TASK

pytestmark = pytest.mark.real_agents


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_agent_list_shows_the_window_usage_that_the_cli_last_reported(project, add_agent, provider):
    model = add_agent(provider)
    model.will(model.write("first.txt", "hello"), model.finish("Done.", used_percent=42))
    project.specdojo("exec", "run", "--auto")

    [agent] = json.loads(project.specdojo("agent", "list", "--json"))["agents"]

    assert [window["used_percent"] for window in agent["usage"]] == [42]


@pytest.mark.parametrize("provider", MOCKS)
def test_logs_show_what_the_agent_did_and_said_as_text_and_not_as_json(project, add_agent, provider):
    model = add_agent(provider)
    words = 'I wrote "hello".\nThat is all.'
    model.will(model.write("first.txt", "hello"), model.finish(words))
    project.specdojo("exec", "run", "--auto")

    logs = project.specdojo("exec", "logs", TASK)

    assert "first.txt" in logs
    assert 'done: I wrote "hello".' in logs
    assert "That is all." in logs
    assert '"type":' not in logs
