"""Takes one task from its claim to the event that ends the claim, through as many runs as that needs."""

import signal
from collections.abc import Callable
from datetime import datetime

from msgspec.structs import replace

from specdojo import providers
from specdojo.core.decide import endings
from specdojo.core.decide.endings import MAX_MESSAGE, Ending
from specdojo.core.events import Continued, Event
from specdojo.core.kinds import Kind
from specdojo.core.outcome import Outcome
from specdojo.core.pool import AgentPool, account_scope
from specdojo.core.state import Task
from specdojo.core.values import Stage
from specdojo.errors import GitError, LogError, SpecdojoError
from specdojo.execution import agent as agents
from specdojo.execution.briefing import briefing
from specdojo.execution.integration import integrate
from specdojo.execution.run import Run, RunnerContext, StopRequestedError, SupersededError, new_run_id
from specdojo.git.command import GitKilledError
from specdojo.git.landing import BaseBusyError
from specdojo.git.merging import FaultyWorkError, undo_cut_merge
from specdojo.system import clock
from specdojo.system.process import DetachedProcess, kill_strays, stop_all
from specdojo.text.phrases import listing

type Step = Callable[[], Step | None]

_MAX_REASON = 8000
_KILLED = 128 + signal.SIGKILL


class TaskWorker:
    """Each step returns the next, or None once the task is out of its hands."""

    def __init__(self, context: RunnerContext, task: Task, lock: int) -> None:
        self.context = context
        self.lock = lock
        self.run = Run(context, task, lock)

    def follow(self, step: Step | None) -> None:
        while step:
            step = self.take(step)

    def take(self, step: Step) -> Step | None:
        """Takes a step, and turns whatever goes wrong into the event that it calls for."""
        try:
            try:
                return step()
            except StopRequestedError:
                return self._interrupted("the runner was stopped", requested=True)
            except GitKilledError:
                return self._interrupted("git was killed", requested=False)
            except FaultyWorkError as error:
                reason = self._reason(error)
                return self._end(lambda end, pool: end.retried(pool, "repair", reason, new_run_id()))
            except BaseBusyError as error:
                reason = self._reason(error)
                return self._end(lambda end, pool: end.postponed(pool.config, reason))
            except LogError, SupersededError:
                raise
            except Exception as error:
                # Even a bug blocks just this task, instead of failing every later tick.
                reason = self._reason(error if isinstance(error, SpecdojoError | OSError) else repr(error))
                return self._end(lambda end, _: end.failed(reason))
        except SupersededError:
            return None

    def _reason(self, error: object) -> str:
        return self.run.text(str(error))[:_MAX_REASON]

    def begin(self) -> Step | None:
        """The first step of a run that was just claimed."""
        self._prepare()
        return self._work if self.run.agent_name else self._integrate

    def adopt(self) -> Step | None:
        """The first step of a run whose runner has died. It is quick, and records any limit at once."""
        run, job = self.run, self.run.job("agent")
        if job.live and job.overdue(run.config.timeout):
            job.expire()
        if job.live and not job.timed_out:
            return None
        if run.agent_name is None:
            return self._integrate
        return self._judge(job, witnessed=False)

    def _prepare(self) -> None:
        run, worktree = self.run, self.run.worktree
        run.check()
        # A runner that died may have left `setup` or `verify` going, and a `release` that died, an agent.
        if problem := stop_all(run.folder.parent):
            raise GitError(problem)
        if new := run.stage is Stage.NEW:
            run.committed_work.unlink(missing_ok=True)
        if remark := worktree.ensure(new=new):
            run.note(remark)
        undo_cut_merge(worktree)
        commands = [job for job in DetachedProcess.all_in(run.folder.parent) if job.name != "agent"]
        worktree.byproducts.settle(max((job.ended_ns for job in commands), default=0))
        if run.config.setup and not worktree.is_set_up:
            if failure := run.shell("setup", run.config.setup):
                raise GitError(failure)
            worktree.mark_set_up()

    def _work(self) -> Step | None:
        run, name = self.run, self.run.agent_name or ""
        conversation = run.task.conversation(name)
        prompt = briefing(run.task, run.worktree, continuing=conversation is not None)
        # Another run may have met a limit while this one was being prepared.
        if hold := self.context.workspace.store.read(lambda board: run.pool(board).hold(name)):
            return self._end(lambda end, pool: end.held(pool, replace(hold, actor=name), new_run_id()))
        if not run.config.agents[name].enabled:
            return self._interrupted(f"the agent {name} is no longer enabled", requested=True)
        # An earlier agent's tools may be detached from it, and still at work here.
        if earlier := [job for job in DetachedProcess.all_in(run.folder.parent) if job.name == "agent"]:
            kill_strays(earlier, working_in=run.worktree.path)
        job, root = run.job("agent"), run.worktree.layout.root
        run.stage = Stage.AGENT
        agents.launch(job, run.config.agents[name], run.task, root, run.worktree.path, prompt, conversation)
        run.see_through(job)
        return self._judge(job, witnessed=True)

    def _judge(self, job: DetachedProcess, *, witnessed: bool) -> Step | None:
        run, name = self.run, self.run.agent_name or ""
        if job.started:
            run.stage = Stage.AGENT
        ended_at = job.exit.at if job.exit and not witnessed else clock.now()
        outcome = agents.outcome_of(job, run.config.agents[name], run.config, ended_at)
        # An agent that was killed while its runner lived is out of memory; one that died with it has crashed.
        if outcome is None or (
            not witnessed and job.exit and job.exit.code == _KILLED and outcome.kind is Kind.OOM
        ):
            run.check()
            return self._interrupted("the run was cut short, as by a kill or a restart", requested=False)

        outcome = replace(outcome, message=run.text(outcome.message)[:MAX_MESSAGE])
        if outcome.usage:
            run.learn(lambda pool: [endings.measure(pool, name, outcome.usage)])
        if outcome.kind is Kind.SUCCESS:
            return self._succeeded(outcome, job)
        if outcome.kind.is_limit:
            return self._limited(outcome, ended_at)
        return self._failed(outcome)

    def _succeeded(self, outcome: Outcome, job: DetachedProcess) -> Step | None:
        run, folder = self.run, self.run.worktree.path.resolve()
        denied = [file for file in outcome.denied if (folder / file).resolve().is_relative_to(folder)]
        # An agent that could do nothing exits 0 too, and what an earlier run left half done must not land.
        if denied and not (run.task.spec.allow_empty or run.worktree.changed_since(job.started_ns)):
            reason = self._reason(
                f"{run.agent_name} changed nothing, and was not allowed to edit {listing(denied)}. "
                "Allow that in its `args` or settings, and unblock the task"
            )
            return self._end(lambda end, _: end.failed(reason))
        return self._integrate

    def _limited(self, outcome: Outcome, ended_at: datetime) -> Step | None:
        run = self.run
        limit = endings.limit_from(outcome, run.config, run.agent_name or "", run.task, ended_at)
        if limit.scope and limit.ends_at is None and limit.kind.retryable:
            self.context.benched[limit.scope] = f"{limit.kind}, with no time stated"
        run.learn(lambda pool: endings.hold(pool, limit))
        return self._end(lambda end, pool: end.limited(pool, limit, new_run_id()))

    def _failed(self, outcome: Outcome) -> Step | None:
        run, name = self.run, self.run.agent_name or ""
        reason = outcome.message
        if outcome.trouble == "lost_conversation" and run.task.conversation(name):
            return self._end(
                lambda end, pool: replace(end, conversation=None).retried(
                    pool, "lost_conversation", reason, new_run_id()
                )
            )
        if outcome.trouble == "login":
            self.context.benched[account_scope(run.config, name)] = "not logged in"
            reason += f"\n{providers.get(run.config.agents[name].provider).login_hint}"
            if earlier := run.task.claim.limits if run.task.claim else ():
                # A stand-in that nobody has logged in to must not cost the task its resume.
                run.note(f"{name} could not take over: {reason}")
                return self._end(lambda end, pool: end.limited(pool, earlier[-1], new_run_id()))
        return self._end(lambda end, _: end.failed(reason))

    def _integrate(self) -> None:
        self.run.stage = Stage.INTEGRATION
        self._prepare()
        integrate(self.run)

    def _interrupted(self, reason: str, *, requested: bool) -> Step | None:
        return self._end(lambda end, pool: end.interrupted(pool.config, reason, requested=requested))

    def _end(self, decide: Callable[[Ending, AgentPool], Event]) -> Step | None:
        last = self.run.end(decide)
        if not isinstance(last, Continued):
            return None
        task = self.context.workspace.task(last.task)
        if task.run != last.run:
            return None
        self.run = Run(self.context, task, self.lock)
        return self.begin
