"""How an event changes the state."""

from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core.faults import COMMIT
from specdojo.core.kinds import ResumeSource
from specdojo.core.names import agent_scope
from specdojo.core.outcome import RunReport
from specdojo.core.state import Advice, Claim, Night, ProjectState, Stop, Task
from specdojo.core.values import Cause, Fault, Limit, Stage, Stall, State
from specdojo.errors import RefusedError

type Rules = Callable[[Task, e.TaskEvent], State | None]

MOST_DENIED = 50
LONGEST_PAUSE, LONGEST_NIGHT = timedelta(hours=8), timedelta(hours=36)


def evolve(task: Task | None, event: e.TaskEvent, step: Rules) -> Task:
    """The task after the event. Refuses what `step` forbids, and events of a superseded run."""
    if type(event) is e.Added:
        if task is not None:
            raise RefusedError(f"There is already a task {task.id}.")
        return Task(id=event.task, spec=event.spec, added=event.seq, since=event.at)
    if task is None:
        raise RefusedError(f"There is no task {event.task}.")
    state = step(task, event)
    if state is None:
        raise RefusedError(f"Task {task.id} is {task.state}, so it can't be {event.type}.")

    if isinstance(event, e.RunEnd) and event.report:
        task = _reported(task, event.report)
    match event:
        case e.Started():
            return _started(task, event)
        case e.Stopped():
            return _stopped(task, event, state)
        case e.Noted():
            _check_run(task, event.run)
            return task
        case e.Completed():
            _check_run(task, event.run)
            done = _at_rest(task, state, event.at, Stage.NEW)
            return replace(
                done,
                actor=event.by,
                provider=task.provider,
                commit=event.commit,
                worktree=None,
                verdict=task.verdict,
                has_landed=True,
            )
        case e.Finished() | e.Verified() | e.Displaced() | e.Included():
            return _landing(replace(task, state=state, since=event.at), event)
        case e.Rejected():
            return replace(_at_rest(task, state, event.at, Stage.NEW), worktree=None)
        case e.Reopened():
            return replace(
                _at_rest(task, state, event.at, task.stage), advice=(Advice(event.msg),) if event.msg else ()
            )
        case e.Unblocked():
            return _unblocked(task, event, state)
        case e.Released(run=str()):
            _check_run(task, event.run)
            return replace(
                _at_rest(task, state, event.at, task.stage), attempts=task.attempts - 1, advice=task.advice
            )
        case e.Revised():
            return replace(task, spec=event.spec)
        case _:
            # An agent that is stopped in mid-run leaves work that the next run must treat as the task's own.
            untouched = task.stage is Stage.NEW and task.run is None
            return _at_rest(task, state, event.at, Stage.NEW if untouched else Stage.AGENT)


def _reported(task: Task, report: RunReport) -> Task:
    verdict = report.verdict
    return replace(
        task,
        cost=task.cost + report.cost,
        denied=tuple(dict.fromkeys([*task.denied, *report.denied]))[:MOST_DENIED],
        verdict=verdict if verdict and verdict.status == "done" else task.verdict,
    )


def _check_run(task: Task, run: str | None) -> None:
    if run is not None and run != task.run:
        raise RefusedError(f"Run {run} of task {task.id} was superseded.")


def _at_rest(task: Task, state: State, at: datetime, stage: Stage) -> Task:
    return Task(
        id=task.id,
        spec=task.spec,
        added=task.added,
        since=at,
        state=state,
        stage=stage,
        worktree=task.worktree,
        attempts=task.attempts,
        cost=task.cost,
        has_landed=task.has_landed,
    )


def _remember(task: Task, conversation: str | None) -> tuple[tuple[str, str], ...]:
    """The task's conversations, once that of the run that just ended is known or known to be gone."""
    if task.claim is None or (agent := task.claim.agent) is None:
        return task.conversations
    others = tuple(pair for pair in task.conversations if pair[0] != agent)
    return (*others, (agent, conversation)) if conversation else others


