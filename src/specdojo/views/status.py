"""Tasks and agents as people and programs are shown them."""

from datetime import datetime
from shlex import quote

from msgspec import Struct

from specdojo.core import faults
from specdojo.core.decide.landing import awaited_for_repair
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.outcome import Window
from specdojo.core.pool import AgentPool, account_scope, steps_needed
from specdojo.core.state import Stop, Task, TaskQueries
from specdojo.core.values import Cause, Limit, Stage, Stall, State
from specdojo.text.phrases import listing, local, when

BY_URGENCY = (
    State.BLOCKED,
    State.REVIEW,
    State.DOING,
    State.VERIFYING,
    State.DEFERRED,
    State.TODO,
    State.DONE,
    State.CANCELLED,
)

_NO_STOP = Stop()


class TaskStatus(Struct, frozen=True, kw_only=True, gc=False):
    """Where a task stands. A field that doesn't apply is None.

    Attributes:
        ready: it is `todo`, and its dependencies are in review or done.
        actor: who holds it, is waited for, or finished it.
        cause: why it stopped, for programs.
        kind: the limit that stopped it.
        resume_at: when that limit ends, exactly as stated.
        due_at: when it may be resumed.
        auto_resume: it will be resumed without a person.
        attempts: how many times an agent or a person has started on it.
        reason: why it stopped, or what it waits for.
        waiting_for: what keeps it from starting, other than its own due time.
        since: when it came into its state.
        run: the id of the run in progress.
        commit: where its work landed.
        summary: the words of the agent that called it done.
        tokens: how many its runs have used, as far as their CLIs tell.
        cost_usd: what they have cost, likewise.
    """

    id: str
    state: State
    ready: bool
    actor: str | None
    provider: str | None
    cause: Cause | None
    kind: Kind | None
    resume_at: datetime | None
    resume_source: ResumeSource | None
    due_at: datetime | None
    auto_resume: bool | None
    attempts: int
    worktree: str | None
    reason: str | None
    waiting_for: str | None
    title: str
    human: bool
    after: tuple[str, ...]
    since: datetime
    run: str | None
    commit: str | None
    summary: str | None
    tokens: int | None
    cost_usd: float | None

    def why_not_started(self, now: datetime) -> str:
        if self.waiting_for:
            return f"Task {self.id} waits for {self.waiting_for}."
        unblock = f"`specdojo exec unblock {quote(self.id)}`"
        match self.state:
            case State.DEFERRED if self.due_at and self.due_at > now:
                return (
                    f"Task {self.id} is deferred until {when(self.due_at, now)}. {unblock} makes it due now."
                )
            case State.BLOCKED:
                return f"Task {self.id} is blocked: {self.reason}\n{unblock} makes it due."
            case State.REVIEW:
                return f"Task {self.id} is finished. `specdojo review accept {quote(self.id)}` lands it."
            case State.VERIFYING:
                return f"Task {self.id} is finished, and is being verified."
            case State.DOING:
                return f"Task {self.id} is claimed by {self.actor}."
            case State.DONE | State.CANCELLED:
                return f"Task {self.id} is {self.state}. `specdojo exec reopen {quote(self.id)}` queues it again."
            case _:
                return f"Task {self.id} can't start now: {self.reason or 'no slot is free'}."


class AgentStatus(Struct, frozen=True, kw_only=True):
    """An agent, and whether it can be launched.

    Attributes:
        running: how many runs it has.
        hold: the limit that holds it.
        stall: the fault for which it is set aside.
        reason: why it takes no new task.
        usage: the windows that its account last reported, at `usage_at`.
    """

    name: str
    provider: str
    account: str
    enabled: bool
    running: int
    hold: Limit | None
    stall: Stall | None
    reason: str | None
    usage: tuple[Window, ...]
    usage_at: datetime | None


class Backlog(Struct, frozen=True, kw_only=True):
    """What is left, in brief.

    Attributes:
        running: the tasks that have a run.
        next_deferred: the deferred task that is due first.
        paused: why nothing is started, if nothing is.
        to_review: how many tasks wait for a yes.
        ready: how many agent tasks could start.
        ready_wait_for: what keeps all of those from starting, if anything does.
    """

    running: list[str]
    next_deferred: TaskStatus | None
    paused: str | None
    to_review: int
    ready: int
    ready_wait_for: str | None


_SET_ASIDE = {
    Cause.LOGIN: "not logged in",
    Cause.NETWORK: "no connection",
    Cause.PROGRAM: "its program is missing",
    Cause.FAILURE: "the same error on several tasks",
    Cause.LIMIT: "a limit with no time",
}


def pause_note(pool: AgentPool) -> str | None:
    if not pool.is_paused:
        return None
    pause = pool.project.pause if _is_paused_by_hand(pool) else None
    ends_at = pause.until if pause else pool.opens_at
    until = f" until {when(ends_at.replace(microsecond=0), pool.now)}" if ends_at else ""
    if pause:
        hours = f" Work starts only within the hours {pool.config.hours}." if pool.config.hours else ""
        return f"Paused{until}. `specdojo unpause` ends that.{hours}"
    return f"Outside the hours {pool.config.hours}, nothing is started{until}."


