"""Starts Codex: any command, in its sandbox."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import override

from specdojo.errors import InputError
from specdojo.launch.base import (
    VERDICT_SCHEMA,
    Launch,
    Launcher,
    model_flag,
    sandboxed_variables,
    take_option,
    unless_given,
)
from specdojo.launch.settings import Table, merged, read_file, strings_at, table_at

_SOURCE = "Codex's configuration"
_NO_SANDBOX = "--dangerously-bypass-approvals-and-sandbox", "--yolo"
_FULL_ACCESS = "danger-full-access"
_PROFILE = "specdojo"
_RETRY_FOR_EVER = "unbounded_connection_retries"


class Codex(Launcher):
    executable = "codex"
    login_hint = "Run `codex login`."
    how_to_end = "End with a final message that is only this JSON object, with null for no subject"

    @override
    def arguments(self, launch: Launch) -> list[str]:
        given, overrides = launch.given, _overrides(launch)
        (schema := launch.folder / "verdict-schema.json").write_text(json.dumps(VERDICT_SCHEMA))
        # A login shell's profile may reset PATH, and lose the project's tools.
        defaults: Table = {"allow_login_shell": False}
        if "--approve-for-me" not in given:
            defaults["approval_policy"] = "never"
        if not any(_RETRY_FOR_EVER in argument for argument in given):
            defaults[f"features.{_RETRY_FOR_EVER}"] = False  # `--disable` fails where the feature is unknown
        settings = {key: value for key, value in defaults.items() if key not in overrides} | _sandbox(launch)
        # Flags must precede `resume`, and ours come last so that a list such as `-i a.png` ends before it.
        return [
            "exec",
            *launch.agent.args,
            *([] if "model" in overrides else model_flag(launch, "-m")),
            *(word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")),
            *unless_given(given, ["--output-schema", str(schema)]),
            *unless_given(given, ["--json"], "--experimental-json"),
            *(["resume", launch.conversation] if launch.resume else []),
            "-",
        ]

    @override
    def variables(self, launch: Launch) -> Mapping[str, str]:
        return {} if _chosen_mode(launch) == _FULL_ACCESS else sandboxed_variables(launch)

    @override
    def warnings(self, launch: Launch) -> Iterator[str]:
        if (mode := _chosen_mode(launch)) == _FULL_ACCESS:
            yield "Its `args` turn the sandbox off, so it can run anything."
        elif mode is None and _is_unconfined(_configuration(launch)):
            yield f"Its configuration's {_FULL_ACCESS} is overridden. If you mean it, put it in `args`."
        if mode != _FULL_ACCESS and "--ignore-rules" not in launch.given:
            way_out = "Add --ignore-rules to its `args` if you don't mean that."
            for file in filter(_allows_a_command, sorted(_home(launch).glob("rules/*.rules"))):
                yield f"The commands that {file} allows run outside its sandbox. {way_out}"


def _allows_a_command(rules: Path) -> bool:
    try:
        text = rules.read_text(errors="replace")
    except OSError as error:
        raise InputError(f"Codex's rules in {rules} can't be read: {error.strerror}. Correct that.") from None
    # A rule with no decision allows.
    found = re.split(r"(?m)^\s*prefix_rule\(", text)[1:]
    return any(not re.search(r"decision\s*=\s*.(forbidden|prompt)", rule) for rule in found)


def _home(launch: Launch) -> Path:
    return launch.worktree / (launch.environment.get("CODEX_HOME") or launch.home / ".codex")


def _chosen_mode(launch: Launch) -> str | None:
    """The sandbox that the agent's own arguments ask for, which replaces ours."""
    overrides = _overrides(launch)
    if (
        not set(_NO_SANDBOX).isdisjoint(launch.given)
        or overrides.get("default_permissions") == f":{_FULL_ACCESS}"
    ):
        return _FULL_ACCESS
    if not {"--approve-for-me", "--full-auto"}.isdisjoint(launch.given):
        return "workspace-write"
    modes, _ = take_option(launch.given, "-s", "--sandbox")
    return modes[-1] if modes else overrides.get("sandbox_mode")


def _sandbox(launch: Launch) -> Table:
    """A profile on top of the user's. `-s workspace-write` would replace theirs, and can't close a folder."""
    if _chosen_mode(launch):
        return {}
    theirs = _configuration(launch)
    # The checkout and its git folder are otherwise open if they are under /tmp or another writable folder.
    closed = {launch.checkout, *launch.git_folders} - {launch.worktree}
    profile: Table = {"extends": ":workspace", "filesystem": {}}
    if (name := theirs.get("default_permissions")) and not _is_unconfined(theirs):
        profile["extends"] = name
    else:  # Codex reads this table only when there is no profile.
        roots = strings_at(theirs, "sandbox_workspace_write.writable_roots", _SOURCE)
        options = table_at(theirs, "sandbox_workspace_write", _SOURCE)
        temporary = {":slash_tmp": "exclude_slash_tmp", ":tmpdir": "exclude_tmpdir_env_var"}
        profile["filesystem"] = dict.fromkeys(roots, "write") | {
            place: "read" for place, key in temporary.items() if options.get(key)
        }
        if options.get("network_access"):
            profile["network"] = {"enabled": True}
    # Codex refuses a path that looks like a glob. By itself it closes the worktree's `.git`, and all but /tmp.
    literal = (path for path in sorted(map(str, closed)) if not re.search(r"[][*?]", path))
    profile["filesystem"] |= dict.fromkeys(literal, "read")
    return {f"permissions.{_PROFILE}": profile, "default_permissions": _PROFILE}


def _is_unconfined(settings: Table) -> bool:
    if (name := settings.get("default_permissions")) is None:
        return settings.get("sandbox_mode") == _FULL_ACCESS
    if not isinstance(name, str):
        raise InputError(f"In {_SOURCE}, `default_permissions` must be a profile's name. Correct it.")
    return name == f":{_FULL_ACCESS}"


def _configuration(launch: Launch) -> Table:
    home = _home(launch)
    profiles, _ = take_option(launch.given, "-p", "--profile")
    files = [Path("/etc/codex/config.toml")]
    if "--ignore-user-config" not in launch.given:
        files += [home / "config.toml", *(home / f"{name}.config.toml" for name in profiles[-1:])]
    return merged(*map(read_file, files), _overrides(launch))


def _overrides(launch: Launch) -> Table:
    """What the agent's own `-c` arguments set."""
    layers = []
    for setting in take_option(launch.given, "-c", "--config")[0]:
        path, _, text = setting.partition("=")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()  # as Codex takes it
        for key in reversed(path.strip().split(".")):
            value = {key: value}
        layers.append(value)
    return merged(*layers)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(entry)}" for key, entry in value.items()) + "}"
    # TOML has JSON's escapes, but not its surrogate pairs, and wants DEL escaped too.
    return re.sub("\x7f", r"\\u007f", json.dumps(value, ensure_ascii=False))


LAUNCHER = Codex()
