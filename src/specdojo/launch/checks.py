"""What an agent with no sandbox may run: the `verify` commands, and nothing that would run any other.

A CLI's rules can't match every command, so a script on the agent's PATH runs them all, exactly as written.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import PurePosixPath

from msgspec import Struct

from specdojo.launch.base import Launch
from specdojo.launch.files import alias_without, write_program

SCRIPT = "specdojo-verify"

# No character that a shell would expand, or that any CLI's rules take for a wildcard.
_WORD = r"""(?:[\w@%+=:./-]|'[\w@%+=:./ -]*'|"[\w@%+=:./ -]*")++"""
_PLAIN = re.compile(rf"{_WORD}(?: +{_WORD})*")
_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_KEYWORDS = {"if", "for", "while", "until", "case", "select", "function"}

# With nothing more to go on, these run whatever comes next, on the command line or on stdin.
_RUNS_ANYTHING = re.compile(
    r"(?:ba|da|z|k|c|tc|fi|a|pw)?sh|(?:python|pypy|ruby|perl|php|lua)[\d.]*|node(?:js)?|deno|bunx?|tsx|npx|uvx"
    r"|env|eval|exec|run|dlx|xargs|sudo|doas|command|nice|nohup|time|source|\."
)
# These run what the command names, and anything at all if it names nothing.
_RUNNERS = re.compile(
    r"uv|poetry|pdm|hatch|pipenv|pixi|npm|pnpm|yarn|cargo|go|make|just|task|bundle|rake|mix|dotnet|swift|mvn|gradle"
)
_TEST_TOOLS = re.compile(
    r"pytest|ruff|mypy|pyright|flake8|jest|vitest|mocha|eslint|tsc|rspec|rubocop|phpunit|ctest|bats|shellcheck"
)


class Command(Struct, frozen=True):
    """`text` has no wildcard. `extensible` says whether arguments may follow it, as to run one test."""

    text: str
    extensible: bool = False


def allowed_commands(checks: Sequence[str]) -> list[Command]:
    """The script, each plain check, and each of its parts, since the CLIs judge those one by one."""
    commands = [command for check in checks for command in _commands_of(check.strip())]
    return list(dict.fromkeys([Command(SCRIPT), *commands])) if checks else []


def allowed_programs(checks: Sequence[str]) -> list[str]:
    """For a CLI whose rules name only a program: those that do nothing but check, whatever their arguments."""
    programs = (_words(command.text)[0] for command in allowed_commands(checks) if command.extensible)
    return list(dict.fromkeys([SCRIPT, *filter(_only_checks, programs)])) if checks else []


def _commands_of(check: str) -> Iterator[Command]:
    parts = [part.strip() for part in _SEPARATOR.split(check) if part.strip()]
    if not all(_PLAIN.fullmatch(part) and _is_definite(_words(part)) for part in parts):
        return
    for part in parts:
        yield Command(part, _takes_arguments(_words(part), alone=len(parts) == 1))
    if len(parts) > 1 and "\n" not in check:
        yield Command(check)


def _words(command: str) -> list[str]:
    return list(dropwhile(_ASSIGNMENT.match, shlex.split(command)))


def _operands(words: list[str]) -> list[str]:
    return [word for word in words if not word.startswith("-") and not _ASSIGNMENT.match(word)]


def _name(word: str) -> str:
    return PurePosixPath(word).name or word


def _is_definite(words: list[str]) -> bool:
    """Whether it says what to run, as `bash`, `uv run python -u` and `env CI=1` don't."""
    if not (operands := _operands(words)) or words[0] in _KEYWORDS:
        return False
    last = operands[-1]
    return "--test" in words or (last == "." != words[0]) or not _RUNS_ANYTHING.fullmatch(_name(last))


def _takes_arguments(words: list[str], *, alone: bool) -> bool:
    """Not the helpers in a longer check: more arguments would make `rm -rf build` another thing."""
    program = _name(words[0])
    if _RUNNERS.fullmatch(program) or _RUNS_ANYTHING.fullmatch(program):
        return len(_operands(words)) > 1
    return alone or _only_checks(words[0])


def _only_checks(program: str) -> bool:
    """A test tool, or a script of the project's, which the agent may edit anyway."""
    name = _name(program)
    own = re.fullmatch(r"[\w.][\w.-]*(/[\w.-]+)+", program) and ".." not in program
    general = _RUNNERS.fullmatch(name) or _RUNS_ANYTHING.fullmatch(name)
    return bool(_TEST_TOOLS.fullmatch(program) or (own and not general))


def install_script(launch: Launch) -> dict[str, str]:
    """Writes the script where the agent can't edit it, and returns the PATH that finds it."""
    if not launch.checks:
        return {}
    lines = [f"/bin/sh -c {shlex.quote(check)}" for check in launch.checks]
    text = "\n".join(["#!/bin/sh", "set -e", f"cd {shlex.quote(str(launch.worktree))}", *lines, ""])
    script = write_program(launch.folder / "bin" / SCRIPT, text)
    folder = alias_without(os.pathsep, str(script.parent))
    return {"PATH": os.pathsep.join([folder, launch.environment.get("PATH", os.defpath)])}


def advice(launch: Launch) -> str:
    if not launch.checks:
        return ""
    return f"To run the checks, run `{SCRIPT}`, with no arguments or pipes. Other commands may be refused."
