"""What only a person can move on, and the command that does it."""

from datetime import datetime
from shlex import quote
from textwrap import wrap

from msgspec.structs import replace

from specdojo.core import faults
from specdojo.core.decide.endings import MAX_MESSAGE
from specdojo.core.kinds import Kind
from specdojo.core.pool import AgentPool
from specdojo.core.state import Stop, Task
from specdojo.core.values import Cause, Limit, Stage, Stall, State
from specdojo.text.phrases import count, listing, local, when
from specdojo.views.items import Item, Remedy, between, ended, item_for, remedy

_QUOTED_LINES, _ASKED_LINES = 3, 8
_QUOTE_WIDTH = 120  # status has room for two rows of each quote


def awaits_person(task: Task, now: datetime) -> bool:
    """Whether a deferred task stays so until someone acts."""
    return task.spec.human and task.stop is not None and task.stop.is_due(now)


def task_item(task: Task, holds_up: list[str], now: datetime) -> Item:
    """A blocked or cancelled task, a ready one for a person, or one that `awaits_person`."""
    item = item_for(task, f"{between(task.since, now)} ago")
    if task.state is State.CANCELLED:
        return _cancelled(item, holds_up)
    if task.stop is None or (task.spec.human and task.state is State.DEFERRED):
        item = _for_a_person(item)
    elif task.stop.cause in (Cause.QUESTION, Cause.STUCK):
        item = _asked(item, task, task.stop)
    elif task.stop.kind:
        item = _limited(item, task, task.stop, now)
    else:
        item = _failed(item, task, task.stop)
    if holds_up:
        return replace(item, outlook=f"{item.outlook} It holds up {listing(holds_up, 3)}.".strip())
    return item


def hold_item(agent: str, hold: Limit) -> Item:
    """An agent whose hold has no end."""
    return Item(
        label="held",
        name=agent,
        title=f"{hold.kind}, with no reset time",
        story=_where_met(hold),
        quotes=(hold.message,),
        outlook=f"Nothing is launched on {(hold.scope or agent).replace(':', ' ', 1)} until it is cleared.",
        remedies=(remedy("clear", "agent", "clear", agent),),
    )


def timed_hold_item(agent: str, hold: Limit, now: datetime) -> Item:
    title = f"{hold.kind} until {local(hold.ends_at or now, now)}"
    return Item(label="held", name=agent, title=title, story=_where_met(hold))


def _where_met(hold: Limit) -> str:
    return f"It was met in {hold.met_in}." if hold.met_in else ""


def _asked(item: Item, task: Task, stop: Stop) -> Item:
    lines = [row for line in stop.reason.splitlines() for row in wrap(line, _QUOTE_WIDTH)]
    answer = Remedy("answer", f"specdojo exec unblock {quote(task.id)} --msg '…'")
    rest = [remedy("read", "task", "show", task.id)] if len(lines) > _ASKED_LINES else []
    story = f"{task.actor} {'asks' if stop.cause is Cause.QUESTION else 'is stuck'}:"
    return replace(item, story=story, quotes=tuple(lines[:_ASKED_LINES]), remedies=(*rest, answer))


def _failed(item: Item, task: Task, stop: Stop) -> Item:
    story, quotes = _gist(stop.reason)
    remedies = [remedy("look", "exec", "logs", task.id)] if task.worktree else []
    if task.worktree and task.stage is Stage.INTEGRATION:  # `unblock` takes what it finds, with no agent
        remedies += [Remedy("fix", f"cd {quote(task.worktree)}"), remedy("go on", "exec", "unblock", task.id)]
    else:
        remedies.append(remedy("retry", "exec", "unblock", task.id))
    return replace(item, story=story, quotes=quotes, remedies=tuple(remedies))


