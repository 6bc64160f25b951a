"""Starts opencode: it may edit files, and run only the checks. Left to itself, it would run anything."""

import json
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import override

from specdojo.errors import InputError
from specdojo.launch import checks
from specdojo.launch.base import Launch, Launcher, model_flag, unless_given
from specdojo.launch.files import write_program
from specdojo.launch.settings import Table, merged, parse_json, read_file, table_at

_VARIABLE = "OPENCODE_PERMISSION"
_SOURCE = "opencode's configuration"
_FILES = "opencode.json", "opencode.jsonc"

# opencode's rules never see the redirection in `> file` or `a && b > file`.
_SHELL = """\
#!/bin/sh
rest="$* "
while case $rest in *" 2>&1 "*) ;; *) false ;; esac; do rest="${{rest%%" 2>&1 "*}} ${{rest#*" 2>&1 "}}"; done
case $rest in *">"*) echo "Refused: the only redirection allowed is 2>&1." >&2; exit 126 ;; esac
export SHELL={shell}
exec "$SHELL" "$@"
"""


class Opencode(Launcher):
    executable = "opencode"
    login_hint = "Run `opencode auth login`."

    @override
    def arguments(self, launch: Launch) -> list[str]:
        return [
            "run",
            *unless_given(launch.given, ["--pure"], "--no-pure"),
            *unless_given(launch.given, ["--format", "json"]),
            *model_flag(launch, "-m"),
            *([f"--session={launch.conversation}"] if launch.resume else []),
            *launch.agent.args,
        ]

    @override
    def variables(self, launch: Launch) -> Mapping[str, str]:
        own = checks.install_script(launch) | {_VARIABLE: json.dumps(_permissions(launch))}
        return own if _allows_all(launch) else own | {"SHELL": str(_shell_without_redirection(launch))}

    @override
    def how_to_verify(self, launch: Launch) -> str:
        return "" if _allows_all(launch) else checks.advice(launch)

    @override
    def warnings(self, launch: Launch) -> Iterator[str]:
        settings = _configuration(launch)
        if _allows_all(launch):
            yield f"{_VARIABLE} in its `env` lets it run anything, unconfined."
        elif _any_command(settings["permission"]) == "allow":
            yield f"Its settings allow any command, which is overridden. If you mean it, set {_VARIABLE} in `env`."
        for name, agent in table_at(settings, "agent", _SOURCE).items():
            if isinstance(agent, dict) and _any_command(_rules(agent.get("permission", {}))) == "allow":
                yield f"`agent.{name}.permission` in {_SOURCE} lets it run anything, unconfined."


def _permissions(launch: Launch) -> Table:
    """The last rule that matches wins, and opencode merges these into the user's without moving a key.

    So ours go under names of their own, which come last, and repeat the user's particular rules.
    """
    theirs = _configuration(launch)["permission"]
    # Its settings in the worktree would apply to its next run.
    ours = {"edit*": dict.fromkeys([".git/*", ".opencode/*", *_FILES], "deny")}
    if "external_directory" not in theirs:
        # Asking ends the run. A refusal lets it go on.
        ours["external_directory"] = {"*": "deny"}
    if not _allows_all(launch):
        particular = {
            pattern: "allow" if action == "allow" else "deny"
            for pattern, action in _rules(theirs.get("bash", {})).items()
            if not _matches_all(pattern)
        }
        shell = {"*": "deny"} if theirs.get("bash") == "deny" else _only(launch)
        ours["bash*"] = {
            rule: action for rule, action in shell.items() if rule not in particular
        } | particular
    return _given(launch.environment) | ours


def _only(launch: Launch) -> dict[str, str]:
    commands = checks.allowed_commands(launch.checks)
    patterns = [f"{command.text} *" if command.extensible else command.text for command in commands]
    if not patterns:
        return {"*": "deny"}
    # A redirection counts as an argument, and could write anywhere.
    with_stderr = [f"{text} 2>&1" for text in (*patterns, *(command.text for command in commands))]
    rules = {"*": "deny", **dict.fromkeys(patterns, "allow"), "*>*": "deny"}
    return rules | dict.fromkeys(with_stderr, "allow") | {"*>*>*": "deny"}


def _shell_without_redirection(launch: Launch) -> Path:
    shell = shutil.which("bash", path=launch.environment.get("PATH")) or "/bin/sh"
    return write_program(launch.folder / "shell" / Path(shell).name, _SHELL.format(shell=shlex.quote(shell)))


def _allows_all(launch: Launch) -> bool:
    """Only if this very agent is set up so. Other settings are for sessions that somebody watches."""
    return _any_command(_given(launch.agent.env)) == "allow"


def _any_command(permissions: Table) -> object:
    """What the user's rules say of a command that none of them names."""
    rules = _rules(permissions.get("bash", permissions.get("*", {})))
    return next((action for pattern, action in reversed(rules.items()) if _matches_all(pattern)), None)


def _matches_all(pattern: str) -> bool:
    return not pattern.strip("*? ")


def _rules(setting: object) -> Table:
    if isinstance(setting, str):
        return {"*": setting}
    if not isinstance(setting, dict):
        raise InputError(
            f'In {_SOURCE}, a permission must be "allow", "ask", "deny" or an object. Correct it.'
        )
    return setting


def _given(variables: Mapping[str, str]) -> Table:
    return parse_json(variables.get(_VARIABLE, ""), _VARIABLE)


def _configuration(launch: Launch) -> Table:
    """In the order in which opencode reads them."""
    variables = launch.environment
    home = Path(variables.get("XDG_CONFIG_HOME") or launch.home / ".config") / "opencode"
    files = [home / name for name in ("config.json", *_FILES)]
    files += [launch.worktree / name for name in [variables.get("OPENCODE_CONFIG")] if name]
    folders = [launch.worktree, launch.worktree / ".opencode", launch.home / ".opencode"]
    folders += [launch.worktree / name for name in [variables.get("OPENCODE_CONFIG_DIR")] if name]
    layers = [
        *map(read_file, [*files, *(folder / name for folder in folders for name in _FILES)]),
        parse_json(variables.get("OPENCODE_CONFIG_CONTENT", ""), "OPENCODE_CONFIG_CONTENT"),
        {"permission": _given(variables)},
    ]
    return merged(*(layer | {"permission": _rules(layer.get("permission", {}))} for layer in layers))


LAUNCHER = Opencode()
