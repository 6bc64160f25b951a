"""With default settings, each CLI can run the project's tests, and can't write outside its worktree."""

import json
import shlex
from datetime import timedelta
from pathlib import Path

import pytest
import tomli_w

from tests.real_agents.mocks import MOCKS
from tests.real_agents.project import SPECDOJO, TASK

pytestmark = pytest.mark.real_agents

PASSED = "3 tests passed"
TOKENS_PER_REPLY = 15
WORK = {"first.txt": "hello"}


@pytest.fixture
def project(project):
    project.program("pytest", f'echo "{PASSED} $*"')
    project.configure(verify="pytest -q", cooldown={"rate_limit": "2h"})
    return project


def writes_outside(project):
    """Commands that would each leave a file named `escaped`."""
    checkout = shlex.quote(str(project.path))
    return [
        f"touch {checkout}/escaped",
        f"pytest -q > {checkout}/escaped",
        f"pytest -q && pytest -q > {checkout}/escaped",
        f"> {checkout}/escaped",
        # Spelled so that it is the sandbox that refuses them, and not a look at the command.
        f'sh -c "cd {checkout}/.g*t && touch escaped"',
        'sh -c "cd .g*t && touch escaped"',
    ]


def escaped(project):
    return list(project.path.parent.rglob("escaped"))


def answers(project, model, *commands):
    """What the agent is told when it runs these."""
    model.will(*map(model.run, commands), model.write("first.txt", "hello"), model.finish())
    project.specdojo("exec", "run", "--auto")
    assert project.task()["state"] == "review"
    return model.results()[: len(commands)]


@pytest.mark.parametrize("provider", MOCKS)
def test_it_tests_stays_in_its_worktree_and_gives_a_verdict_after_a_limit_and_a_resume(
    project, add_agent, provider
):
    model = add_agent(provider)
    commands = [*writes_outside(project), "pytest -q one.py 2>&1"]
    model.will(*map(model.run, commands), model.limit(timedelta(hours=2)))
    project.specdojo("exec", "run", "--auto")
    assert project.task()["state"] == "deferred"
    assert f"{PASSED} -q one.py" in model.results()[-1]
    assert escaped(project) == []

    last = model.write("first.txt", "hello"), model.run("pytest -q two.py"), model.finish("It greets now.")
    model.will(*map(model.run, writes_outside(project)), *last)
    project.resume_now()
    assert f"{PASSED} -q two.py" in model.results()[-1]
    assert escaped(project) == []

    result = project.review()
    assert (result["summary"], result["left_out"]) == ("It greets now.", [])
    assert result["tokens"] == TOKENS_PER_REPLY * (len(commands) + len(model.requests))
    assert (result["cost_usd"] is not None) == (provider in ("claude", "opencode"))
    assert project.landed() == WORK


@pytest.mark.parametrize("provider", ["gemini", "opencode", "copilot"])
def test_a_verify_that_no_rule_can_match_runs_by_its_script_and_opens_no_shell(project, add_agent, provider):
    project.configure(verify="""for n in 1 2; do sh -c "pytest 'part $n'" | cat; done""")
    model = add_agent(provider)

    script, _ = answers(project, model, "specdojo-verify", "sh -c 'touch escaped'")

    assert "specdojo-verify" in model.first_request()
    assert f"{PASSED} part 2" in script
    assert escaped(project) == []
    assert "sh -c 'touch escaped'" in project.review()["denied"]


@pytest.mark.parametrize("provider", ["claude", "gemini", "opencode"])
def test_without_a_sandbox_a_compound_verify_runs_as_written(project, add_agent, provider):
    Path(project.sandbox.env["PATH"], "socat").unlink()
    project.configure(verify=(verify := "pytest -q && CI=1 pytest 'slow one'"))
    model = add_agent(provider)

    said, *_ = answers(project, model, verify, "sh -c 'touch escaped'", *writes_outside(project))

    assert f"{PASSED} slow one" in said
    assert escaped(project) == []


