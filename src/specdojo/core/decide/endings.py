"""Decisions on how a run ends, and what follows from it."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core.config import Config
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.names import agent_scope
from specdojo.core.outcome import Outcome, RunReport, Verdict, Window
from specdojo.core.pool import AgentPool, account_scope
from specdojo.core.state import Claim, Task
from specdojo.core.values import Cause, Change, Fault, Limit, Stage

MAX_MESSAGE = 500
MAX_REASON = 8000
MOST_REMINDERS = MOST_RESTARTS = 2
UNSTATED_SECONDS = timedelta(seconds=60)
FIRST_BACKOFF, LONGEST_BACKOFF = timedelta(seconds=30), timedelta(hours=1)

type StopOrRetry = e.Stopped | e.Retried


def limit_from(outcome: Outcome, config: Config, agent: str, task: Task, ended_at: datetime) -> Limit:
    """The limit that an outcome amounts to: its time, if anyone named one, and whom it holds."""
    resume_at, source = outcome.reset_at, outcome.reset_source
    cooldown = config.cooldown.get(outcome.kind)
    if resume_at is None and outcome.kind.retryable and cooldown is not None:
        resume_at, source = _round_up(ended_at + cooldown), ResumeSource.COOLDOWN_POLICY

    ends_at = resume_at + UNSTATED_SECONDS if resume_at and outcome.to_the_minute else resume_at
    # A delay of zero is rounded up to the next second, and is just as much in the past.
    stale_by = _round_up(ended_at) if source is not ResumeSource.PROVIDER_RESET else ended_at
    is_stale = ends_at is not None and ends_at <= stale_by and source is not ResumeSource.MANUAL
    # A reset that is already past would hold nothing, though the account has just been seen to be limited.
    if is_stale and (task.deferrals or source is ResumeSource.PROVIDER_RESET):
        ends_at = _round_up(ended_at + min(FIRST_BACKOFF * 2 ** min(task.deferrals, 10), LONGEST_BACKOFF))

    known = config.agents.get(agent)  # whoever records a limit by hand may be no agent
    scope = None
    if known and outcome.kind.holds_account:
        scope = agent_scope(agent) if outcome.model_only else account_scope(config, agent)
    return Limit(
        kind=outcome.kind,
        message=outcome.message[:MAX_MESSAGE],
        actor=agent,
        provider=known.provider if known else None,
        scope=scope,
        resume_at=resume_at,
        resume_source=source,
        ends_at=ends_at,
    )


def _round_up(moment: datetime) -> datetime:
    return (moment + timedelta(microseconds=999_999)).replace(microsecond=0)


def hold(pool: AgentPool, limit: Limit) -> list[e.Event]:
    """Holds the limit's scope, unless it is held for longer already or the limit is too vague to record."""
    if limit.scope is None or (limit.ends_at is None and limit.kind is not Kind.QUOTA_EXHAUSTED):
        return []
    present = pool.project.holds.get(limit.scope)
    if present and not limit.lasts_beyond(present.ends_at):
        return []
    return [e.Held(at=pool.now, scope=limit.scope, limit=limit)]


def measure(pool: AgentPool, agent: str, windows: tuple[Window, ...]) -> e.Measured:
    return e.Measured(at=pool.now, scope=account_scope(pool.config, agent), windows=windows)


