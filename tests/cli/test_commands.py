import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from specdojo.cli import main

EVIL = "\x1b[2J\x1b]0;title\x07\x9b31m\rhidden\u202e"


def all_commands(command=main, path=("specdojo",)):
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from all_commands(command.get_command(context, name), (*path, name))


def test_every_help_has_an_example_of_its_own_command():
    for path, command in all_commands():
        assert " ".join(path) in command.help.partition("Example")[2], path


def test_the_version_is_the_packages(repo):
    assert version("specdojo") in repo.cli("--version")


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["exec", "run"], 2, "--auto or --task"),
        (["exec", "resume"], 2, "--due"),
        (["exec", "stats"], 2, "Did you mean 'status'"),
        (["exec", "unblock", "one", "--at", "01/02/2031"], 2, "not one clear time"),
        (["exec", "complete", "one"], 1, "Task one is todo, so it can't be completed"),
        (["exec", "history", "onw"], 1, "Did you mean one?"),
        (["exec", "run", "--task", "two"], 1, "Task two waits for one"),
        (["exec", "run", "--auto"], 1, "No agent is enabled"),
        (["task", "load", "nowhere.toml"], 1, "nowhere.toml"),
    ],
)
def test_an_error_goes_to_stderr_with_its_cause_and_exit_status(repo, args, code, words):
    repo.add("one")
    repo.add("two", after=["one"])
    if "--task" in args:
        repo.agent()
    process = repo.start(*args)
    out, err = process.communicate()
    assert (process.returncode, out) == (code, "")
    assert words in err


def test_outside_a_repository_the_error_says_so(repo):
    assert "not in a git repository" in repo.cli("exec", "status", cwd="/", code=1)


def test_the_verbs_move_a_task_by_hand(repo):
    repo.cli("task", "add", "one", "--prompt", "Do it", "--estimate", "90m")
    repo.cli("exec", "claim", "one", "--by", "worker")
    deferred = repo.cli(
        "exec", "block", "one", "--kind", "session_limit", "--resume-at", "2031-03-01 9am JST"
    )
    assert "nothing will resume them" in deferred
    task = repo.json("task", "show", "one")
    assert (task["actor"], task["resume_at"], task["resume_source"]) == (
        "worker",
        "2031-03-01T00:00:00Z",
        "manual",
    )
    assert (task["prompt"], task["estimate"]) == ("Do it", 1.5)
    for verb in ("unblock", "release", "cancel", "reopen", "claim", "complete", "note"):
        repo.cli("exec", verb, "one", "--msg", f"why {verb}")
        assert (repo.project.history("one")[-1].by, repo.project.history("one")[-1].msg) == (
            "tester",
            f"why {verb}",
        )
    assert repo.states() == {"one": "done"}


@pytest.mark.parametrize("check", ["false", "test ! -e one.txt"], ids=["stalled", "blocked"])
def test_agent_text_cannot_send_escape_sequences(repo, check):
    (repo.top / "evil").write_text(EVIL)
    repo.configure(verify=f'cat "$HOME/../evil"; {check}', repair_rounds=0)
    repo.agent()
    repo.project.add("one", EVIL)
    repo.project.note("one", EVIL, by=EVIL)
    commands = [
        ["exec", "status"],
        ["exec", "history"],
        ["exec", "history", "--json"],
        ["task", "show", "one"],
    ]
    printed = [repo.cli("exec", "run", "--auto", code=1), *(repo.cli(*command) for command in commands)]
    for text in printed:
        assert "hidden" in text
        assert not set(text) & set("\x1b\x07\x9b")


@pytest.mark.parametrize("provider", ["custom", "codex"])
def test_classify_explains_piped_output(repo, provider):
    (output := repo.top / "output").write_text(
        "working\nERROR: You've hit your usage limit. Try again at 3:00 PM.\n"
    )
    with output.open() as stdin:
        options = "--provider", provider, "--at", "2030-01-01 03:00Z", "--tz", "Asia/Tokyo"
        told = repo.cli("exec", "classify", *options, stdin=stdin)
    for part in ("session_limit", "2030-01-01T06:00:00Z", "hit your usage limit", "rule"):
        assert part in told


@pytest.mark.parametrize("command", [["exec", "resume", "--due"], ["routine", "run", "--due"]])
def test_an_idle_tick_loads_nothing_heavy(repo, command):
    repo.configure(routines={"r": {"action": "exec-resume", "interval": "1m"}})
    repo.agent()
    repo.add("one")
    imports = repo.cli(*command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "sqlite3" in loaded
    assert not loaded & {"portalocker", "transitions", "rich", "tzlocal", "subprocess", "specdojo.providers"}


@pytest.mark.skipif(sys.platform == "darwin", reason="file names are always UTF-8 there")
def test_an_id_that_the_locale_cannot_write_is_named_and_stays_queued(repo):
    repo.agent()
    repo.add("tâche")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    told = repo.cli("exec", "cycle", code=1, env=ascii_only)
    assert "t\\xe2che" in told
    assert "PYTHONUTF8=1" in told
    assert repo.states() == {"tâche": "todo"}


def test_the_demo_shows_a_fallback_a_deferral_and_one_resume(tmp_path, isolated):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "specdojo", "demo"], capture_output=True, text=True, env=environment
    )
    assert (done.returncode, done.stderr) == (0, "")
    before, _, race = done.stdout.partition("ticks race")
    for part in ("switched", "deferred", "Nothing to resume now"):
        assert part in before
    assert race.count("resumed     [farewell]") == 1
    (repository,) = map(Path, tmp_path.glob("specdojo-demo-*/repo"))
    assert (repository / "farewell.txt").read_text() == "blue wrote the first half\namber wrote the rest\n"