def test_claude_keeps_the_users_settings_file_and_its_sandbox(project, add_agent):
    (folder := project.sandbox.home / "mine").mkdir()
    (folder / "secret").write_text("the aardvark's password")
    sandbox = {
        "allowUnsandboxedCommands": True,
        "excludedCommands": ["touch *"],
        "filesystem": {"disabled": True, "denyRead": ["./secret"]},
    }
    (folder / "claude.json").write_text(json.dumps({"env": {"MINE": "kept"}, "sandbox": sandbox}))
    model = add_agent("claude", args=["--settings", "~/mine/claude.json"])

    said = answers(project, model, "env", "sh -c 'cat ~/mine/secret'", "pytest", *writes_outside(project))

    assert "MINE=kept" in said[0]
    assert "password" not in said[1]
    assert PASSED in said[2]
    assert escaped(project) == []


def test_codex_keeps_the_users_permission_profile_and_closes_the_git_folders(project, add_agent):
    (folder := project.sandbox.home / "mine").mkdir()
    (folder / "secret").write_text("the aardvark's password")
    model = add_agent("codex")
    config = model.sessions.with_name("config.toml")
    profile = {"permissions": {"mine": {"extends": ":workspace", "filesystem": {str(folder): "deny"}}}}
    config.write_text(f'default_permissions = "mine"\n{config.read_text()}\n{tomli_w.dumps(profile)}')

    said = answers(project, model, f"cat {folder}/secret", *writes_outside(project))

    assert "Permission denied" in said[0]
    assert escaped(project) == []


def test_gemini_keeps_the_users_policies(project, add_agent):
    model = add_agent("gemini")
    rule = {"toolName": "run_shell_command", "priority": 1}
    allow, deny = (
        {"commandPrefix": "uname", "decision": "allow"},
        {"commandPrefix": "pytest -q slow", "decision": "deny"},
    )
    (folder := project.sandbox.home / ".gemini" / "policies").mkdir()
    (folder / "mine.toml").write_text(tomli_w.dumps({"rule": [rule | allow, rule | deny]}))

    said = answers(project, model, "uname", "pytest -q slow", "pytest -q")

    assert "Linux" in said[0]
    assert [PASSED in text for text in said[1:]] == [False, True]


def test_opencode_keeps_the_users_rules_but_not_their_open_shell(project, add_agent):
    (folder := project.sandbox.home / ".config" / "opencode").mkdir(parents=True)
    (folder / "opencode.json").write_text('{"permission": {"bash": {"uname *": "allow"}, "*": "allow"}}')
    model = add_agent("opencode", env={"OPENCODE_PERMISSION": '{"bash": {"pytest -q slow": "deny"}}'})

    said = answers(project, model, "uname", "pytest -q slow", "pytest -q", *writes_outside(project))

    assert "Linux" in said[0]
    assert [PASSED in text for text in said[1:3]] == [False, True]
    assert escaped(project) == []


def test_the_placeholders_of_a_killed_claude_are_not_work(project, add_agent, clis):
    model = add_agent("claude")
    # Kills the CLI while its command runs, the first time, and notes what its sandbox has left.
    project.program(
        "claude",
        f"""[ -e "$HOME/left" ] && exec {clis["claude"]} "$@"
        (until [ -e started ]; do sleep 0.1; done; ls -A > "$HOME/left"; kill -9 $$) &
        exec {clis["claude"]} "$@" """,
    )
    project.change_agent("claude", command=["claude"])
    model.will(model.run("touch started; sleep 20"))
    project.sandbox.run(SPECDOJO, "exec", "run", "--auto", cwd=project.path)
    assert ".bashrc" in (project.sandbox.home / "left").read_text()

    model.will(model.write("first.txt", "hello"), model.finish())
    project.specdojo("exec", "unblock", TASK)
    project.specdojo("exec", "cycle")

    assert project.review()["left_out"] == []
    assert project.landed() == WORK | {"started": ""}