def _started(task: Task, event: e.Started) -> Task:
    if isinstance(event, e.Continued) and task.claim:
        _check_run(task, event.previous_run)
        claim = replace(task.claim, run=event.run, agent=event.agent, seq=event.seq)
        was_new = task.conversation(task.claim.agent or "") is None
        task = replace(task, conversations=_remember(task, event.conversation), stage=Stage.AGENT)
        match event:
            case e.Switched(limit=limit):
                claim = replace(claim, limits=(*claim.limits, limit))
            case e.Retried(cause="repair"):
                fault = Fault(event.fault or Cause.VERIFY, event.reason)
                task = replace(task, repairs=task.repairs + 1, to_repair=fault)
            case e.Retried(cause="lost_conversation"):
                task = replace(task, restarts=task.restarts + was_new)
            case e.Retried(cause="sandbox"):
                claim = replace(claim, without_sandbox=True)
            case e.Retried(cause="unfinished"):
                task = replace(task, reminders=task.reminders + 1)
    else:
        claim = Claim(run=event.run, agent=event.agent, seq=event.seq, stop=task.stop)
    worktree = event.worktree or task.worktree
    return replace(
        task,
        state=State.DOING,
        since=event.at,
        claim=claim,
        stop=None,
        actor=event.by,
        provider=event.provider,
        attempts=event.attempts,
        worktree=worktree,
        # A claim by hand names a worktree only if there is work in it already.
        stage=Stage.AGENT if event.worktree and not event.run else task.stage,
        # Codex would go on working in the old folder, and other CLIs refuse or hang.
        conversations=task.conversations if worktree == task.worktree else (),
    )


def _stopped(task: Task, event: e.Stopped, state: State) -> Task:
    _check_run(task, event.run)
    if isinstance(event, e.Halted):
        stop = Stop(
            reason=event.reason,
            cause=event.cause or (Cause.LIMIT if event.kind else Cause.FAILURE),
            kind=event.kind,
            limit=event.limit or (task.stop.limit if task.stop else None),
            resume_at=event.resume_at,
            resume_source=event.resume_source,
            due_at=event.due_at,
            dropped=event.dropped or (),
        )
        task = replace(
            task,
            actor=event.actor,
            provider=event.provider,
            attempts=event.attempts,
            worktree=event.worktree,
            deferrals=task.deferrals + (event.due_at is not None),
            interruptions=0,
        )
    elif isinstance(event, e.Interrupted):
        stop = Stop(reason=event.reason, due_at=event.at, at_once=True)
        task = replace(task, interruptions=task.interruptions + (not event.requested))
    elif isinstance(event, e.Postponed) and event.cause:
        stop = Stop(reason=event.reason, cause=event.cause, due_at=event.at, at_once=True)
        was_not_launched = bool(task.claim and task.claim.agent and not event.report)
        task = replace(task, attempts=task.attempts - was_not_launched)
    else:
        cause = event.cause if isinstance(event, e.Returned) else None
        stop = Stop(reason=event.reason, cause=cause, due_at=event.at, at_once=True)
        task = replace(task, deferrals=task.deferrals + 1, repairs=task.repairs + (cause is Cause.VERIFY))
    if event.suspicion:
        others = (found for found in task.suspicions if found.scope != event.suspicion.scope)
        task = replace(task, suspicions=(*others, replace(event.suspicion, seq=event.seq)))
    if stop.cause is Cause.CONFLICT and task.state is State.VERIFYING:
        task = replace(task, place=task.place or event.seq)  # or later work could overtake it for ever
    if stop.cause and stop.cause.repairable:
        task = replace(task, to_repair=Fault(stop.cause, stop.reason))
    return replace(
        task,
        state=state,
        since=event.at,
        claim=None,
        stop=stop,
        stage=event.stage,
        behind=(),
        conversations=_remember(task, event.conversation) if event.conversation else task.conversations,
    )


