"""Starts Claude Code: any command in its sandbox, or else only the checks."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import override

from specdojo.errors import InputError
from specdojo.launch import checks
from specdojo.launch.base import (
    VERDICT_SCHEMA,
    Launch,
    Launcher,
    model_flag,
    sandboxed_variables,
    take_option,
    unless_given,
)
from specdojo.launch.claude_sandbox import obstacle
from specdojo.launch.settings import Table, merged, parse_json, read_file, strings_at, table_at
from specdojo.text.phrases import listing

_SOURCE = "Claude's --settings"
_REQUIRED = {"enabled": True, "allowUnsandboxedCommands": False, "failIfUnavailable": True}
_RULE_FROM_ITS_FOLDER = re.compile(r"^((?:Read|Edit|Write)\()/(?!/)")


class Claude(Launcher):
    executable = "claude"
    login_hint = "Run `claude` and enter /login, or set ANTHROPIC_API_KEY."
    how_to_end = "End by calling the StructuredOutput tool with this object"

    @override
    def arguments(self, launch: Launch) -> list[str]:
        given = launch.given
        return [
            *unless_given(given, ["-p"], "--print"),
            *unless_given(given, ["--output-format", "stream-json"]),
            *unless_given(given, ["--verbose"]),
            *unless_given(given, ["--permission-mode", "acceptEdits"], "--dangerously-skip-permissions"),
            *unless_given(given, ["--permission-prompts", "none"], "--permission-prompt-tool"),
            *unless_given(given, ["--json-schema", json.dumps(VERDICT_SCHEMA)]),
            *model_flag(launch),
            # Claude reads only the last --settings, so the user's are merged into ours.
            *["--settings", _settings_argument(launch)],
            *["--resume" if launch.resume else "--session-id", launch.conversation],
            *take_option(launch.agent.args, "--settings")[1],
        ]

    @override
    def variables(self, launch: Launch) -> Mapping[str, str]:
        # With its watchdog on, Claude sleeps through a limit and keeps the slot for hours.
        own = {"CLAUDE_CODE_RETRY_WATCHDOG": launch.agent.env.get("CLAUDE_CODE_RETRY_WATCHDOG", "0")}
        return (
            own | checks.install_script(launch) | (sandboxed_variables(launch) if _sandboxed(launch) else {})
        )

    @override
    def how_to_verify(self, launch: Launch) -> str:
        return "" if _sandboxed(launch) and not _excluded_commands(launch) else checks.advice(launch)

    @override
    def warnings(self, launch: Launch) -> Iterator[str]:
        theirs = table_at(_given_settings(launch), "sandbox", _SOURCE)
        if theirs.get("enabled") is False:
            yield "Its --settings turn the sandbox off, so it may run only `verify`, unconfined."
        elif way_out := obstacle(launch.environment):
            result = "its runs will fail" if _sandboxed(launch) else "it may run only `verify`, unconfined"
            yield f"Its sandbox can't start, so {result}. {way_out}"
        else:
            overridden = [key for key, value in _REQUIRED.items() if theirs.get(key, value) != value]
            if table_at(theirs, "filesystem", _SOURCE).get("disabled"):
                overridden.append("filesystem.disabled")
            for key in overridden:
                yield f"`sandbox.{key}` in its --settings is overridden: it would let commands out."
            if excluded := _excluded_commands(launch):
                yield f"Its settings exclude {listing(excluded)} from the sandbox: unconfined, if a rule allows it."
        _settings(launch)  # raises if they can't be merged


def _sandboxed(launch: Launch) -> bool:
    theirs = table_at(_given_settings(launch), "sandbox", _SOURCE)
    if theirs.get("enabled") is False:
        return False
    # A user who would rather have no run than one without the sandbox gets no fallback.
    return theirs.get("failIfUnavailable") is True or (launch.sandbox and not obstacle(launch.environment))


def _settings_argument(launch: Launch) -> str:
    text = json.dumps(_settings(launch))
    if not _settings_file(launch):
        return text
    # What was in a file may hold a secret, which a command line would show to every user.
    (file := launch.folder / "settings.json").touch(0o600)
    file.write_text(text)
    return str(file)


def _settings(launch: Launch) -> Table:
    theirs = _given_settings(launch)
    commands = checks.allowed_commands(launch.checks)
    rules = [f"Bash({command.text}{' *' if command.extensible else ''})" for command in commands]
    sandbox: Table = {"enabled": False}
    if _sandboxed(launch):
        closed = [*strings_at(theirs, "sandbox.filesystem.denyWrite", _SOURCE), *map(str, launch.git_folders)]
        sandbox = _REQUIRED | {"filesystem": {"disabled": False, "denyWrite": closed}}
        # Excluded commands run outside the sandbox, so then only what Claude sees to be inside it is allowed.
        if _excluded_commands(launch):
            theirs = merged({"sandbox": {"autoAllowBashIfSandboxed": True}}, theirs)
        else:
            rules = ["Bash"]
    allowed = [*strings_at(theirs, "permissions.allow", _SOURCE), *rules]
    return merged(theirs, {"sandbox": sandbox, "permissions": {"allow": allowed}})


def _excluded_commands(launch: Launch) -> list[str]:
    """From all the user's settings, since Claude joins the lists."""
    home = launch.worktree / (launch.environment.get("CLAUDE_CONFIG_DIR") or launch.home / ".claude")
    project = launch.worktree / ".claude"
    files = home / "settings.json", project / "settings.json", project / "settings.local.json"
    sources = {_SOURCE: _given_settings(launch)} | {str(file): read_file(file) for file in files}
    return [
        command
        for source, settings in sources.items()
        for command in strings_at(settings, "sandbox.excludedCommands", source)
    ]


def _given_value(launch: Launch) -> str | None:
    values, _ = take_option(launch.given, "--settings")
    if "" in values:
        raise InputError(f"{_SOURCE} has no value. Give it a file or a JSON object.")
    return values[-1] if values else None


def _settings_file(launch: Launch) -> Path | None:
    """A relative path is taken from the person's checkout, where the agent can't change it."""
    if (value := _given_value(launch)) is None or value.lstrip().startswith(("{", "[")):
        return None
    return launch.home / value[2:] if value.startswith("~/") else launch.checkout / value


def _given_settings(launch: Launch) -> Table:
    if not (file := _settings_file(launch)):
        return parse_json(_given_value(launch) or "", _SOURCE)
    # As when Claude finds a relative path itself, such a file's own paths are about the worktree.
    relative = not (_given_value(launch) or "").startswith(("/", "~/"))
    folder = launch.worktree / os.path.relpath(file.parent, launch.checkout) if relative else file.parent
    return _anchored(read_file(file, required=True), Path(os.path.normpath(folder)), file)


def _anchored(settings: Table, folder: Path, source: Path) -> Table:
    """Paths that start from a settings file's own folder, spelled so that they mean the same in a copy."""
    escaped = re.sub(r"[][*?\\]", r"\\\g<0>", str(folder))
    for key in ("allow", "ask", "deny"):
        rules = strings_at(settings, f"permissions.{key}", source)
        rules[:] = [_RULE_FROM_ITS_FOLDER.sub(lambda found: f"{found[1]}/{escaped}/", rule) for rule in rules]
    for key in ("allowRead", "allowWrite", "denyRead", "denyWrite"):
        paths = strings_at(settings, f"sandbox.filesystem.{key}", source)
        paths[:] = [path if path.startswith("~") else str(folder / path) for path in paths]
    return settings


LAUNCHER = Claude()