def _is_paused_by_hand(pool: AgentPool) -> bool:
    return (pause := pool.project.pause) is not None and (pause.until is None or pause.until > pool.now)


def reason_of(task: Task) -> str:
    stop = task.stop or _NO_STOP
    if stop.unblocked_by:
        return f"unblocked by {stop.unblocked_by}" + (f": {stop.msg}" if stop.msg else "")
    return stop.reason


class Describer:
    """Describes any number of tasks at one moment."""

    def __init__(self, board: TaskQueries, pool: AgentPool) -> None:
        self._board = board
        self._pool = pool
        self._waits: dict[tuple[tuple[str, ...], bool], str | None] = {}

    def task(self, task: Task) -> TaskStatus:
        stop = task.stop or _NO_STOP
        todo = task.state is State.TODO
        unmet = self._board.unmet(task.id) if todo and task.spec.after else []
        waiting_for = listing(unmet, 5) if unmet else self.waiting_for(task)
        return TaskStatus(
            id=task.id,
            state=task.state,
            ready=todo and not unmet,
            actor=task.actor,
            provider=task.provider,
            cause=stop.cause,
            kind=stop.kind,
            resume_at=stop.resume_at,
            resume_source=stop.resume_source,
            due_at=stop.due_at,
            auto_resume=(task.state is State.DEFERRED and not task.spec.human) if task.stop else None,
            attempts=task.attempts,
            worktree=task.worktree,
            reason=reason_of(task) or (waiting_for and f"waits for {waiting_for}"),
            waiting_for=waiting_for,
            title=task.spec.headline,
            human=task.spec.human,
            after=task.spec.after,
            since=task.since,
            run=task.run,
            commit=task.commit,
            summary=(task.verdict and task.verdict.summary) or None,
            tokens=task.cost.tokens,
            cost_usd=task.cost.cost_usd,
        )

    def waiting_for(self, task: Task, *, once_due: bool = False) -> str | None:
        if others := task.behind or awaited_for_repair(self._board, task):
            return f"{listing(others, 5)} to be back in review"
        if task.state is State.VERIFYING and (stall := self._pool.project.stalls.get(faults.VERIFY)):
            return f"verify to work: {stall.fault.reason.partition('\n')[0]}"
        if task.state is State.REVIEW and (stall := self._pool.project.stalls.get(faults.ACCEPT)):
            return f"the base to be clear: {stall.fault.reason}"
        due = once_due or (task.stop is not None and task.stop.is_due(self._pool.now))
        if not (task.state is State.TODO or due):
            return None
        if task.spec.human:
            return "a person"
        if self._pool.is_paused:
            return (
                "the pause to end"
                if _is_paused_by_hand(self._pool)
                else f"its hours, {self._pool.config.hours}"
            )
        if stall := next(filter(None, map(self._pool.project.stalls.get, steps_needed(task))), None):
            return f"{stall.name} to work: {stall.fault.reason.partition('\n')[0]}"
        if task.stop and task.stage is Stage.INTEGRATION:
            return None
        return self.awaited_agents(task.spec.agents, new_work=not due)

    def awaited_agents(self, wanted: tuple[str, ...], *, new_work: bool) -> str | None:
        """What a task with these `agents` waits for, if none of them is available."""
        key = wanted, new_work
        if key not in self._waits:
            names = self._pool.eligible(wanted)
            reasons = [_unavailable(self._pool, name, new_work=new_work) for name in names]
            held = ", or ".join(f"{name} ({reason})" for name, reason in zip(names, reasons, strict=True))
            self._waits[key] = (held or "an agent to be enabled") if all(reasons) else None
        return self._waits[key]

    def agent(self, name: str) -> AgentStatus:
        pool = self._pool
        agent = pool.config.agents[name]
        report = pool.project.usage.get(account_scope(pool.config, name))
        return AgentStatus(
            name=name,
            provider=agent.provider,
            account=agent.account_name,
            enabled=agent.enabled,
            running=pool.load[name],
            hold=pool.hold(name),
            stall=pool.stall(name),
            reason=_unavailable(pool, name, new_work=True) if agent.enabled else "disabled",
            usage=report.windows if report else (),
            usage_at=report.at if report else None,
        )


def why_set_aside(stall: Stall) -> str:
    return _SET_ASIDE.get(stall.fault.cause, "an error")


def _unavailable(pool: AgentPool, name: str, *, new_work: bool) -> str | None:
    if hold := pool.hold(name):
        where = f", met in {hold.met_in}" if hold.met_in else ""
        return f"{hold.kind} until {local(hold.ends_at, pool.now) if hold.ends_at else 'cleared'}{where}"
    if stall := pool.stall(name):
        trial = faults.trial_at(stall, pool.config, pool.now)
        again = (
            f", tried again at {local(trial.replace(microsecond=0), pool.now)}"
            if trial and trial > pool.now
            else ""
        )
        return f"{why_set_aside(stall)}{again}"
    if new_work and (window := pool.reserved(name)) and window.resets_at:
        used = f"{window.used_percent:.0f}% of its {window.name} window used"
        return f"{used}, over stop_at_percent until {local(window.resets_at, pool.now)}"
    return None
