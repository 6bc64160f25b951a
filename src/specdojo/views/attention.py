"""What only a person can move on, and the command that does it."""

from datetime import datetime
from shlex import quote
from textwrap import wrap

from msgspec.structs import replace

from specdojo.core.decide.endings import MAX_MESSAGE
from specdojo.core.events import Stalled
from specdojo.core.kinds import Kind
from specdojo.core.state import Stop, Task
from specdojo.core.values import Cause, Limit, Stage, State
from specdojo.text.phrases import count, listing, when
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
        quotes=(hold.message,),
        outlook=f"Nothing is launched on {(hold.scope or agent).replace(':', ' ', 1)} until it is cleared.",
        remedies=(remedy("clear", "agent", "clear", agent),),
    )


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
        outlook = f"It reset at {when(stop.resume_at, now)}."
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


def stall_item(stall: Stalled, waiting: int, first_task: str, now: datetime) -> Item:
    """A step that fails for a cause that is no task's."""
    story, quotes = _gist(stall.fault.reason)
    later = stall.retry_at if stall.retry_at and stall.retry_at > now else None
    has_output = stall.step == "verify" and stall.fault.cause in (Cause.VERIFY, Cause.SETUP)
    return Item(
        label="stalled",
        name=stall.step,
        title=f"holds up {count(waiting, 'finished task')}",
        story=story,
        quotes=quotes,
        outlook=f"It is tried again {f'at {when(later, now)}' if later else 'on the next tick'}.",
        remedies=(remedy("look", "exec", "logs", first_task, "--part", "verify"),) if has_output else (),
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
