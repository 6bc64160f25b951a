"""The runs that a task has had, and the output that they left."""

from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from specdojo.core.events import Finished, Noted, Started, TaskEvent
from specdojo.core.outcome import Outcome
from specdojo.errors import RefusedError
from specdojo.system import clock
from specdojo.system.process import DetachedProcess
from specdojo.workspace import Workspace


class RecordedRun(Struct, frozen=True):
    """The task's `number`th run, counting from 1. It has no `ending` while it lasts.

    If it finished the task, `sequel` has what became of its change, up to the next run.
    """

    number: int
    folder: Path
    start: Started
    ending: TaskEvent | None
    sequel: tuple[TaskEvent, ...] = ()

    def file(self, part: str) -> Path:
        """The output of `setup`, `agent`, `hook` or `verify`, or the agent's `stderr`."""
        if part == "verify" and not (self.folder / "verify.out").exists():  # which 0.1.0 wrote
            return self.folder / "verify.log"
        return (
            DetachedProcess(self.folder, "agent").stderr
            if part == "stderr"
            else DetachedProcess(self.folder, part).stdout
        )


def runs_of(workspace: Workspace, task_id: str) -> list[RecordedRun]:
    events = workspace.history(task_id)
    turns = [event for event in events if isinstance(event, TaskEvent) and not isinstance(event, Noted)]
    runs: list[RecordedRun] = []
    for index, event in enumerate(turns):
        if isinstance(event, Started) and event.run:
            later = (turns[n] for n in range(index + 1, len(turns)))
            ending = next(later, None)
            sequel = takewhile(_is_no_start, later) if isinstance(ending, Finished) else ()
            folder = workspace.layout.runs(event.task) / event.run
            runs.append(RecordedRun(len(runs) + 1, folder, event, ending, tuple(sequel)))
    return runs


def _is_no_start(event: TaskEvent) -> bool:
    return not isinstance(event, Started)


def last_outcome(workspace: Workspace, task_id: str) -> Outcome:
    from specdojo.execution.agent import describe_agent, outcome_of

    runs = [run for run in runs_of(workspace, task_id) if run.file("agent").exists()]
    if not runs:
        raise RefusedError(f"There is no output of task {task_id}: no agent has run it, or `gc` removed it.")
    start, job, config = runs[-1].start, DetachedProcess(runs[-1].folder, "agent"), workspace.config
    agent = describe_agent(config, start.by, start.provider)
    if outcome := outcome_of(job, agent, config, job.exit.at if job.exit else clock.now()):
        return outcome
    raise RefusedError(
        f"The last run of task {task_id} {'is still going' if job.live else 'was interrupted'}."
    )
