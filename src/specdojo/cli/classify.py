"""`specdojo exec classify`."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import get_args

import click
from msgspec.structs import asdict, replace

from specdojo.cli.common import complete_task, json_option, open_project, parse_time, print_json, say
from specdojo.core.config import Agent, ProviderName
from specdojo.core.decide.by_hand import check_agent
from specdojo.core.decide.endings import MAX_MESSAGE
from specdojo.core.outcome import Outcome
from specdojo.execution.agent import read_outcome
from specdojo.execution.runs import last_outcome
from specdojo.system import clock
from specdojo.text.phrases import when

_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


@click.command()
@click.argument("source", metavar="[TASK|FILE|-]", required=False, shell_complete=complete_task)
@click.option("--task", metavar="ID", shell_complete=complete_task, help="Read this task's last run.")
@click.option("--file", "--stdout", "stdout", type=_FILE, help="Read this as the standard output.")
@click.option("--stderr", type=_FILE, help="Read this as the standard error.")
@click.option("--provider", type=click.Choice(get_args(ProviderName)), help="[default: custom, any wording]")
@click.option("--agent", "agent_name", metavar="NAME", help="Use this agent's provider and limit_patterns.")
@click.option(
    "--exit-code", type=int, default=1, show_default=True, help="The status that the run ended with."
)
@click.option("--at", "--observed-at", metavar="TIME", help="When it ended. [default: now]")
@click.option("--tz", metavar="ZONE", help="The agent's time zone. [default: local]")
@json_option
def classify(
    source: str | None,
    task: str | None,
    stdout: Path | None,
    stderr: Path | None,
    provider: ProviderName | None,
    agent_name: str | None,
    exit_code: int,
    at: str | None,
    tz: str | None,
    as_json: bool,
) -> None:
    """Explain how a task's last run is read, or output from a file or stdin.

    \b
    Example:
      specdojo exec classify fix-login
      echo "You've hit your 5-hour limit · resets 3pm (UTC)" | specdojo exec classify
    """
    if source is not None and (source == "-" or (Path(source).exists() and not Path(source).is_dir())):
        stdout = Path(source)
    elif source is not None:
        task = source

    if task is not None:
        outcome = last_outcome(open_project().workspace, task)
    else:
        agent = _configured(agent_name) if agent_name else Agent(provider=provider or "custom")
        if tz and clock.named_zone(tz) is None:
            raise click.BadParameter(f"{tz!r} is no zone such as Asia/Tokyo.", param_hint="--tz")
        if tz:
            agent = replace(agent, env=agent.env | {"TZ": str(clock.named_zone(tz))})
        if not (stdout or stderr) and sys.stdin.isatty():
            raise click.UsageError("Name a task or a file, or pipe the output in.")
        outcome = _read(agent, stdout or (None if stderr else Path("-")), stderr, exit_code, at)
    _explain(replace(outcome, message=outcome.message[:MAX_MESSAGE]), as_json)


def _configured(name: str) -> Agent:
    config = open_project().workspace.config
    check_agent(config, name)
    return config.agents[name]


def _read(agent: Agent, stdout: Path | None, stderr: Path | None, exit_code: int, at: str | None) -> Outcome:
    ended_at = parse_time(at, "--at") if at else clock.now()
    with tempfile.TemporaryDirectory() as scratch:

        def seekable(path: Path | None, name: str) -> Path:
            if path is not None and str(path) != "-" and path.is_file():
                return path
            with click.open_file(path or os.devnull, "rb") as given, Path(scratch, name).open("wb") as copy:
                shutil.copyfileobj(given, copy)
            return Path(scratch, name)

        out, err = seekable(stdout, "out"), seekable(stderr, "err")
        outcome = read_outcome(agent, out, err, exit_code, ended_at)
        if stderr is None and outcome.kind == "failure":
            # Pasted output doesn't say which stream it came from, and some CLIs fail on stderr.
            swapped = read_outcome(agent, err, out, exit_code, ended_at)
            return swapped if swapped.kind.is_limit or swapped.trouble or not outcome.message else outcome
        return outcome


def _explain(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print_json(asdict(outcome))
        return
    reset = "none stated" if outcome.kind.is_limit else None
    if outcome.reset_at:
        reset = f"{outcome.reset_at:%Y-%m-%dT%H:%M:%SZ}, which is {when(outcome.reset_at, clock.now())}"
    facts = {
        "kind": f"{outcome.kind}{', for one model only' if outcome.model_only else ''}",
        "trouble": outcome.trouble and outcome.trouble.replace("_", " "),
        "verdict": outcome.verdict and outcome.verdict.status,
        "resets": reset,
        "source": outcome.reset_source,
        "line": outcome.message,
        "rule": outcome.rule,
    }
    for name, value in facts.items():
        if value:
            say(f"{name:8}{value}".replace("\n", "\n" + " " * 8))
