"""One run of a task: its worktree, its jobs, and the events that end it."""

import uuid
from collections.abc import Callable, Sequence
from threading import Thread

from msgspec import UNSET
from msgspec.structs import replace

from specdojo.checkout.environment import environment_in
from specdojo.checkout.worktree import Worktree
from specdojo.core.config import Config
from specdojo.core.decide import ownership
from specdojo.core.decide.endings import Ending, StopOrRetry
from specdojo.core.events import SPECDOJO, Event, Noted
from specdojo.core.outcome import RunReport
from specdojo.core.pool import AgentPool
from specdojo.core.state import Task
from specdojo.core.values import Fault
from specdojo.execution.agent import conversation_so_far, describe_agent, patience_with
from specdojo.execution.program import own_environment
from specdojo.landing.context import Context
from specdojo.launch.base import Launch
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.system.process import DetachedProcess
from specdojo.system.secrets import failure_report, redact
from specdojo.system.silence import Patience
from specdojo.workspace import require

type Decision = Callable[[Ending, AgentPool], Event | list[Event]]
type OwnEnding = Callable[[Ending, AgentPool], StopOrRetry]


class SupersededError(Exception):
    """A person has taken the task from this run."""


def new_run_id() -> str:
    return str(uuid.uuid4())  # also the conversation's id, for the CLIs that accept one


class Run:
    """Whoever has one holds the task's lock."""

    def __init__(self, context: Context, task: Task, lock: int) -> None:
        assert task.claim is not None
        assert task.claim.run is not None
        self.context = context
        self.task = task
        self.id = task.claim.run
        self.agent_name = task.claim.agent
        self.stage = task.stage
        self.report: RunReport | None = None  # once its agent has ended
        self._store = context.workspace.store
        self._job: DetachedProcess | None = None
        self.worktree = Worktree(context.layout, context.git(lock), task, context.base)
        self.folder = context.layout.runs(task.id) / self.id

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
        self.context.check()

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
            job.wait(self.config.timeout, self.patience(job))

    def patience(self, job: DetachedProcess) -> Patience | None:
        """Only an agent is ended for its silence."""
        if job.name != "agent" or self.agent_name is None:
            return None
        return patience_with(job, self.config.agents[self.agent_name], self.config)

    def interrupt(self) -> None:
        if self._job:
            Thread(target=self._job.stop, daemon=True).start()

    def environment(self, command: str = "") -> dict[str, str]:
        own = {"SPECDOJO_TASK": self.task.id, "SPECDOJO_ATTEMPT": str(self.task.attempts)}
        return environment_in(self.worktree.path, self.context.layout.root, command) | own

    def launch(self, name: str) -> Launch:
        agent, conversation = self.config.agents[name], self.task.conversation(name)
        checks = tuple(filter(None, [self.config.verify, self.task.spec.verify]))
        return Launch(
            agent=agent,
            conversation=conversation or self.id,
            resume=conversation is not None,
            worktree=self.worktree.path,
            folder=self.folder,
            git_folders=(self.context.layout.common, self.worktree.repository.folder),
            checks=checks,
            environment=self.environment(" ".join(checks)) | own_environment(agent),
            sandbox=name not in self.context.without_sandbox,
        )

    def set_up(self, command: str) -> str | None:
        return self._execute("setup", f"setup failed: `{command}`", ["/bin/sh", "-c", command], command)

    def run_hook(self, name: str, argv: list[str]) -> str | None:
        return self._execute("hook", f"the {name} hook refused the commit: it", argv)

    def _execute(self, name: str, what: str, argv: list[str], command: str = "") -> str | None:
        """Runs a program in the worktree. Returns how it failed, if it did."""
        job = self.job(name)
        job.start(argv, self.worktree.path, self.environment(command), timeout=self.config.timeout)
        self.see_through(job)
        self.check()
        how = job.failure()
        return how and failure_report(f"{what} {how}", job.tail(), self.config)

    def pool(self, board: Projection) -> AgentPool:
        return self.context.pool(board, self.config)

    def note(self, msg: str) -> None:
        self.context.append(
            lambda board: [
                Noted(at=clock.now(), task=self._current(board).id, by=SPECDOJO, run=self.id, msg=msg)
            ]
        )

    def learn(self, decide: Callable[[AgentPool], Sequence[Event]]) -> None:
        """Records what the run has shown about its account, which holds whatever becomes of the task."""
        self.context.append(lambda board: decide(self.pool(board)))

    def blame(self, scope: str, fault: Fault, own: OwnEnding | None = None) -> Decision:
        """For an error that may be that of `scope`, and not the task's own."""
        return lambda end, pool: self._store.read(
            lambda board: ownership.faulted(board, pool, end, scope, fault, own and own(end, pool))
        )

    def end(self, decide: Decision) -> Event:
        """Records the run's last event, after any others that go with it."""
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
                report=self.report or UNSET,
            )
            events = decide(ending, pool)
            return events if isinstance(events, list) else [events]

        return self.context.append(ending)[-1]
