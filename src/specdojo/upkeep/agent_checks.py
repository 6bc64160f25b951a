"""Asks each agent's CLI for its version and login, in ways that send no model request."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from specdojo import launch
from specdojo.core.config import Agent, Config
from specdojo.errors import InputError
from specdojo.execution.program import find_program, own_environment
from specdojo.git.command import unattended
from specdojo.launch.base import Launch, take_option
from specdojo.launch.settings import parse_json, read_file, table_at
from specdojo.system.layout import Layout
from specdojo.system.secrets import redact

type Remark = tuple[Literal["ok", "warning", "problem"], str]

SECONDS = 30  # Copilot unpacks itself when it is first started
TESTED = {
    "claude": "2.1.358",
    "codex": "0.177.4",
    "gemini": "0.72.0",
    "opencode": "1.19.5",
    "copilot": "1.0.102",
}

_VERSION = re.compile(r"\d{1,9}\.\d{1,9}\.\d{1,9}")
_MOST_BYTES = 64 * 1024


def check_agents(config: Config, layout: Layout) -> list[Remark]:
    """For the enabled agents that are installed. A custom one is never started: it may take anything for a task."""
    agents = [
        (name, agent, program)
        for name, agent in config.agents.items()
        if agent.enabled and agent.provider in TESTED and (program := find_program(agent, layout.root))
    ]

    def check(name: str, agent: Agent, program: str) -> list[Remark]:
        with tempfile.TemporaryDirectory(prefix="specdojo-", ignore_cleanup_errors=True) as scratch:
            run = Launch(
                agent=agent,
                conversation="",
                resume=False,
                worktree=layout.root,
                folder=Path(scratch),
                git_folders=(layout.common,),
                checks=(config.verify,) if config.verify else (),
                environment=unattended() | own_environment(agent),
            )
            remarks = [*_Cli(run, program).remarks(), *_settings(run)]
        return [(level, redact(f"{name}: {text}", config)) for level, text in dict.fromkeys(remarks)]

    with ThreadPoolExecutor(8) as pool:
        return [remark for remarks in pool.map(lambda entry: check(*entry), agents) for remark in remarks]


def _settings(run: Launch) -> Iterator[Remark]:
    launcher = launch.get(run.agent.provider)
    try:
        for warning in launcher.warnings(run):
            yield "warning", warning
        launcher.arguments(run)
        launcher.variables(run)
    except InputError as error:
        yield "problem", str(error)


class _Answer(Struct, frozen=True):
    code: int
    out: str
    err: str


class _Cli:
    def __init__(self, run: Launch, program: str) -> None:
        self._run = run
        self._command = [program, *run.agent.command[1:]]
        self._variables = run.environment
        self._hint = launch.get(run.agent.provider).login_hint
        self._identity = ""

    def remarks(self) -> Iterator[Remark]:
        logins: dict[str, Callable[[], Iterator[Remark]]] = {
            "claude": self._claude,
            "codex": self._codex,
            "gemini": self._gemini,
            "opencode": self._opencode,
            "copilot": self._copilot,
        }
        try:
            yield (version := self._version())
            if version[0] != "problem":
                yield from logins[self._run.agent.provider]()
        except subprocess.TimeoutExpired as error:
            yield "warning", f"`{error.cmd}` did not answer in {SECONDS} s. Try it yourself."
        except OSError as error:
            yield "problem", f"It can't be started: {error}. Install it again."
        except InputError as error:
            yield "problem", str(error)

    def _ask(self, *words: str, variables: Mapping[str, str] | None = None) -> _Answer:
        # Files, since a helper that the CLI leaves running would keep a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                [*self._command, *words],
                cwd=self._run.folder,
                env=variables or self._variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            try:
                code = process.wait(SECONDS)
            except subprocess.TimeoutExpired:
                raise subprocess.TimeoutExpired(" ".join(words), SECONDS) from None
            finally:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            said = (os.pread(file.fileno(), _MOST_BYTES, 0).decode(errors="replace") for file in (out, err))
            return _Answer(code, *said)

    def _version(self) -> Remark:
        answer, tested = self._ask("--version"), TESTED[self._run.agent.provider]
        if answer.code:
            last = (answer.err.strip() or answer.out.strip()).rpartition("\n")[2][:200]
            return "problem", f"`--version` exited {answer.code}. Install it again.\n{last}".strip()
        self._identity = answer.out
        if not (found := _VERSION.search(answer.out)):
            return "warning", "`--version` printed no version. See that `command` passes its arguments on."
        if [*map(int, found[0].split("."))] < [*map(int, tested.split("."))]:
            return "warning", f"Version {found[0]} is older than {tested}, and may lack a flag. Update it."
        return "ok", f"version {found[0]}"

    def _set(self, *names: str) -> list[str]:
        return [name for name in names if self._variables.get(name)]

    def _billed(self, *names: str) -> Iterator[Remark]:
        """A key in the agent's own `env` is meant."""
        for name in self._set(*names):
            if name not in self._run.agent.env:
                way_out = 'Unset it, or set it to "" in the agent\'s `env`.'
                yield "warning", f"{name} is set, so runs are billed to it, not your subscription. {way_out}"

    def _claude(self) -> Iterator[Remark]:
        if not (_VERSION.search(self._identity) and {"-p", "--print"}.isdisjoint(self._command)):
            return  # the question might be taken for a prompt
        keys = self._set("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
        # With a key, Claude doesn't mention the subscription.
        without = {name: value for name, value in self._variables.items() if name not in keys}
        try:
            status = parse_json(self._ask("auth", "status", variables=without).out, "its answer")
        except InputError:
            status = {}
        if status.get("loggedIn") is True:
            billed = [*self._billed(*keys)] if status.get("authMethod") != "api_key" else []
            yield from billed or [("ok", f"uses {keys[0]}" if keys else "logged in")]
        elif keys:
            yield "ok", f"uses {keys[0]}"
        elif status.get("loggedIn") is False and not take_option(self._run.given, "--settings")[0]:
            yield "problem", f"It is not logged in. {self._hint}"
        else:
            yield self._no_login()

    def _codex(self) -> Iterator[Remark]:
        if "codex" not in self._identity:
            return  # likewise
        answer = self._ask("login", "status")  # never shown: it may have part of a key
        billed = [*self._billed("CODEX_API_KEY")] if "ChatGPT" in answer.out + answer.err else []
        if keys := self._set("CODEX_API_KEY"):
            yield from billed or [("ok", f"uses {keys[0]}")]
        elif not answer.code:
            yield "ok", "logged in"
        else:
            home = Path(self._variables.get("CODEX_HOME") or self._run.home / ".codex")
            own = read_file(home / "config.toml").get("model_provider", "openai") != "openai"
            yield ("ok", "uses a provider of your own") if own else self._no_login()

    def _gemini(self) -> Iterator[Remark]:
        home = Path(self._variables.get("GEMINI_CLI_HOME") or self._run.home) / ".gemini"
        file = home / "settings.json"
        chosen = table_at(read_file(file), "security.auth", file).get("selectedType")
        keys = self._set("GEMINI_API_KEY", "GOOGLE_API_KEY")
        if keys and not chosen and (home / "oauth_creds.json").exists():
            yield from [*self._billed(*keys)] or [("ok", f"uses {keys[0]}")]
        elif chosen or keys or self._set("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"):
            yield "ok", "has a login, which only a run can try"
        else:
            yield self._no_login()

    def _opencode(self) -> Iterator[Remark]:
        data = Path(self._variables.get("XDG_DATA_HOME") or self._run.home / ".local/share")
        keys = self._set(*(name for name in self._variables if name.endswith("_API_KEY")))
        if keys or (data / "opencode/auth.json").exists():
            yield "ok", "has a login, which only a run can try"
        else:
            yield "ok", "has no stored login, so it needs a free model or a provider in its configuration"

    def _copilot(self) -> Iterator[Remark]:
        home = Path(self._variables.get("COPILOT_HOME") or self._run.home / ".copilot")
        tokens = self._set("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
        if self._set("COPILOT_PROVIDER_BASE_URL"):
            yield from [*self._billed("COPILOT_PROVIDER_BASE_URL")] or [("ok", "uses a provider of your own")]
        elif tokens or (home / "config.json").exists():
            yield "ok", "may have a login, which only a run can try"
        else:
            yield self._no_login()

    def _no_login(self) -> Remark:
        """Only a warning, since there are more ways to log in than can be seen from here."""
        return "warning", f"No login was found. {self._hint}"