def _landing(task: Task, event: e.Finished | e.Verified | e.Displaced | e.Included) -> Task:
    match event:
        case e.Finished():
            _check_run(task, event.run)
            return replace(
                task,
                claim=None,
                stage=Stage.INTEGRATION,
                conversations=_remember(task, event.conversation)
                if event.conversation
                else task.conversations,
                to_repair=None,
                reminders=0,
                suspicions=(),
                change=event.change,
                finished=event.seq,
                last_run=event.run,
                checks=(),
                interruptions=0,
            )
        case e.Verified():
            place = task.place or event.seq
            return replace(task, checks=event.checks, place=place, behind=(), repairs=0)
        case e.Displaced():
            return replace(task, checks=(), place=event.seq, behind=event.behind, in_turn=event.in_turn)
        case e.Included():
            stop = Stop(due_at=event.at, at_once=True)
            included = *task.included, *event.paths
            return replace(task, stop=stop, stage=Stage.INTEGRATION, included=included, behind=())


def _unblocked(task: Task, event: e.Unblocked, state: State) -> Task:
    stop = task.stop or Stop()
    msg = "" if event.by in (e.SPECDOJO, e.STANDING) else event.msg  # only a person's words are for the agent
    asked = stop.reason if stop.cause in (Cause.QUESTION, Cause.STUCK) else ""
    return replace(
        task,
        state=state,
        since=event.at,
        stop=replace(
            stop,
            unblocked_by=event.by,
            msg=event.msg,
            resume_at=event.resume_at or event.at,
            resume_source=ResumeSource.MANUAL,
            due_at=event.due_at or event.at,
            at_once=event.due_at is None,
        ),
        # A message needs an agent to read it.
        stage=Stage.AGENT if msg and task.stage is Stage.INTEGRATION else task.stage,
        advice=(*task.advice, Advice(msg, asked)) if msg else task.advice,
        reminders=0,
        waived=(*task.waived, *stop.dropped),
        # A standing permission must not go round for ever on a reset that is always past.
        deferrals=task.deferrals + 1 if event.by == e.STANDING else 0,
        restarts=0,
        interruptions=0,
        repairs=0,
    )


def evolve_by_run(project: ProjectState, claim: Claim, at: datetime, report: RunReport) -> ProjectState:
    if report.verdict:
        scope = agent_scope(claim.agent or "")
        project = replace(
            project, worked=project.worked | {scope: max(claim.seq, project.worked.get(scope, 0))}
        )
    began, night = at - timedelta(seconds=report.seconds), project.night
    if night is None or began - night.until > LONGEST_PAUSE or at - night.since > LONGEST_NIGHT:
        night = Night(began, at)
    return replace(project, night=Night(night.since, at, night.runs + 1, night.cost + report.cost))


def evolve_project(project: ProjectState, event: e.Event) -> ProjectState:
    match event:
        case e.Held(limit=Limit() as limit):
            return replace(project, holds=project.holds | {event.scope: limit})
        case e.Held(stall=Stall() as stall):
            return replace(
                project, stalls=project.stalls | {event.scope: replace(stall, seq=stall.seq or event.seq)}
            )
        case e.Cleared(by=e.SPECDOJO):
            worked = project.worked | ({event.scope: event.seq} if event.scope.startswith("project:") else {})
            return replace(project, stalls=_without(project.stalls, event.scope), worked=worked)
        case e.Cleared(scope=scope):
            holds, usage = _without(project.holds, scope), _without(project.usage, scope)
            return replace(project, holds=holds, usage=usage, stalls=_without(project.stalls, scope))
        case e.Finished():
            return replace(project, worked=project.worked | {COMMIT: event.seq})
        case e.Measured():
            return replace(project, usage=project.usage | {event.scope: event})
        case e.Fired():
            return replace(project, firings=project.firings | {event.routine: event})
        case e.Opened():
            return replace(project, format=event.format)
        case e.Paused():
            return replace(project, pause=event)
        case e.Unpaused():
            return replace(project, pause=None)
        case e.Accepting():
            return replace(project, accepting=event)
        case e.Accepted() | e.Aborted():
            return replace(project, accepting=None)
        case e.Based():
            return replace(project, base=event.branch)
        case _:
            return project


def _without[T](table: dict[str, T], key: str) -> dict[str, T]:
    return {name: value for name, value in table.items() if name != key}
