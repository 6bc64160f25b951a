"""The flags that every run gets, and what `doctor` learns without one."""

import json

import pytest

from specdojo.upkeep.agent_checks import TESTED
from tests.real_agents.mocks import MOCKS

pytestmark = pytest.mark.real_agents


@pytest.mark.parametrize(
    ("provider", "name"), [("claude", "claude-opus-4-5"), ("codex", "gpt-6-luna"), ("copilot", "other")]
)
def test_the_agents_model_is_used(project, add_agent, provider, name):
    model = add_agent(provider, model=name)
    model.will(model.finish("Which greeting?", "question"))

    project.specdojo("exec", "run", "--auto", status=1)

    assert {request["model"] for request in model.requests} == {name}
    assert "Which greeting?" in project.task()["reason"]


def test_codex_gives_up_on_a_server_that_is_gone(project, add_agent):
    add_agent("codex").__exit__()

    project.specdojo("exec", "run", "--auto", status=1)

    assert "Connection failed" in json.dumps(project.history())


def test_doctor_reads_each_version_and_login_without_a_request(project, add_agent):
    models = [add_agent(provider) for provider in MOCKS]
    project.sandbox.env["ANTHROPIC_API_KEY"] = "dummy"

    findings = json.loads(project.specdojo("doctor", "--json"))["findings"]

    said = [finding["message"] for finding in findings if finding["check"] == "agents"]
    assert {f"{provider}: version {version}" for provider, version in TESTED.items()} <= set(said)
    [warning] = (f["message"] for f in findings if (f["check"], f["level"]) == ("agents", "warning"))
    assert warning.startswith("claude: ANTHROPIC_API_KEY is set, so runs are billed to it")
    assert not any(model.requests for model in models)


def test_doctor_finds_that_claude_is_logged_out(project, add_agent):
    add_agent("claude", env={"CLAUDE_CODE_OAUTH_TOKEN": ""})

    assert "not logged in" in project.specdojo("doctor", status=1)
