"""What becomes of members, provider settings and routines."""

from datetime import timedelta

import pytest

from specdojo import RefusedError
from specdojo.core.config import Routine
from tests.importer.source import member


def test_a_command_template_keeps_its_shell_meaning(repo, source):
    template = (
        """printf '%s|' "$(cat)" {nickname} {model} "${SPECDOJO_EXECUTION_PATH#"$PWD"}" 'a\\b  ""' >out"""
    )
    params = {"by_proficiency": {"expert": {"model": "big"}}}
    source.defaults(providers={"acme": {"command_template": template, "command_params": params}})
    source.members(member("pro", provider="acme", command=None, proficiency="expert"))
    source.bring()
    repo.project.run()
    prompt, _, rest = source.accepted("out").partition("|")
    assert (prompt.partition("\n")[0], rest) == ("Do one", 'pro|big|/execution|a\\b  ""|')


def test_a_limit_holds_only_its_own_provider(repo, source):
    source.members(
        member(
            "c1",
            provider="claude",
            command='echo "You\'ve hit your session limit · resets 4am (UTC)"; exit 1',
        ),
        member("c2", provider="claude"),
        member("x", provider="codex", command="echo done > out"),
    )
    source.bring()
    repo.project.run()
    turns = [(event.type, event.by) for event in repo.project.history("one")[1:]]
    assert turns == [("claimed", "c1"), ("switched", "x"), ("finished", "x"), ("verified", "specdojo")]


def test_a_projects_own_limit_wording_is_understood_and_gets_its_cooldown(repo, source):
    source.defaults(
        rate_limit_detection={"stderr_patterns": ["429", "usage limit", "Model (v2) is loading"]},
        rate_limit_policy={"cooldown_seconds": {"rate_limit": 3661}},
    )
    source.members(member("a", command="echo 'model (v2) is loading' >&2; exit 1"))
    source.bring()
    repo.project.run()
    found, config = repo.project.task("one"), repo.project.workspace.config
    assert (found.state, found.kind, found.resume_source) == ("deferred", "rate_limit", "cooldown_policy")
    assert config.cooldown == {"rate_limit": timedelta(seconds=3661)}
    assert len(config.agents["a"].limit_patterns) == 1


def test_provider_settings_carry_over_or_are_listed(repo, source):
    slow = {"max_concurrency": 1, "rate_limit_policy": {"cooldown_seconds": {"overloaded": 600}}}
    source.defaults(
        rate_limit_detection={"exit_codes": [75]},
        rate_limit_policy={"cooldown_seconds": {"overloaded": 60, "quota_exhausted": 5}},
        providers={"b": slow},
    )
    source.members(member("a", disabled=True), member("b"), member("mute", command=None))
    left_out, config = source.left_out(), repo.project.workspace.config
    assert config.cooldown == {"overloaded": timedelta(minutes=10)}
    assert [(agent.enabled, agent.max_concurrency) for agent in config.agents.values()] == [
        (False, None),
        (True, 1),
    ]
    for words in ("no command: mute", "exit_codes of a, b", "overloaded waits 600 s"):
        assert words in left_out


def test_routines_that_run_tasks_carry_over(repo, source):
    nightly = {"cron": "0 1,6 * * *", "timezone": "Asia/Tokyo"}
    routines = {
        "rtn-a": {"trigger": nightly, "action": {"kind": "exec-cycle", "loop": True, "parallel": 2}},
        "rtn-b": {"interval": "1w", "enabled": False, "action": {"kind": "exec-auto", "strategy": "fifo"}},
        "rtn-c": {"interval": "1d", "action": {"kind": "job"}},
        "rtn-d": {"trigger": nightly | {"cron": "0 9 1-7 * 1"}, "action": {"kind": "exec-resume"}},
    }
    for name, routine in routines.items():
        source.write(f"routines/{name}.yaml", {"id": name} | routine)
    left_out = source.left_out()
    assert repo.project.workspace.config.routines == {
        "rtn-a": Routine(action="exec-cycle", parallel=2, **nightly),
        "rtn-b": Routine(
            action="exec-auto", interval=timedelta(weeks=1), enabled=False, strategy="fifo", loop=False
        ),
        "rtn-d": Routine(action="exec-resume", cron="0 9 1-7 * 1", timezone="Asia/Tokyo", enabled=False),
    }
    assert "rtn-c: its action, job, is out of scope" in left_out
    assert "rtn-d, which is disabled" in left_out


def test_tracked_lock_files_become_the_setup_command(repo, source):
    repo.commit({"my site/package-lock.json": "{}"})
    source.bring()
    assert repo.project.workspace.config.setup == "npm ci --include=dev --prefix 'my site'"


def test_an_existing_configuration_is_kept_to_the_byte_and_wins(repo, source):
    mine = b'# Mine\r\nparallel = 3\r\n[cooldown]\r\noom = "1m"\r\n[agents.a]\r\nprovider = "claude"'
    source.config.write_bytes(mine)
    source.config.chmod(0o600)
    source.defaults(rate_limit_policy={"cooldown_seconds": {"rate_limit": 60}})
    source.members(member("a"), member("b"))
    assert "cooldown.rate_limit, agents.a" in source.left_out()
    assert source.config.read_bytes().startswith(mine)
    assert source.config.stat().st_mode & 0o777 == 0o600
    assert [agent.provider for agent in repo.project.agents()] == ["claude", "custom"]


def test_a_configuration_that_cannot_be_added_to_stops_the_import(source):
    source.config.write_text('agents = { mine = { provider = "claude" } }\n')
    before = source.snapshot()
    with pytest.raises(RefusedError, match="Move it aside"):
        source.bring()
    assert source.snapshot() == before