class Ending(Struct, frozen=True, kw_only=True):
    """The end of a task's present claim. Each method gives the event for one way in which it can end."""

    task: Task
    by: str
    at: datetime
    stage: Stage
    run: str | None = None
    conversation: str | None = None
    report: RunReport | UnsetType = UNSET

    @property
    def _claim(self) -> Claim:
        return self.task.claim or Claim()

    def _fields(self, **fields: Any) -> dict[str, Any]:
        return {
            "at": self.at,
            "task": self.task.id,
            "by": self.by,
            "conversation": self.conversation,
            "report": self.report,
        } | fields

    def _stopped(self, reason: str) -> dict[str, Any]:
        return self._fields(run=self.run, stage=self.stage, reason=reason)

    def _continued(self, config: Config, agent: str, next_run: str) -> dict[str, Any]:
        return self._fields(
            by=agent,
            run=next_run,
            previous_run=self.run,
            agent=agent,
            provider=config.agents[agent].provider,
            attempts=self.task.attempts + 1,
            worktree=self.task.worktree,
        )

    def finished(self, change: Change) -> e.Finished:
        return e.Finished(**self._fields(run=self.run), change=change)

    def failed(self, fault: Fault) -> e.Blocked:
        task = self.task
        return e.Blocked(
            **self._stopped(fault.reason),
            cause=fault.cause,
            actor=task.actor,
            provider=task.provider,
            attempts=task.attempts,
            worktree=task.worktree,
        )

    def stopped_by(self, limit: Limit, *, defer: bool) -> e.Halted:
        event = e.Redeferred if defer and self._claim.stop else e.Blocked
        return event(
            **self._stopped(limit.message),
            cause=Cause.LIMIT,
            actor=limit.actor,
            provider=limit.provider,
            kind=limit.kind,
            scope=limit.scope,
            resume_at=limit.resume_at,
            resume_source=limit.resume_source,
            ends_at=limit.ends_at,
            due_at=limit.ends_at if defer else None,
            retryable=limit.kind.retryable,
            auto_resume=defer,
            attempts=self.task.attempts,
            worktree=self.task.worktree,
        )

    def limited(self, pool: AgentPool, limit: Limit, next_run: str) -> e.TaskEvent:
        """Hands the task to a free agent; else defers it on the earliest resumable limit; else blocks it."""
        config, spent = pool.config, {earlier.actor: earlier for earlier in self._claim.limits}
        others = [
            name
            for name in pool.eligible(self.task.spec.agents)
            if name != limit.actor and account_scope(config, name) != limit.scope
        ]
        fresh = [name for name in others if name not in spent]
        if agent := pool.first_free(fresh, new_work=True):
            return e.Switched(**self._continued(config, agent, next_run), limit=limit)

        limits = {name: pool.hold(name) or spent.get(name) for name in others}
        limits[limit.actor] = limit
        timed = [replace(found, actor=name) for name, found in limits.items() if found and found.ends_at]
        timed.sort(key=lambda found: found.ends_at or self.at)
        if self.task.deferrals >= config.max_deferrals:
            return self.stopped_by(replace(limit, message=self._given_up(limit.message)), defer=False)
        awaited = next((found for found in timed if found.resumable), None)
        if awaited is None:
            busy = [name for name in fresh if not (pool.hold(name) or pool.reserved(name))]
            if busy and pool.hold(limit.actor):
                return self.postponed(
                    config, f"{limit.actor} met {limit.kind}; waiting for {busy[0]} to be free"
                )
            # Of several spent quotas, the first to reset is the one that a person would schedule.
            awaited = next((found for found in timed if found.kind is limit.kind), limit)
        stopped = self.stopped_by(awaited, defer=awaited.resumable)
        return stopped if awaited == limit else replace(stopped, own_limit=limit)

    def held(self, pool: AgentPool, hold: Limit, next_run: str) -> e.TaskEvent:
        """The agent was held before its launch. A task that had only just been claimed met no limit itself."""
        ending = self.limited(pool, hold, next_run)
        if isinstance(ending, e.Switched) or self._claim.stop or self._claim.limits or self.task.to_repair:
            return ending
        return self.released(f"{hold.actor} met a limit ({hold.kind}) before this task was launched")

    def released(self, msg: str) -> e.Released:
        return e.Released(at=self.at, task=self.task.id, by=e.SPECDOJO, run=self.run, msg=msg)

    def waits(self, fault: Fault) -> e.Postponed:
        """On a fault that is not the task's."""
        return e.Postponed(**self._stopped(fault.reason), cause=fault.cause)

    def postponed(self, config: Config, reason: str) -> e.Stopped:
        if self.task.deferrals >= config.max_deferrals:
            return self.failed(Fault(Cause.DEFERRALS, self._given_up(reason)))
        return e.Postponed(**self._stopped(reason))

    def _given_up(self, reason: str) -> str:
        return f"deferred {self.task.deferrals} times (max_deferrals): {reason}"[:MAX_MESSAGE]

    def interrupted(self, config: Config, reason: str, *, requested: bool) -> e.Stopped:
        if not requested and self.task.interruptions >= config.max_interruptions:
            times = f"interrupted {self.task.interruptions + 1} times (max_interruptions)"
            return self.failed(Fault(Cause.INTERRUPTIONS, f"{times}: {reason}"))
        return e.Interrupted(**self._stopped(reason), requested=requested)

    def refused(self, pool: AgentPool, fault: Fault, next_run: str) -> StopOrRetry:
        """The work can't become a change as it is."""
        if not fault.cause.repairable or self.task.repairs >= pool.config.repair_rounds:
            return self.failed(fault)
        return self._retried(pool, fault, next_run, cause="repair", fault=fault.cause)

    def asked(self, verdict: Verdict) -> e.Blocked:
        """The agent has a question, or has given up."""
        return self.failed(
            Fault(Cause(verdict.status), verdict.summary[:MAX_REASON] or "(it didn't say why)")
        )

    def unfinished(self, pool: AgentPool, reason: str, next_run: str) -> StopOrRetry:
        if self.task.reminders >= MOST_REMINDERS:
            asked = f"the agent was asked {MOST_REMINDERS} times to go on, and has not said that it is done"
            return self.failed(Fault(Cause.UNFINISHED, f"{asked}: {reason}"))
        return self._retried(pool, Fault(Cause.UNFINISHED, reason), next_run, cause="unfinished")

    def without_sandbox(self, pool: AgentPool, reason: str, next_run: str) -> StopOrRetry:
        """The CLI ended before it had begun a conversation."""
        unchanged = replace(self, conversation=self.task.conversation(self.by))
        return unchanged._retried(pool, Fault(Cause.FAILURE, reason), next_run, cause="sandbox")

    def lost_conversation(self, pool: AgentPool, reason: str, next_run: str) -> StopOrRetry:
        forgotten = replace(self, conversation=None)
        if self.task.conversation(self.by) is None and self.task.restarts >= MOST_RESTARTS:
            return forgotten.failed(Fault(Cause.FAILURE, reason))
        return forgotten._retried(pool, Fault(Cause.FAILURE, reason), next_run, cause="lost_conversation")

    def _retried(self, pool: AgentPool, why: Fault, next_run: str, **fields: Any) -> StopOrRetry:
        """Gives the task back to its agent, or to another if that one can't be launched now."""
        pool.load[self._claim.agent] -= 1  # the run that ends makes room
        if agent := pool.to_resume(self.task):
            return e.Retried(**self._continued(pool.config, agent, next_run), reason=why.reason, **fields)
        if not pool.eligible(self.task.spec.agents):
            return self.failed(why)
        return replace(self, stage=Stage.AGENT).postponed(pool.config, why.reason)

    def returned(self, pool: AgentPool, fault: Fault) -> e.Stopped:
        """A finished change can't be stacked. A conflict is not the agent's mistake, and uses up no round."""
        config, task = pool.config, self.task
        spent = task.repairs if fault.cause is Cause.VERIFY else 0
        if not (fault.cause.repairable and spent < config.repair_rounds and pool.eligible(task.spec.agents)):
            return self.failed(fault)
        if task.deferrals >= config.max_deferrals:
            return self.failed(replace(fault, reason=self._given_up(fault.reason)))
        return e.Returned(**replace(self, stage=Stage.AGENT)._stopped(fault.reason), cause=fault.cause)
