"""What each CLI is started with. `tests/real_agents` shows that the CLIs take it as meant."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from specdojo.errors import InputError
from specdojo.launch.base import VERDICT_SCHEMA

PROVIDERS = "claude", "codex", "gemini", "opencode", "copilot"


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def claude_settings(started):
    [value] = started.values("--settings")
    return json.loads(value if value.startswith("{") else Path(value).read_text())


def codex_settings(started):
    return tomllib.loads("\n".join(started.values("-c")))


def shell_rules(started):
    return json.loads(started.variables["OPENCODE_PERMISSION"]).get("bash*")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_model_is_passed_on_a_resume_too_unless_the_args_name_one(start, provider):
    assert start(provider, model="big", resume=True).values("--model") == ["big"]
    assert start(provider, model="big", args=["--model", "own"]).values("--model") == ["own"]
    assert start(provider).values("--model") == start(provider).warnings == []


@pytest.mark.parametrize("resume", [False, True])
def test_every_run_is_asked_for_its_verdict_and_usage(start, resume):
    assert json.loads(*start("claude", resume=resume).values("--json-schema")) == VERDICT_SCHEMA
    assert (
        json.loads(Path(*start("codex", resume=resume).values("--output-schema")).read_text())
        == VERDICT_SCHEMA
    )
    copilot = start("copilot", resume=resume)
    assert copilot.values("--usage-output-file") == [str(copilot.run.folder / "usage.json")]


def test_a_custom_agent_gets_only_its_args_and_two_variables(start):
    started = start("custom", args=["x"], model="big")
    assert started.arguments == ["x"]
    assert started.variables == {
        "SPECDOJO_RESULT": f"{started.run.folder}/result.json",
        "SPECDOJO_MODEL": "big",
    }


def test_claudes_sandbox_wins_over_the_users_settings_which_are_otherwise_kept(start):
    theirs = {
        "permissions": {"allow": ["WebFetch"]},
        "sandbox": {"allowUnsandboxedCommands": True, "filesystem": {"denyWrite": ["/x"], "disabled": True}},
    }
    started = start("claude", args=[f"--settings={json.dumps(theirs)}"], resume=True)

    filesystem = {"disabled": False, "denyWrite": ["/x", *map(str, started.run.git_folders)]}
    required = {"enabled": True, "allowUnsandboxedCommands": False, "failIfUnavailable": True}
    assert claude_settings(started) == {
        "permissions": {"allow": ["WebFetch", "Bash"]},
        "sandbox": required | {"filesystem": filesystem},
    }
    assert sum(word.startswith("--settings") for word in started.arguments) == 1
    assert len(started.warnings) == 2


def test_claudes_settings_file_is_the_persons_copy_and_stays_off_the_command_line(start, tmp_path):
    theirs = {"env": {"KEY": "hush"}, "permissions": {"deny": ["Read(/private/**)", "Read(//etc/**)"]}}
    write(tmp_path / "repo/ci/claude.json", json.dumps(theirs))
    write(tmp_path / "repo.worktrees/t/ci/claude.json", "{}")

    started = start("claude", command=["claude", "--settings", "ci/claude.json"])

    assert "hush" not in " ".join(started.arguments)
    assert Path(*started.values("--settings")).stat().st_mode & 0o077 == 0
    assert claude_settings(started)["env"] == {"KEY": "hush"}
    moved = f"Read(/{started.run.worktree}/ci/private/**)"
    assert claude_settings(started)["permissions"]["deny"] == [moved, "Read(//etc/**)"]


def test_commands_that_the_user_excludes_from_claudes_sandbox_are_not_allowed_by_us(start, home):
    write(home / ".claude/settings.json", '{"sandbox": {"excludedCommands": ["docker *"]}}')
    started = start("claude")
    assert "Bash" not in claude_settings(started)["permissions"]["allow"]
    assert "docker" in started.warnings[0]


@pytest.mark.parametrize("why", ["missing", "forbidden", "failed before", "turned off"])
def test_claude_without_its_sandbox_may_run_only_the_checks(start, programs, why):
    if why == "missing":
        (programs.folder / "socat").unlink()
    if why == "forbidden":
        programs.add("bwrap", "exit 1")
    args = ["--settings", '{"sandbox": {"enabled": false}}'] if why == "turned off" else []

    started = start("claude", sandbox=why != "failed before", args=args)

    allowed = ["Bash(specdojo-verify)", "Bash(pytest -q *)"]
    assert claude_settings(started) == {"sandbox": {"enabled": False}, "permissions": {"allow": allowed}}
    assert "specdojo-verify" in started.advice


def test_claude_has_no_fallback_if_the_user_insists_on_the_sandbox(start):
    started = start("claude", sandbox=False, args=["--settings", '{"sandbox": {"failIfUnavailable": true}}'])
    assert claude_settings(started)["sandbox"]["enabled"]


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_uv_does_without_its_cache_in_a_sandbox_unless_it_is_given_one(start, provider):
    assert start(provider).variables["UV_NO_CACHE"] == "1"
    assert "UV_NO_CACHE" not in start(provider, env={"UV_CACHE_DIR": "/tmp/uv"}).variables


def test_codex_closes_the_git_folders_whatever_they_are_called(start):
    started = start("codex", name='a "b"\\c.d=😀\x7f', resume=True)

    settings = codex_settings(started)
    closed = dict.fromkeys(map(str, [started.run.checkout, *started.run.git_folders]), "read")
    assert settings["permissions"]["specdojo"] == {"extends": ":workspace", "filesystem": closed}
    assert settings["features"] == {"unbounded_connection_retries": False}
    assert started.arguments[-3:] == ["resume", "ID", "-"]
    assert codex_settings(start("codex", name="a[1]"))["permissions"]["specdojo"]["filesystem"] == {}


def test_codex_builds_on_the_users_profile_or_sandbox_settings(start, home):
    write(
        home / ".codex/config.toml",
        'sandbox_workspace_write = {network_access = true, writable_roots = ["/x"]}',
    )
    write(home / ".codex/work.config.toml", 'default_permissions = "mine"')
    plain = codex_settings(start("codex"))["permissions"]["specdojo"]
    assert (plain["network"], plain["filesystem"]["/x"]) == ({"enabled": True}, "write")
    assert codex_settings(start("codex", args=["-p", "work"]))["permissions"]["specdojo"]["extends"] == "mine"


@pytest.mark.parametrize(
    "line", ['sandbox_mode = "danger-full-access"', 'default_permissions = ":danger-full-access"']
)
def test_only_its_args_turn_codexs_sandbox_off_and_doctor_says_so_either_way(start, home, line):
    write(home / ".codex/config.toml", line)
    kept, dropped = start("codex"), start("codex", args=["-c", line])
    assert codex_settings(kept)["permissions"]["specdojo"]["extends"] == ":workspace"
    assert "overridden" in kept.warnings[0]
    assert "permissions" not in codex_settings(dropped)
    assert "anything" in dropped.warnings[0]


def test_doctor_is_told_of_codex_rules_that_let_a_command_out(start, home):
    write(home / ".codex/rules/safe.rules", 'prefix_rule(pattern=["rm"], decision="forbidden")')
    write(home / ".codex/rules/default.rules", 'prefix_rule(pattern=["uv"], decision="allow")')
    [warning] = start("codex").warnings
    assert "default.rules allows run outside its sandbox" in warning
    assert start("codex", args=["--ignore-rules"]).warnings == []


def test_gemini_is_given_the_policies_that_ours_would_displace(start, home):
    (policies := home / ".gemini/policies").mkdir(parents=True)
    assert start("gemini").values("--policy")[:-1] == [str(policies)]
    write(home / ".gemini/settings.json", '{"policyPaths": ["https://a//b",], /* mine */}')
    assert start("gemini").values("--policy")[:-1] == ["https://a//b"]
    ours, theirs = start("gemini", args=["--policy", "own"], name="a,b").values("--policy")
    assert (theirs, "," in ours) == ("own", False)
    assert len(tomllib.loads(Path(ours, "verify.toml").read_text())["rule"]) == 2


def test_opencode_runs_anything_only_if_the_agents_own_env_says_so(start):
    variable = {"OPENCODE_PERMISSION": '{"bash": {"*": "allow", "rm *": "ask"}, "webfetch": "deny"}'}
    inherited, meant = start("opencode", inherited=variable), start("opencode", env=variable)

    rules = [*shell_rules(inherited).items()]
    assert (rules[0], rules[-1]) == (("*", "deny"), ("rm *", "deny"))
    assert json.loads(inherited.variables["OPENCODE_PERMISSION"])["webfetch"] == "deny"
    assert "overridden" in inherited.warnings[0]
    assert shell_rules(meant) is None
    assert "unconfined" in meant.warnings[0]
    assert shell_rules(start("opencode", checks=[])) == {"*": "deny"}


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("true", 0),
        ("true 2>&1 && true 2>&1", 0),
        ("> out", 126),
        ("true 2>&1 >out", 126),
        ("true 2>&1x", 126),
    ],
)
def test_opencodes_shell_refuses_to_redirect_to_a_file(start, tmp_path, command, code):
    shell = start("opencode").variables["SHELL"]
    assert subprocess.run([shell, "-c", command], cwd=tmp_path, capture_output=True).returncode == code


def test_copilot_does_not_inherit_leave_to_run_anything(start):
    variable = {"COPILOT_ALLOW_ALL": "true"}
    assert start("copilot", inherited=variable).variables["COPILOT_ALLOW_ALL"] == "false"
    meant = start("copilot", env=variable)
    assert "COPILOT_ALLOW_ALL" not in meant.variables
    assert "unconfined" in meant.warnings[0]


@pytest.mark.parametrize(
    ("provider", "settings", "message"),
    [
        ("claude", {"args": ["--settings", "gone.json"]}, "gone.json can't be read"),
        ("claude", {"args": ["--settings"]}, "has no value"),
        ("claude", {"args": ["--settings", "{oops"]}, "not valid JSON"),
        ("claude", {"args": ["--settings", "[]"]}, "must be a JSON object"),
        ("claude", {"args": ["--settings", '{"sandbox": true}']}, "`sandbox` must be an object"),
        ("claude", {"args": ["--settings", '{"permissions": {"allow": "Bash"}}']}, "list of strings"),
        ("codex", {"args": ["-c", "default_permissions=1"]}, "a profile's name"),
        ("codex", {"args": ["-p", "broken"]}, "broken.config.toml can't be read"),
        ("opencode", {"env": {"OPENCODE_PERMISSION": "allow"}}, "OPENCODE_PERMISSION is not valid JSON"),
        ("opencode", {"env": {"OPENCODE_PERMISSION": '{"bash": 1}'}}, "a permission must be"),
    ],
)
def test_a_setting_that_cant_be_read_is_named(start, home, provider, settings, message):
    write(home / ".codex/broken.config.toml", "=")
    with pytest.raises(InputError, match=message):
        start(provider, **settings)
