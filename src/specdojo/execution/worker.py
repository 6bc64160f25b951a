"""Takes one task from its claim to the event that ends the claim, through as many runs as that needs."""

import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from specdojo import launch
from specdojo.core import faults
from specdojo.core.decide import endings, ownership
from specdojo.core.decide.endings import MAX_MESSAGE, Ending, StopOrRetry
from specdojo.core.decide.landing import awaited_for_repair
from specdojo.core.events import Continued, Stopped
from specdojo.core.kinds import Kind
from specdojo.core.names import agent_scope
from specdojo.core.outcome import Outcome
from specdojo.core.pool import AgentPool, scopes, steps_needed
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault, Stage
from specdojo.errors import GitError, InputError, LogError, RefusedError, SpecdojoError
from specdojo.execution import agent as agents
from specdojo.execution.briefing import briefing
from specdojo.execution.finishing import finish
from specdojo.execution.reporting import report_of
from specdojo.execution.run import Decision, OwnEnding, Run, SupersededError, new_run_id
from specdojo.git.command import GitKilledError
from specdojo.git.replay import Commit
from specdojo.landing.checks import refill_lfs
from specdojo.landing.context import Context, StopRequestedError
from specdojo.landing.stacker import stacking
from specdojo.launch.placeholders import remove_placeholders
from specdojo.system import clock
from specdojo.system.process import DetachedProcess, stop_all
from specdojo.text.phrases import listing

type Step = Callable[[], Step | None]

_KILLED = 128 + signal.SIGKILL


