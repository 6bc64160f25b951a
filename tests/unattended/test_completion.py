import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from specdojo.cli import main


def complete(line):
    *words, typed = line.split(" ")
    return [item.value for item in ShellComplete(main, {}, "specdojo", "").get_completions(words, typed)]


@pytest.fixture
def inside(repo, monkeypatch):
    repo.add("fix-login", "fix-日本語", "docs")
    monkeypatch.chdir(repo.path)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("doc", ["doctor"]),
        ("routine un", ["uninstall"]),
        ("routine install --scheduler l", ["launchd"]),
        ("gc --o", ["--older-than"]),
    ],
)
def test_commands_options_and_choices_are_completed(line, expected):
    assert complete(line) == expected


@pytest.mark.parametrize(
    "command",
    ["task show", "exec unblock", "exec history", "exec logs", "exec run --task", "exec resume --task"],
)
def test_task_ids_are_completed(inside, command):
    assert complete(f"{command} fix") == ["fix-login", "fix-日本語"]


def test_routine_names_are_completed(repo, inside):
    repo.configure(routines={"nightly": {"action": "exec-auto", "interval": "1d"}})
    assert complete("routine run --id n") == ["nightly"]


def test_outside_a_repository_there_is_nothing_to_complete_and_no_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert complete("exec unblock ") == complete("routine run --id ") == []


def test_the_shell_gets_its_answer_from_the_real_command(repo, inside, monkeypatch):
    monkeypatch.setenv("_SPECDOJO_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "specdojo exec cancel d")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert repo.cli() == "plain,docs\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_have_a_script_too(shell):
    result = CliRunner().invoke(main, prog_name="specdojo", env={"_SPECDOJO_COMPLETE": f"{shell}_source"})
    assert f"_SPECDOJO_COMPLETE={shell}_complete" in result.output
