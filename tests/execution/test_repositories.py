"""A limit that one repository has met holds the same account in the user's others."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from specdojo.core.config import Agent
from specdojo.system import clock, locks, user_state
from specdojo.system.accounts import account_of
from tests.repo import WRITE, wait_until

LIMITED = f'[ -e "$HOME/reset" ] || limit 3600; {WRITE}'
SPENT = f'[ -e "$HOME/reset" ] || fail "Error: insufficient_quota"; {WRITE}'
TIMELESS = f"""[ -e "$HOME/reset" ] || fail "You've hit your session limit"; {WRITE}"""

each_limit = pytest.mark.parametrize("script", [LIMITED, SPENT, TIMELESS], ids=["timed", "spent", "timeless"])


@pytest.fixture
def other(another_repo):
    other = another_repo("other")
    other.agent()
    other.add("theirs")
    return other


def meet(repo, script=LIMITED, **settings):
    repo.agent(script=script, **settings)
    repo.add("one")
    repo.project.cycle()
    (repo.top / "home" / "reset").touch()


def is_held(repo):
    return repo.project.agents()[0].hold is not None


@each_limit
def test_a_limit_holds_the_account_in_another_repository_which_says_where_it_was_met(repo, other, script):
    meet(repo, script)
    assert not other.project.cycle(dry_run=True).events
    other.cli("exec", "cycle")
    other.cli("exec", "run", "--task", "theirs", code=1)
    assert (other.launches(), other.types("theirs")) == ([], ["added"])
    for command in (["status"], ["agent", "list"]):
        assert f"met in {repo.path}" in " ".join(other.cli(*command).split())
    assert other.json("agent", "list")["agents"][0]["hold"]["met_in"] == str(repo.path)
    assert "met in" not in repo.cli("agent", "list")


def test_another_account_takes_the_task(repo, other):
    meet(repo)
    other.agent("b")
    other.project.cycle()
    assert other.launches() == [("b", "theirs")]


def test_a_limit_met_between_the_claim_and_the_launch_counts(repo, other):
    other.configure(setup='touch "$HOME/setting-up"; until [ -e "$HOME/reset" ]; do sleep 0.02; done')
    tick = other.start("exec", "cycle")
    wait_until((repo.top / "home" / "setting-up").exists)
    meet(repo)
    tick.communicate(timeout=60)
    assert (other.launches(), other.states()) == ([], {"theirs": "todo"})


def test_wait_sleeps_until_the_hold_ends(repo, other):
    meet(repo)
    waiting = other.start("exec", "cycle", "--wait")
    wait_until((other.state / "waiting").exists)
    assert not other.launches()
    due = clock.now() + timedelta(seconds=1)
    repo.project.unblock("one", at=due)
    waiting.communicate(timeout=60)
    assert other.states() == {"theirs": "done"}
    assert other.project.history("theirs")[1].at >= due


def test_a_task_that_is_due_is_not_handed_to_an_orchestrator(repo, other):
    other.project.claim("theirs")
    other.project.block("theirs", kind="rate_limit", resume_at=clock.now(), agent="a")
    meet(repo)
    assert other.project.claim_due() is None


@each_limit
@pytest.mark.parametrize("where", ["here", "there"])
def test_clearing_in_either_lifts_it_in_both_for_good(repo, other, script, where):
    meet(repo, script)
    assert "Lifted" in (repo if where == "here" else other).cli("agent", "clear", "a")
    shutil.rmtree(user_state.folder())
    repo.add("two")
    repo.cli("exec", "cycle")
    other.cli("exec", "cycle")
    assert (repo.states()["two"], other.states()["theirs"]) == ("done", "done")


def test_the_same_limit_met_again_holds_again(repo, other):
    meet(repo, SPENT)
    other.project.clear("a")
    (repo.top / "home" / "reset").unlink()
    repo.add("two")
    repo.project.cycle()
    assert is_held(other)


@pytest.fixture
def both_met(repo, other):
    """Runs that were under way at once have each met the limit."""
    meet(repo)
    other.project.claim("theirs")
    other.project.block("theirs", kind="rate_limit", resume_at=clock.now() + timedelta(hours=2), agent="a")


@pytest.mark.usefixtures("both_met")
def test_unblocking_lifts_the_hold_of_the_other_too(repo, other):
    other.cli("exec", "unblock", "theirs")
    repo.cli("exec", "cycle")
    assert not is_held(repo)
    assert not is_held(other)


@pytest.mark.usefixtures("both_met")
def test_unblocking_at_a_time_ends_both_holds_by_then(repo, other):
    due = clock.now() + timedelta(minutes=5)
    other.project.unblock("theirs", at=due)
    assert [each.project.agents()[0].hold.ends_at for each in (repo, other)] == [due, due]


@pytest.mark.usefixtures("both_met")
def test_unblocking_at_the_reset_cuts_no_later_hold_short(repo, other):
    repo.project.unblock("one", at="reset")
    assert repo.project.agents()[0].hold.met_in == str(other.path)


@pytest.mark.parametrize("fate", ["moved", "damaged"])
def test_a_hold_is_lifted_even_if_its_repository_cannot_be_told(repo, other, fate):
    meet(repo)
    log = repo.log.read_bytes()
    if fate == "moved":
        repo.path = repo.path.rename(repo.top / "moved")
    else:
        repo.log.write_bytes(b"rubbish\n" + log)
    assert is_held(other)
    other.cli("agent", "clear", "a")
    repo.log.write_bytes(log)
    repo.cli("exec", "cycle")
    assert not is_held(other)


def test_a_hold_stays_with_the_login_that_met_it(repo, other, monkeypatch):
    other.agent(account="claude")
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CONFIG_DIR", "/work-login")
        meet(repo, account="claude")
        assert is_held(other)
    repo.cli("exec", "cycle")
    assert not is_held(other)


@pytest.mark.parametrize(
    "script",
    ['fail "Invalid API key · Please run /login"', 'fail "You\'ve hit your Opus limit · resets in 2 hours"'],
)
def test_what_holds_only_an_agent_is_not_shared(repo, other, script):
    meet(repo, script)
    assert repo.project.agents()[0].reason
    assert not is_held(other)


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ({"provider": "claude"}, {"provider": "claude", "model": "opus"}, True),
        ({"provider": "claude"}, {"provider": "claude", "env": {"CLAUDE_CONFIG_DIR": "~/.claude/"}}, True),
        ({"provider": "claude"}, {"provider": "claude", "env": {"CLAUDE_CONFIG_DIR": "~/.work"}}, False),
        ({"provider": "claude"}, {"provider": "claude", "env": {"HOME": "/elsewhere"}}, False),
        ({"provider": "claude"}, {"provider": "claude", "env": {"CODEX_HOME": "/elsewhere"}}, True),
        ({"provider": "claude"}, {"provider": "claude", "account": "work"}, False),
        ({"provider": "claude", "account": "work"}, {"provider": "codex", "account": "work"}, False),
        ({"provider": "codex"}, {"provider": "codex", "env": {"CODEX_HOME": "/elsewhere"}}, False),
        ({"provider": "gemini"}, {"provider": "gemini", "env": {"GEMINI_CLI_HOME": "~"}}, True),
        ({"provider": "copilot"}, {"provider": "copilot", "env": {"COPILOT_HOME": "/elsewhere"}}, False),
        ({"provider": "opencode"}, {"provider": "opencode", "env": {"XDG_DATA_HOME": "/elsewhere"}}, False),
        ({"provider": "custom"}, {"provider": "custom"}, False),
        ({"provider": "claude"}, {"provider": "custom", "account": "claude"}, True),
        ({"provider": "claude", "account": "work"}, {"provider": "custom", "account": "work"}, True),
        (
            {"provider": "custom", "account": "work", "env": {"CODEX_HOME": "/one"}},
            {"provider": "custom", "account": "work", "env": {"CODEX_HOME": "/two"}},
            False,
        ),
    ],
)
def test_which_accounts_are_the_same(tmp_path, isolated, monkeypatch, first, second, shared):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.delenv("GEMINI_CLI_HOME", raising=False)
    one, two = (account_of(Agent(**settings), tmp_path) for settings in (first, second))
    assert bool(one and two and one.is_same(two)) is shared


def test_holds_that_are_met_at_once_are_all_shared(another_repo):
    repos = [another_repo(f"r{number}") for number in range(4)]
    for each in repos:
        each.agent()
        each.add("one")
        each.project.claim("one")
    with ThreadPoolExecutor(len(repos)) as threads:
        list(threads.map(lambda each: each.project.block("one", kind="quota_exhausted", agent="a"), repos))
    assert len(repos[0].project.clear("a")) == 1
    assert [each.project.history(last=1)[0].type for each in repos] == ["cleared"] * len(repos)


@pytest.mark.parametrize("stated", ["absolute", "relative"])
def test_the_state_folder_is_private(repo, monkeypatch, stated):
    monkeypatch.setenv("XDG_STATE_HOME", str(repo.top / "state") if stated == "absolute" else "state")
    meet(repo)
    folder = repo.top / ("state" if stated == "absolute" else "home/.local/state") / "specdojo"
    assert (folder / "holds.json").exists()
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, *folder.rglob("*")))


@pytest.mark.parametrize("content", [None, b"", b"\xff\0\0", b'[{"root": 1}]'])
def test_the_next_tick_restores_a_deleted_or_damaged_state_folder(repo, other, content):
    meet(repo)
    if content is None:
        shutil.rmtree(user_state.folder())
    for file in filter(os.path.isfile, user_state.folder().rglob("*")):
        file.write_bytes(content)
    other.cli("status", "--all")
    repo.cli("exec", "resume", "--due")
    assert is_held(other)
    assert str(repo.path) in other.cli("status", "--all")


@pytest.mark.parametrize("name", ["", "holds.json", "holds.lock", "repositories"])
def test_a_state_folder_that_cannot_be_written_stops_nothing(repo, other, name):
    shutil.rmtree(user_state.folder())
    if name.startswith("holds"):
        (user_state.folder() / name).mkdir(parents=True)
    else:
        (user_state.folder() / name).parent.mkdir(exist_ok=True)
        (user_state.folder() / name).touch()
    meet(repo)
    assert is_held(repo)
    assert str(repo.path) in repo.cli("status", "--all")
    repo.cli("exec", "unblock", "one")
    for each in (repo, other):
        each.cli("exec", "cycle")
        assert set(each.states().values()) == {"done"}


def test_a_suspended_command_with_the_lock_stops_no_other(repo, other):
    with locks.holding(user_state.prepare() / "holds.lock"):
        meet(repo)
    assert is_held(other)
