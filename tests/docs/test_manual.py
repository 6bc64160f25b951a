"""What the manual shows is run, and what it points to exists."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from specdojo.cli import main
from specdojo.config.reading import read_config
from specdojo.sources.task_file import read_tasks
from tests.cli.test_commands import all_commands
from tests.importer.source import Source
from tests.repo import claude_says
from tests.unattended.machine import Programs

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name
    )


@pytest.fixture
def shell(repo, monkeypatch):
    """Runs a script in a repository with no configuration, where agents and schedulers are stand-ins."""
    programs = Programs(repo.top / "bin")
    programs.add("specdojo", f'exec "{sys.executable}" -m specdojo "$@"')
    for name in ("claude", "codex", "gemini", "copilot", "opencode"):
        programs.add(name, f'[ -z "$SPECDOJO_TASK" ] || echo done >> "$SPECDOJO_TASK.txt"; {claude_says()}')
    monkeypatch.setenv("PATH", str(programs.folder), prepend=os.pathsep)
    (repo.path / ".specdojo" / "config.toml").unlink()

    def run(script):
        done = subprocess.run(["sh", "-ec", script], cwd=repo.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pages_with("sh")
def test_the_commands_of_a_page_succeed_in_order(repo, shell, page):
    commands = [
        line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("specdojo ")
    ]
    if page.name == "importing.md":
        Source(repo)
    elif not commands[0].startswith("specdojo init"):
        shell("specdojo init")
    assert shell("\n".join(commands))


@pages_with("console")
def test_a_transcript_shows_the_lines_that_the_command_prints(shell, page):
    for block in blocks(page, "console"):
        command, *shown = block.removeprefix("$ ").splitlines()
        printed = shell(command).splitlines()
        timeless = [[line for line in lines if not line.startswith("resets")] for lines in (shown, printed)]
        assert timeless[0] == timeless[1]


@pages_with("python")
def test_the_programs_of_a_page_run(repo, shell, page):
    shell("specdojo init")
    for block in blocks(page, "python"):
        assert shell(f"{shlex.join([sys.executable, '-c', block])}; echo ran").endswith("ran\n")


@pages_with("toml")
def test_the_files_of_a_page_are_valid(tmp_path, page):
    for block in blocks(page, "toml"):
        (file := tmp_path / "shown.toml").write_text(block)
        assert read_tasks(file) if "[[task]]" in block else read_config(file)


def test_every_command_named_in_running_text_or_in_help_has_those_options():
    commands = dict(all_commands())
    texts = [re.findall(r"`(specdojo [^`]+)`", page.read_text()) for page in PAGES]
    texts += [re.findall(r"(?m)^ +(specdojo .+)", command.help) for command in commands.values()]
    for words in (line.split() for lines in texts for line in lines):
        path = max((path for path in commands if list(path) == words[: len(path)]), key=len)
        rest = words[len(path) :]
        assert not (isinstance(commands[path], click.Group) and rest and rest[0].isalpha()), words
        options = {name for option in commands[path].get_params(click.Context(main)) for name in option.opts}
        assert {word for word in rest if re.fullmatch(r"--[a-z-]+", word)} <= options, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for file, test in re.findall(r"`(\w+/test_\w+\.py)(?:::(\w+))?`", text):
        assert f"def {test}" in (ROOT / "tests" / file).read_text(), test


def test_ci_runs_the_readmes_test_command():
    assert blocks(ROOT / "README.md", "sh")[1] in (ROOT / ".ci" / "run").read_text()
