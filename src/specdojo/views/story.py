"""Events as sentences."""

from datetime import datetime, timedelta

import click

from specdojo.core import events as e
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.values import Cause, Limit, Stall, subject_of
from specdojo.text.phrases import listing, span, spending, when
from specdojo.text.printable import one_line, printable

_SOURCES = {
    ResumeSource.COOLDOWN_POLICY: ", by the configured cooldown",
    ResumeSource.MANUAL: ", as set by hand",
}
_COLOURS = {
    **dict.fromkeys(["verified", "completed"], "green"),
    "blocked": "red",
    **dict.fromkeys(["returned", "displaced"], "yellow"),
    **dict.fromkeys(["claimed", "resumed"], "cyan"),
    **dict.fromkeys(
        ["deferred", "redeferred", "switched", "retried", "interrupted", "postponed", "held"], "yellow"
    ),
}


def verb(event: e.Event) -> str:
    """The event's type, but "deferred" for a block that will resume by itself."""
    return "deferred" if isinstance(event, e.Blocked) and event.due_at else event.type


def tell(event: e.Event, now: datetime) -> str:
    """What happened, in one or more lines, with times relative to `now`. It may hold an agent's own text."""
    story = _tell(event, now)
    if (
        isinstance(event, e.RunEnd)
        and event.report
        and (cost := spending(event.report.tokens, event.report.cost_usd))
    ):
        return f"{story}\nthe run took {span(timedelta(seconds=event.report.seconds))}: {cost}"
    return story


def _tell(event: e.Event, now: datetime) -> str:
    match event:
        case e.Added() | e.Revised():
            after = f" (after {listing(list(event.spec.after), 5)})" if event.spec.after else ""
            return f"by {event.by}: {event.spec.headline}{after}"
        case e.Switched():
            return f"to {event.by}, after {_limit(event.limit.kind)}:\n{_quoted(event.limit.message)}"
        case e.Retried(cause="repair"):
            return f"back to {event.by} to repair: {event.reason}"
        case e.Retried(cause="unfinished"):
            return f"{event.by} is asked to go on: {event.reason}"
        case e.Retried(cause="sandbox"):
            return f"{event.by} may run only `verify`, because its sandbox can't start: {event.reason}"
        case e.Retried():
            return f"{event.by} starts afresh, because its conversation is gone"
        case e.Started():
            return _started(event)
        case e.Halted(cause=Cause.QUESTION | Cause.STUCK):
            return f"{event.by} {'asks' if event.cause is Cause.QUESTION else 'is stuck'}: {event.reason}"
        case e.Halted():
            return _halted(event, now)
        case e.Returned():
            return f"for an agent to repair: {event.reason}"
        case e.Finished(change=change):
            left_out = f"; left out: {listing(change.left_out, 5)}" if change.left_out else ""
            return (
                f"by {event.by}, {'with no change' if change.empty else f'as {change.commit[:10]}'}{left_out}"
            )
        case e.Verified():
            passed = " and ".join(f"`{check}`" for check in event.checks)
            return f"passed {passed}" if passed else "with no `verify` to run"
        case e.Displaced():
            why = "must be repaired first" if event.in_turn else "it builds on"
            return f"waits for {listing(event.behind, 5)}, which {why}"
        case e.Included():
            return f"by {event.by}: {listing(event.paths, 5)}"
        case e.Rejected():
            return f"by {event.by}{_remark(event.msg)}\nits change is kept as {event.kept}"
        case e.Stopped():
            return event.reason
        case e.Completed():
            result = (
                f", landed as {event.commit[:10]}"
                if event.commit
                else ", with no change"
                if event.run
                else ""
            )
            return f"by {event.by}{result}{_remark(event.msg)}"
        case e.Unblocked():
            return f"by {event.by}, due {when(event.due_at, now) if event.due_at else 'at once'}{_remark(event.msg)}"
        case e.Remark():
            return f"by {event.by}{_remark(event.msg)}"
        case _:
            return _project_event(event, now)


def _project_event(event: e.Event, now: datetime) -> str:
    match event:
        case e.Held(limit=Limit() as limit):
            return f"{event.scope}, on {limit.kind}, until {when(limit.ends_at, now) if limit.ends_at else 'cleared'}"
        case e.Cleared(by=e.SPECDOJO):
            return f"{subject_of(event.scope)} waits no longer"
        case e.Cleared():
            return f"{event.scope}, by {event.by}"
        case e.Measured():
            return f"{event.scope}: " + ", ".join(
                f"{w.name} {w.used_percent:.0f}% used" for w in event.windows
            )
        case e.Fired():
            return f"routine {event.routine}: {event.result}"
        case e.Based():
            return f"work lands on {event.branch}"
        case e.Held(stall=Stall() as stall):
            again = f"\nit is tried again at {when(stall.retry_at, now)}" if stall.retry_at else ""
            return f"{stall.subject} waits: {stall.fault.reason}{again}"
        case e.Paused():
            return f"by {event.by}" + (f", until {when(event.until, now)}" if event.until else "")
        case e.Unpaused():
            return f"by {event.by}"
        case e.Accepting():
            return f"{listing(list(event.commits), 5)}, by {event.by}"
        case e.Accepted():
            return "the base has the work"
        case e.Aborted():
            return "the accept was undone"
        case e.Opened():
            return f"the log, in format {event.format}"
        case _:
            return ""


def _started(event: e.Started) -> str:
    if event.run is None:
        return f"by {event.by}, by hand{_remark(event.msg)}"
    if event.agent is None:
        return f"to commit the finished work ({event.via})"
    return f"by {event.by} ({', '.join(filter(None, [f'attempt {event.attempts}', event.via]))})"


def _halted(event: e.Halted, now: datetime) -> str:
    if event.kind is None:
        return event.reason
    lines = [f"{event.actor} met {_limit(event.kind)}:", _quoted(event.reason)]
    if own := event.own_limit:
        lines[0] = f"the first to be free is {event.actor}, after {_limit(event.kind)}:"
        lines[:0] = [f"{own.actor} met {_limit(own.kind)}:", _quoted(own.message)]
    source = _SOURCES.get(event.resume_source or ResumeSource.PROVIDER_RESET, "")
    if event.due_at:
        lines.append(f"resumes at {when(event.due_at, now)}{source}")
    elif event.resume_at:
        lines.append(f"resets at {when(event.resume_at, now)}; it resumes only once it is unblocked")
    else:
        lines.append("no reset time was stated; it will not resume by itself")
    return "\n".join(lines)


def _limit(kind: Kind) -> str:
    return f"a limit ({kind})"


def _quoted(words: str) -> str:
    return f'"{one_line(words)}"'


def _remark(msg: str) -> str:
    return f": {msg}" if msg else ""


def entry(event: e.Event, now: datetime, *, with_task: bool, with_date: bool) -> str:
    """The event as it is printed: its time, its verb in colour, and its story."""
    stamp = f"{event.at.astimezone():{'%Y-%m-%d %H:%M:%S' if with_date else '%H:%M:%S'}}"
    word = verb(event)
    task = (
        click.style(f"[{one_line(event.task)}] ", bold=True)
        if with_task and isinstance(event, e.TaskEvent)
        else ""
    )
    story = printable(tell(event, now)).replace("\n", "\n" + " " * (len(stamp) + 14))
    return f"{click.style(stamp, dim=True)}  {click.style(f'{word:11}', fg=_COLOURS.get(word))} {task}{story}"
