"""The output that a task's runs have left."""

from msgspec import Struct

from specdojo.core.config import Agent
from specdojo.core.events import Started
from specdojo.core.outcome import Outcome
from specdojo.errors import RefusedError
from specdojo.runner.agent import describe_agent, read_outcome, timed_out
from specdojo.runner.job import Job
from specdojo.workspace import Workspace, require


class RecordedRun(Struct, frozen=True):
    start: Started
    agent: Agent
    job: Job


def agent_runs(workspace: Workspace, task_id: str) -> list[RecordedRun]:
    """The task's runs that launched an agent and whose output is still there, oldest first."""
    store = workspace.store
    events = store.read(lambda board: store.log.read_at(board.offsets(require(board, task_id))))
    return [
        RecordedRun(event, describe_agent(workspace.config, event.agent, event.provider), job)
        for event in events
        if isinstance(event, Started) and event.run and event.agent
        if (job := Job(workspace.layout.runs(event.task) / event.run, "agent")).started
    ]


def last_outcome(workspace: Workspace, task_id: str) -> Outcome:
    runs = agent_runs(workspace, task_id)
    if not runs:
        raise RefusedError(f"There is no output of task {task_id}: no agent has run it, or `gc` removed it.")
    agent, job = runs[-1].agent, runs[-1].job
    if job.timed_out:
        return timed_out(workspace.config)
    if (ended := job.exit) is None:
        raise RefusedError(
            f"The last run of task {task_id} {'is still going' if job.live else 'was interrupted'}."
        )
    return read_outcome(agent, job.stdout, job.stderr, ended.code, ended.at)