def _limited(item: Item, task: Task, stop: Stop, now: datetime) -> Item:
    unblock = "exec", "unblock", task.id
    remedies = [remedy("retry", *unblock)]
    if stop.resume_at and stop.resume_at > now:
        outlook = f"It resets at {when(stop.resume_at, now)}; the task won't resume by itself."
        remedies = [remedy("schedule", *unblock, "--at", "reset")]
    elif stop.resume_at:
        outlook = f"It reset at {when(stop.resume_at, now)}, but the task won't resume by itself."
    elif stop.kind in (Kind.TIMEOUT, Kind.OOM):
        outlook = ""
        remedies[:0] = [remedy("look", "exec", "logs", task.id)] if task.worktree else []
    else:
        outlook = "No reset time was stated; the task won't resume by itself."
    story = f"{task.actor} met a limit ({stop.kind}):"
    return replace(item, story=story, quotes=(stop.reason,), outlook=outlook, remedies=tuple(remedies))


def review_item(task: Task, now: datetime) -> Item:
    left_out = task.change.left_out if task.change else ()
    item = item_for(task, ended(task, now))
    return replace(item, story=f"Left out: {listing(left_out, 3)}." if left_out else "")


def stall_item(stall: Stall, waiting: int, pool: AgentPool, example: str | None) -> Item:
    """A fault that is no task's. `example` is a task whose output shows it."""
    story, quotes = _gist(stall.fault.reason)
    outlook = "It is tried again on the next tick."
    trial_at, is_on_trial = faults.trial_at(stall, pool.config, pool.now), pool.is_on_trial(stall)
    if is_on_trial:
        outlook = "It is being tried now."
    elif trial_at and trial_at > pool.now:
        outlook = f"It is tried again at {when(trial_at.replace(microsecond=0), pool.now)}."
    part = ("--part", stall.name) if stall.scope in (faults.SETUP, faults.VERIFY) else ()
    has_output = stall.fault.cause not in (Cause.BUSY, Cause.ERROR, Cause.PROGRAM)
    remedies = [remedy("look", "exec", "logs", example, *part)] if example and has_output else []
    if stall.retry_at and not is_on_trial:
        remedies.append(remedy("try now", "exec", "retry"))
    if stall.limit and not stall.limit.ends_at:
        outlook += " With a `[cooldown]` in the configuration, such a limit blocks no task."
    is_finished = stall.scope in (faults.COMMIT, faults.VERIFY, faults.ACCEPT)
    return Item(
        label="held",
        name=stall.subject if stall.scope.startswith("account:") else stall.name,
        title=f"holds up {count(waiting, 'finished task' if is_finished else 'task')}"
        if waiting
        else "set aside",
        story=story,
        quotes=quotes,
        outlook=outlook,
        remedies=tuple(remedies),
    )


def quota_item(tasks: list[Task], now: datetime) -> Item:
    """Several tasks that an exhausted quota has blocked."""
    stops = [task.stop for task in tasks if task.stop]
    reset = max(stop.resume_at or now for stop in stops)
    names = [task.id for task in tasks]
    outlook = f"It resets at {when(reset, now)}." if reset > now else f"It reset at {when(reset, now)}."
    return Item(
        label="blocked",
        name="quota",
        title=f"holds up {count(len(tasks), 'begun task')}: {listing(names, 3)}",
        quotes=(stops[-1].reason,),
        outlook=f"{outlook} New tasks start after a reset, but these don't resume unless you say so.",
        remedies=(remedy("resume", "exec", "unblock", "--all", "--at", "reset"),),
    )


def _gist(reason: str) -> tuple[str, tuple[str, ...]]:
    """Its first line, and the end of the output that follows."""
    first, *output = [line for line in reason.splitlines() if line.strip()] or [""]
    return first[:MAX_MESSAGE], tuple(output[-_QUOTED_LINES:])


def _for_a_person(item: Item) -> Item:
    steps = (
        remedy("read", "task", "show", item.name),
        remedy("take", "exec", "claim", item.name),
        remedy("finish", "exec", "complete", item.name),
    )
    return replace(item, story="It is for a person, and ready.", remedies=steps)


def _cancelled(item: Item, holds_up: list[str]) -> Item:
    return replace(
        item,
        story=f"{listing(holds_up, 3)} can never start without it.",
        remedies=(
            remedy("reopen", "exec", "reopen", item.name),
            remedy("or drop", "exec", "cancel", holds_up[0]),
        ),
    )
