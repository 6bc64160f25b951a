"""What `doctor` learns of each agent's CLI."""

import os

import pytest

from specdojo import upkeep
from specdojo.upkeep import agent_checks

CLAUDE = """case "$1" in --version) echo "99.0.0 (Claude Code)" ;; *) echo '{"loggedIn": %s}' ;; esac"""
CODEX = """case "$1" in --version) echo codex-cli 99.0.0 ;; *) echo '%s' >&2; exit %d ;; esac"""


@pytest.fixture
def check(repo, programs, monkeypatch):
    """Adds a stand-in, and returns what is wrong with the agents."""
    for name in os.environ.keys() - {"HOME", "TZ", "USER", "GIT_CONFIG_NOSYSTEM", "TMPDIR"}:
        if not name.startswith(("PYTEST", "COV")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(programs.folder))
    monkeypatch.setattr("sys.platform", "linux")

    def check(provider, script, **settings):
        programs.add(provider, script)
        repo.configure(agents=repo.config["agents"] | {provider: {"provider": provider} | settings})
        findings = upkeep.doctor(type(repo.project)(repo.path))
        return [f"{f.level} {f.message}" for f in findings if f.check == "agents" and f.level != "ok"]

    return check


def test_a_cli_is_asked_only_what_it_is_known_to_answer(check, programs):
    assert check("claude", CLAUDE % "true") == []
    assert programs.calls("claude") == [["--version"], ["auth", "status"]]
    for provider in ("codex", "gemini", "opencode", "copilot"):
        check(provider, "echo 99.0.0")
        assert programs.calls(provider) == [["--version"]]


def test_custom_and_disabled_agents_are_never_started(check, programs):
    check("custom", "", command=["custom"])
    check("claude", "", enabled=False)
    assert programs.calls("custom") == programs.calls("claude") == []


@pytest.mark.parametrize(
    ("provider", "script", "said"),
    [
        ("claude", CLAUDE % "false", "problem claude: It is not logged in. Run `claude`"),
        (
            "claude",
            "echo no node >&2; exit 127",
            "problem claude: `--version` exited 127. Install it again.\nno node",
        ),
        ("claude", "printf '\\377'", "warning claude: `--version` printed no version"),
        ("claude", "echo 99.0.0", "warning claude: No login was found"),
        ("opencode", "echo 1.2.30", "warning opencode: Version 1.2.30 is older"),
        ("codex", CODEX % ("Not logged in", 1), "warning codex: No login was found. Run `codex login`"),
        ("gemini", "echo 99.0.0", "warning gemini: No login was found"),
        ("copilot", "echo 99.0.0", "warning copilot: No login was found"),
    ],
)
def test_what_is_wrong_is_said_with_the_way_out(check, provider, script, said):
    [found] = check(provider, script)
    assert found.startswith(said)


def test_a_cli_that_hangs_is_given_up(check, monkeypatch):
    monkeypatch.setattr(agent_checks, "SECONDS", 0.2)
    [found] = check("opencode", "sleep 600")
    assert "`--version` did not answer" in found


def test_the_clis_are_asked_at_the_same_time(check, repo, programs):
    meet = 'echo > "$HERE/%s"; until [ -e "$HERE/%s" ]; do sleep 0.02; done; echo 99.0.0'
    programs.add("other", meet % ("one", "two"))
    repo.config["agents"]["other"] = {"provider": "opencode", "command": ["other"]}
    assert check("opencode", meet % ("two", "one")) == []


@pytest.mark.parametrize(
    ("provider", "key", "subscribed", "not_subscribed"),
    [
        ("claude", "ANTHROPIC_API_KEY", CLAUDE % "true", CLAUDE % "false"),
        ("codex", "CODEX_API_KEY", CODEX % ("Logged in using ChatGPT", 0), CODEX % ("Not logged in", 1)),
    ],
)
def test_a_stray_key_that_displaces_a_subscription_is_named(
    check, monkeypatch, provider, key, subscribed, not_subscribed
):
    monkeypatch.setenv(key, "hush")
    [found] = check(provider, subscribed)
    assert f"{key} is set, so runs are billed to it" in found
    assert "hush" not in found
    assert check(provider, not_subscribed) == []
    assert check(provider, subscribed, env={key: "meant"}) == check(provider, subscribed, env={key: ""}) == []


def test_it_says_what_claudes_sandbox_lacks(check, programs):
    programs.add("bwrap", "echo 'bwrap: No permissions' >&2; exit 1")
    assert "No permissions" in check("claude", CLAUDE % "true")[0]
    for name in ("bwrap", "socat"):
        (programs.folder / name).unlink()
    assert "Install bubblewrap and socat" in check("claude", CLAUDE % "true")[0]


def test_settings_that_cant_be_read_are_a_problem_of_that_agent(check):
    [found] = check("claude", CLAUDE % "true", args=["--settings", "gone.json"])
    assert found.startswith("problem claude: The agent's settings in ")