class TaskWorker:
    """Each step returns the next, or None once the task is out of its hands."""

    def __init__(self, context: Context, task: Task, lock: int) -> None:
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
            except LogError, SupersededError:
                raise
            except (GitError, OSError) as error:  # such as a full disk, or a filter whose server is down
                step_at_fault = faults.COMMIT if self.run.stage is Stage.INTEGRATION else faults.SETUP
                return self._faulted(step_at_fault, Fault(Cause.ERROR, self.context.reason(error)))
            except Exception as error:
                # Even a bug blocks just this task, instead of failing every later tick.
                said = error if isinstance(error, SpecdojoError) else repr(error)
                return self._failed(Fault(Cause.ERROR, self.context.reason(said)))
        except SupersededError:
            return None

    def begin(self) -> Step | None:
        """The first step of a run that was just claimed."""
        return self._prepare(self._work if self.run.agent_name else self._finish)

    def adopt(self) -> Step | None:
        """The first step of a run whose runner has died. It is quick, and records any limit at once."""
        run, job = self.run, self.run.job("agent")
        if job.live and not job.enforce(run.config.timeout, run.patience(job)):
            return None
        if not job.live:
            stop_all(run.folder)  # what the agent left behind, and `setup` or a hook
        if run.agent_name is None:
            return self.begin
        return self._judge(job, witnessed=False)

    def _prepare(self, then: Step) -> Step | None:
        """Makes the worktree usable, whatever has happened to it."""
        run, worktree = self.run, self.run.worktree
        run.check()
        # A runner that died may have left `setup` or a hook going, and a `release` that died, an agent.
        if problem := stop_all(run.folder.parent):
            raise RefusedError(problem)
        if run.stage is Stage.NEW:
            start = self._start()
            # Putting the stack on a base that has moved may have just taken a dependency out of it.
            if unmet := self.context.store.read(lambda board: board.unmet(run.task.id)):
                return self._end(lambda end, _: end.released(f"{listing(unmet)} has left the review"))
            self._check_out(partial(worktree.create, start.id))
        elif not worktree.open():
            self._check_out(partial(worktree.restore, lambda: self._start().id))
        remove_placeholders(worktree.path)  # of an agent that was killed
        if run.config.setup and not worktree.baseline.set_up:
            worktree.ready_for_commands()
            with worktree.running("setup"):
                failure = run.set_up(run.config.setup)
                worktree.baseline.set_up = failure is None
            if failure:
                return self._faulted(faults.SETUP, Fault(Cause.SETUP, failure))
        return then

    def _start(self) -> Commit:
        with stacking(self.context) as stacker:
            return stacker.below(self.run.task)

    def _check_out(self, make: Callable[[], str | None]) -> None:
        try:
            remark = make()
        except GitError:
            if not refill_lfs(self.context):
                raise
            remark = make()
        if remark:
            self.run.note(remark)

    def _work(self) -> Step | None:
        run, name = self.run, self.run.agent_name or ""
        worktree = run.worktree
        if worktree.baseline.submitted and run.task.to_repair:
            onto = self._start()
            if others := self.context.store.read(lambda board: awaited_for_repair(board, run.task)):
                return self._end(
                    lambda end, pool: end.postponed(pool.config, f"{listing(others)} has left the review")
                )
            self._move(onto)
        if run.stage is not Stage.NEW:
            worktree.take_back()
        worktree.ready_for_commands()
        start = run.launch(name)
        try:
            prompt = briefing(run.task, worktree, start, run.config.instructions)
        except InputError as error:
            return self._misconfigured(error)
        self._set_up_works()
        # Another run may have met a limit while this one was being prepared.
        if hold := self.context.workspace.store.read(lambda board: run.pool(board).hold(name)):
            return self._end(lambda end, pool: end.held(pool, replace(hold, actor=name), new_run_id()))
        if not run.config.agents[name].enabled:
            return self._interrupted(f"the agent {name} is no longer enabled", requested=True)
        job = run.job("agent")
        try:
            agents.start(job, start, self.context.layout.root, prompt)
        except InputError as error:
            return self._misconfigured(error)
        run.stage = Stage.AGENT
        run.see_through(job)
        return self._judge(job, witnessed=True)

    def _move(self, onto: Commit) -> None:
        run, worktree = self.run, self.run.worktree
        moves = worktree.baseline.start != onto.id
        worktree.move_onto(onto)
        if moves and run.config.setup:
            worktree.ready_for_commands()
            # What it installs may have changed. If it fails, as on a conflict, the agent makes do with the old.
            with worktree.running("setup"):
                run.set_up(run.config.setup)

    def _judge(self, job: DetachedProcess, *, witnessed: bool) -> Step | None:
        run, name = self.run, self.run.agent_name or ""
        if job.started:
            run.stage = Stage.AGENT
            remove_placeholders(run.worktree.path)
        ended_at = job.exit.at if job.exit and not witnessed else clock.now()
        outcome = agents.outcome_of(job, run.config.agents[name], run.config, ended_at)
        if job.started:
            run.report = report_of(run, job, outcome)
        # An agent that was killed while its runner lived is out of memory; one that died with it has crashed.
        if outcome is None or (
            not witnessed and job.exit and job.exit.code == _KILLED and outcome.kind is Kind.OOM
        ):
            run.check()
            return self._interrupted("the run was cut short, as by a kill or a restart", requested=False)
        return self.settle(outcome, ended_at)

    def settle(self, outcome: Outcome, ended_at: datetime) -> Step | None:
        """Acts on how the agent's run has ended."""
        run, name = self.run, self.run.agent_name or ""
        outcome = replace(outcome, message=run.text(outcome.message)[:MAX_MESSAGE])
        if outcome.usage:
            run.learn(lambda pool: [endings.measure(pool, name, outcome.usage)])
        self._learn_what_works(outcome)
        if outcome.kind.is_limit:
            return self._limited(outcome, ended_at)
        if outcome.kind is Kind.SUCCESS or outcome.trouble == "unfinished":
            return self._ended(outcome)
        return self._agent_failed(outcome)

    def _set_up_works(self) -> None:
        run = self.run
        if faults.SETUP in steps_needed(run.task) and self.context.store.read(
            lambda board: faults.SETUP in board.project.stalls
        ):
            run.learn(lambda pool: ownership.worked(pool, run.task, faults.SETUP))

    def _learn_what_works(self, outcome: Outcome) -> None:
        """A limit that names its end shows that the agent gets through, and is a hold of its own."""
        run, name = self.run, self.run.agent_name or ""
        got_through = outcome.kind is Kind.SUCCESS or outcome.reset_at is not None
        if got_through and self.context.store.read(lambda board: bool(board.project.stalls)):
            run.learn(lambda pool: ownership.worked(pool, run.task, *scopes(pool.config, name)))

    def _ended(self, outcome: Outcome) -> Step | None:
        """Exit 0 says nothing: only the agent's verdict finishes a task."""
        run = self.run
        if (verdict := run.report.verdict if run.report else None) is None:
            reason = outcome.message if outcome.trouble else "it ended without a verdict"

            def remind(end: Ending, pool: AgentPool) -> StopOrRetry:
                return end.unfinished(pool, reason, new_run_id())

            if outcome.trouble:
                return self._faulted(self._agent_scope, Fault(Cause.FAILURE, reason), remind)
            return self._end(remind)
        if verdict.status != "done":
            return self._end(lambda end, _: end.asked(verdict))
        if not run.worktree.open():  # what was saved of it is older than what the agent called done
            return self._interrupted("its worktree was deleted during the run", requested=False)
        folder = run.worktree.path.resolve()
        denied = tuple(file for file in outcome.denied if (folder / file).resolve().is_relative_to(folder))
        run.stage = Stage.INTEGRATION
        return partial(self._prepare, partial(self._finish, denied))

    def _limited(self, outcome: Outcome, ended_at: datetime) -> Step | None:
        run = self.run
        limit = endings.limit_from(outcome, run.config, run.agent_name or "", run.task, ended_at)
        run.learn(lambda pool: endings.hold(pool, limit))
        is_the_providers = limit.scope or (limit.kind is Kind.TIMEOUT and not run.job("agent").timed_out)
        if is_the_providers and limit.kind.retryable and outcome.reset_at is None:
            return self._end(lambda end, pool: ownership.timeless(pool, end, limit, new_run_id()))
        return self._end(lambda end, pool: end.limited(pool, limit, new_run_id()))

    def _agent_failed(self, outcome: Outcome) -> Step | None:
        run, name = self.run, self.run.agent_name or ""
        reason = outcome.message
        if outcome.trouble == "lost_conversation":
            return self._faulted(
                self._agent_scope,
                Fault(Cause.FAILURE, reason),
                lambda end, pool: end.lost_conversation(pool, reason, new_run_id()),
            )
        if outcome.trouble == "sandbox" and not (run.task.claim and run.task.claim.without_sandbox):
            self.context.without_sandbox.add(name)
            return self._end(lambda end, pool: end.without_sandbox(pool, reason, new_run_id()))
        if outcome.trouble == "login":
            reason += f"\n{launch.get(run.config.agents[name].provider).login_hint}"
        cause = Cause(outcome.trouble) if outcome.trouble in ("login", "network") else Cause.FAILURE
        return self._faulted(self._agent_scope, Fault(cause, reason))

    def _finish(self, denied: tuple[str, ...] = ()) -> Step | None:
        self.run.stage = Stage.INTEGRATION
        if self.run.agent_name is None:
            self._set_up_works()
        return self._end(finish(self.run, denied))

    @property
    def _agent_scope(self) -> str:
        return agent_scope(self.run.agent_name or "")

    def _faulted(self, scope: str, fault: Fault, own: OwnEnding | None = None) -> Step | None:
        return self._end(self.run.blame(scope, fault, own))

    def _misconfigured(self, error: InputError) -> Step | None:
        return self._faulted(self._agent_scope, Fault(Cause.ERROR, self.context.reason(error)))

    def _failed(self, fault: Fault) -> Step | None:
        return self._end(lambda end, _: end.failed(fault))

    def _interrupted(self, reason: str, *, requested: bool) -> Step | None:
        return self._end(lambda end, pool: end.interrupted(pool.config, reason, requested=requested))

    def _end(self, decide: Decision) -> Step | None:
        last = self.run.end(decide)
        if isinstance(last, Stopped) and last.stage is not Stage.NEW:
            with suppress(GitError, OSError):  # so that the work outlasts its folder
                if self.run.worktree.open() and not self.run.worktree.baseline.submitted:
                    self.run.worktree.save()
        if not isinstance(last, Continued):
            return None
        task = self.context.workspace.task(last.task)
        if task.run != last.run:
            return None
        self.run = Run(self.context, task, self.lock)
        return self.begin
