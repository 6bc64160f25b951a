"""Starts Gemini CLI: it may edit files, and run only the checks."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import override

from specdojo.launch import checks
from specdojo.launch.base import Launch, Launcher, model_flag, take_option, unless_given
from specdojo.launch.files import alias_without
from specdojo.launch.settings import read_file, strings_at

# A rule is matched against the command as a JSON string with a NUL after it, and may have no repeated group.
# `commandPrefix` would let `> file` write anywhere.
_ARGUMENTS = r"(?:| [^<>\x00]*)"
_END = r'(?:| 2>&1)"\x00'


class Gemini(Launcher):
    executable = "gemini"
    login_hint = "Run `gemini` and choose how to sign in, or set GEMINI_API_KEY."

    @override
    def arguments(self, launch: Launch) -> list[str]:
        given, conversation = launch.given, launch.conversation
        policies = [*_displaced_policies(launch), _write_policy(launch)] if launch.checks else []
        return [
            *unless_given(given, ["--skip-trust"]),
            *unless_given(given, ["--approval-mode", "auto_edit"], "--yolo", "-y"),
            *(word for policy in policies for word in ("--policy", alias_without(",", policy))),
            *unless_given(given, ["-o", "stream-json"], "--output-format"),
            *model_flag(launch, "-m"),
            *([f"--resume={conversation}"] if launch.resume else ["--session-id", conversation]),
            *launch.agent.args,
        ]

    @override
    def variables(self, launch: Launch) -> Mapping[str, str]:
        return checks.install_script(launch)

    @override
    def how_to_verify(self, launch: Launch) -> str:
        return "" if _allows_all(launch) else checks.advice(launch)

    @override
    def warnings(self, launch: Launch) -> Iterator[str]:
        if _allows_all(launch) and {"-s", "--sandbox"}.isdisjoint(launch.given):
            yield "Its `args` let it run anything, unconfined."


def _allows_all(launch: Launch) -> bool:
    modes, rest = take_option(launch.given, "--approval-mode")
    return "yolo" in modes or not {"-y", "--yolo"}.isdisjoint(rest)


def _displaced_policies(launch: Launch) -> list[str]:
    """The user's policies that Gemini reads only if there is no --policy."""
    if take_option(launch.given, "--policy")[0]:
        return []
    home = Path(launch.environment.get("GEMINI_CLI_HOME") or launch.home) / ".gemini"
    folders = home, launch.worktree / ".gemini"
    named = [
        path
        for file in (folder / "settings.json" for folder in folders)
        for path in strings_at(read_file(file), "policyPaths", file)
    ]
    return named or [str(folder) for folder in [home / "policies"] if folder.exists()]


def _write_policy(launch: Launch) -> str:
    rules = []
    for command in checks.allowed_commands(launch.checks):
        literal = re.sub(r"[\\.+|]", r"\\\g<0>", json.dumps(command.text, ensure_ascii=False)[1:-1])
        pattern = literal + (_ARGUMENTS if command.extensible else "") + _END
        rules.append(
            '[[rule]]\ntoolName = "run_shell_command"\n'
            f"commandRegex = {json.dumps(pattern, ensure_ascii=False)}\n"
            'decision = "allow"\nallowRedirection = true\n'
            "priority = 0  # so that any rule of the user's comes first\n"
        )
    (folder := launch.folder / "policies").mkdir(exist_ok=True)
    (folder / "verify.toml").write_text("\n".join(rules), encoding="utf-8")
    return str(folder)


LAUNCHER = Gemini()
