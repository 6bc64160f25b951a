"""One run of a task: its worktree, its jobs, and the events that end it."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event as Flag
from threading import Thread

from msgspec.structs import replace

from specdojo.core.config import Config
from specdojo.core.decide.endings import Ending
from specdojo.core.events import SPECDOJO, Event, Noted
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task
from specdojo.errors import InputError
from specdojo.execution.agent import conversation_so_far, describe_agent, task_environment
from specdojo.git.command import Git
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.system.process import DetachedProcess
from specdojo.system.secrets import redact
from specdojo.workspace import Workspace, require


class SupersededError(Exception):
    """A person has taken the task from this run."""


class StopRequestedError(Exception):
    """The runner was asked to stop."""


def new_run_id() -> str:
    return str(uuid.uuid4())  # also the conversation's id, for the CLIs that accept one


@dataclass(kw_only=True)
class RunnerContext:
    """What all the runs of one command share."""

    workspace: Workspace
    git: Git
    base: str
    announce: Callable[[Event], None]
    benched: dict[str, str] = field(default_factory=dict)
    stopping: Flag = field(default_factory=Flag)

    def __post_init__(self) -> None:
        self._last_good = self.workspace.config

    @property
    def config(self) -> Config:
        with suppress(InputError):  # a slip while editing the file must not end the night's work
            self._last_good = self.workspace.config
        return self._last_good

    def pool(self, board: Projection) -> AgentPool:
        return AgentPool(self.config, board, clock.now(), self.benched)


class Run:
    """Whoever has one holds the task's lock."""

    def __init__(self, context: RunnerContext, task: Task, lock: int) -> None:
        assert task.claim is not None
        assert task.claim.run is not None
        self.context = context
        self.task = task
        self.id = task.claim.run
        self.agent_name = task.claim.agent
        self.stage = task.stage
        self._store = context.workspace.store
        self._job: DetachedProcess | None = None
        git = replace(context.git, lock=lock, timeout=max(self.config.timeout.total_seconds(), 60))
        self.worktree = context.workspace.worktree(task, git, context.base)
        self.folder = context.workspace.layout.runs(task.id) / self.id
        self.committed_work = self.folder.with_name("committed")  # names the task's last commit of work

    @property
    def config(self) -> Config:
        """The present configuration, in which this run's agent is described even if it has been removed."""
        config, name = self.context.config, self.agent_name
        if name is None or name in config.agents:
            return config
        return replace(
            config, agents=config.agents | {name: describe_agent(config, name, self.task.provider)}
        )

    def job(self, name: str) -> DetachedProcess:
        return DetachedProcess(self.folder, name)

    def text(self, text: str) -> str:
        """Text from a program, made fit for the log."""
        return redact(text, self.config)

    def check(self) -> None:
        """Raises if the run should go no further."""
        self._store.read(self._current)
        if self.context.stopping.is_set():
            raise StopRequestedError

    def _current(self, board: Projection) -> Task:
        task = require(board, self.task.id)
        if task.run != self.id:
            raise SupersededError
        return task

    def see_through(self, job: DetachedProcess) -> None:
        """Waits for a job that was just started."""
        self._job = job
        try:
            self.check()  # whoever stopped the run a moment ago may have found no job to stop
        except BaseException:
            job.stop()
            raise
        finally:
            job.wait(self.config.timeout)

    def interrupt(self) -> None:
        if self._job:
            Thread(target=self._job.stop, daemon=True).start()

    def shell(self, name: str, command: str) -> str | None:
        """Runs `setup` or `verify` in the worktree. Returns how it failed, if it did."""
        job = self.job(name)
        self.worktree.byproducts.expect(name)
        job.start(["/bin/sh", "-c", command], self.worktree.path, task_environment(self.task))
        try:
            self.see_through(job)
        finally:
            self.worktree.byproducts.settle()
        self.check()
        if job.exit and job.exit.code == 0:
            return None
        how = "ran out of time" if job.timed_out else f"exited {job.exit.code}" if job.exit else "was killed"
        return f"{name} failed: `{command}` {how}\n{job.tail()}".strip()

    def pool(self, board: Projection) -> AgentPool:
        return AgentPool(self.config, board, clock.now(), self.context.benched)

    def note(self, msg: str) -> None:
        self._append(
            lambda board: [
                Noted(at=clock.now(), task=self._current(board).id, by=SPECDOJO, run=self.id, msg=msg)
            ]
        )

    def learn(self, decide: Callable[[AgentPool], Sequence[Event]]) -> None:
        """Records what the run has shown about its account, which holds whatever becomes of the task."""
        self._append(lambda board: decide(self.pool(board)))

    def end(self, decide: Callable[[Ending, AgentPool], Event]) -> Event:
        """Records the run's last event."""
        conversation = conversation_so_far(self.worktree.layout, self.task)

        def ending(board: Projection) -> list[Event]:
            pool = self.pool(board)
            ending = Ending(
                task=self._current(board),
                by=self.agent_name or SPECDOJO,
                at=pool.now,
                stage=self.stage,
                run=self.id,
                conversation=conversation,
            )
            return [decide(ending, pool)]

        return self._append(ending)[0]

    def _append(self, decide: Callable[[Projection], Sequence[Event]]) -> list[Event]:
        events = self._store.append(decide)
        for event in events:
            self.context.announce(event)
        return events
