"""What it takes to start an agent's CLI, and what most CLIs have in common."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from specdojo.core.config import Agent
from specdojo.system.layout import project_of

# Codex has the API enforce it, which wants every key required and no other allowed.
VERDICT_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["status", "summary", "subject"],
    "properties": {
        "status": {"type": "string", "enum": ["done", "question", "stuck"]},
        "summary": {"type": "string"},
        "subject": {"type": ["string", "null"]},
    },
}


class Launch(Struct, frozen=True, kw_only=True):
    """One run that is about to start.

    Attributes:
        conversation: the id to `resume`, or else a fresh UUID.
        folder: the run's own, for files that the CLI is to read or write. It exists.
        git_folders: the person's and the worktree's, to which the agent's commands must not write.
        checks: the `verify` commands, which the agent must be able to run.
        environment: all that the agent gets so far.
        sandbox: false once the CLI's own sandbox has failed to start.
    """

    agent: Agent
    conversation: str
    resume: bool
    worktree: Path
    folder: Path
    git_folders: tuple[Path, ...]
    checks: tuple[str, ...]
    environment: Mapping[str, str]
    sandbox: bool = True

    @property
    def given(self) -> tuple[str, ...]:
        """The user's own arguments, wherever they wrote them."""
        return *self.agent.command[1:], *self.agent.args

    @property
    def home(self) -> Path:
        return Path(self.environment.get("HOME") or Path.home())

    @property
    def checkout(self) -> Path:
        """The person's own copy of the project."""
        return project.root if (project := project_of(self.worktree)) else self.worktree


class Launcher:
    """Starts one agent CLI. The prompt goes on stdin.

    Attributes:
        executable: the command to run unless another is configured.
        login_hint: how to log in.
        how_to_end: the prompt's words on where the verdict goes.
    """

    executable: str | None = None
    login_hint: str
    how_to_end = "End with a final message that is only this JSON object"

    def arguments(self, launch: Launch) -> list[str]:
        """Everything after the command, with the agent's own `args`. It may write files to the run's folder."""
        return list(launch.agent.args)

    def variables(self, launch: Launch) -> Mapping[str, str]:
        """What is added to the agent's environment."""
        return {}

    def how_to_verify(self, launch: Launch) -> str:
        """The prompt's words on how to run the checks, if the agent can't run whatever it likes."""
        return ""

    def warnings(self, launch: Launch) -> Iterator[str]:
        """For `doctor`: where the agent is confined otherwise than by default, or than the user's settings say."""
        yield from ()


def unless_given(extra: Sequence[str], default: Sequence[str], *overrides: str) -> list[str]:
    """A default flag and its value, unless the user passed that flag or one of `overrides`."""
    flags = (default[0], *overrides)
    given = {argument.partition("=")[0] if argument[:2] == "--" else argument[:2] for argument in extra}
    return list(default) if given.isdisjoint(flags) else []


def model_flag(launch: Launch, *short: str) -> list[str]:
    model = launch.agent.model
    return unless_given(launch.given, ["--model", model], *short) if model else []


def take_option(arguments: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """Each value of an option, and the arguments without it. A missing value is empty."""
    values, rest, words = [], [], iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else next(words, ""))
        elif word[:2] in names:
            values.append(word[2:])
        else:
            rest.append(word)
    return values, rest


def sandboxed_variables(launch: Launch) -> dict[str, str]:
    """uv won't start with a cache that it can't write to, and a sandbox closes the user's."""
    return {} if launch.agent.env.keys() & {"UV_CACHE_DIR", "UV_NO_CACHE"} else {"UV_NO_CACHE": "1"}
