"""Launches a configured agent, and reads how its run ended."""

import signal
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import convert

from specdojo import launch
from specdojo.core.config import Agent, Config
from specdojo.core.kinds import Kind
from specdojo.core.outcome import Outcome
from specdojo.core.state import Task
from specdojo.execution.program import find_program, own_environment, program_name
from specdojo.git.command import environment
from specdojo.launch.base import Launch
from specdojo.providers.reading import classify_files, conversation_of, was_interrupted
from specdojo.system import clock
from specdojo.system.layout import Layout
from specdojo.system.process import DetachedProcess
from specdojo.system.silence import Patience
from specdojo.text.phrases import span

_ASKED_TO_END = {128 + number for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)}
_IDLE_TIMEOUT = timedelta(minutes=30)
_AFTER_VERDICT = timedelta(seconds=30)
_RESULT = "result.json"


def describe_agent(config: Config, name: str, provider: str | None) -> Agent:
    """The agent of a recorded run, even if it has since been removed from the configuration."""
    return config.agents.get(name) or convert({"provider": provider or "custom", "enabled": False}, Agent)


def start(job: DetachedProcess, run: Launch, root: Path, prompt: str) -> None:
    agent, launcher = run.agent, launch.get(run.agent.provider)
    run.folder.mkdir(parents=True, exist_ok=True)
    argv = [find_program(agent, root) or program_name(agent), *agent.command[1:], *launcher.arguments(run)]
    (prompt_file := run.folder / "prompt.md").write_text(prompt, encoding="utf-8", errors="replace")
    job.start(argv, run.worktree, {**run.environment, **launcher.variables(run)}, stdin=prompt_file)


def conversation_so_far(layout: Layout, task: Task) -> str | None:
    """The conversation in which the agent of the task's present run can be resumed."""
    if not (task.claim and task.claim.agent and task.run):
        return None
    earlier, job = (
        task.conversation(task.claim.agent),
        DetachedProcess(layout.runs(task.id) / task.run, "agent"),
    )
    if not job.started:
        return earlier
    return conversation_of(task.provider or "custom", job.stdout, earlier or task.run) or earlier


def read_outcome(agent: Agent, stdout: Path, stderr: Path, exit_code: int, ended_at: datetime) -> Outcome:
    return classify_files(
        agent.provider,
        exit_code=exit_code,
        stdout=stdout,
        stderr=stderr,
        result=stdout.with_name(_RESULT),
        observed_at=ended_at,
        tz=clock.zone(agent.env.get("TZ")),
        environment=environment() | own_environment(agent),
        limit_patterns=agent.limit_patterns,
    )


def patience_with(job: DetachedProcess, agent: Agent, config: Config) -> Patience:
    """A custom agent may well print nothing, and without a result file only its exit is a verdict."""
    is_custom, result = agent.provider == "custom", job.stdout.with_name(_RESULT)

    def has_verdict() -> bool:
        if is_custom and not result.exists():
            return False
        return read_outcome(agent, job.stdout, job.stderr, 0, clock.now()).verdict is not None

    return Patience(
        idle=config.idle_timeout or (None if is_custom else _IDLE_TIMEOUT),
        after_verdict=_AFTER_VERDICT,
        has_verdict=has_verdict,
        result=result,
    )


def outcome_of(job: DetachedProcess, agent: Agent, config: Config, ended_at: datetime) -> Outcome | None:
    """How an agent's job ended; None if it was cut short before it had anything to tell."""
    if job.lingered:
        return read_outcome(agent, job.stdout, job.stderr, 0, ended_at)
    if job.fell_silent:
        message = (
            f"the agent printed nothing for its idle_timeout, {span(config.idle_timeout or _IDLE_TIMEOUT)}"
        )
        return Outcome(kind=Kind.TIMEOUT, message=message, rule="specdojo ended it for its silence")
    if job.timed_out:
        message = f"the run took longer than its timeout, {span(config.timeout)}"
        return Outcome(kind=Kind.TIMEOUT, message=message, rule="specdojo ended it at its deadline")
    if (ended := job.exit) is None:
        return None
    if was_interrupted(agent.provider, exit_code=ended.code, stdout=job.stdout):
        return None
    outcome = read_outcome(agent, job.stdout, job.stderr, ended.code, ended_at)
    return None if outcome.kind is Kind.FAILURE and ended.code in _ASKED_TO_END else outcome
