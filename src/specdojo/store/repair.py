"""Rewrites a damaged log as a sound one that says as much of the same as it can."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, product
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct, json
from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core.evolve import evolve
from specdojo.core.machine import replay_step
from specdojo.core.state import Task
from specdojo.core.values import Cause, Change, Stage, TaskSpec
from specdojo.errors import LogError, RefusedError
from specdojo.store.log import Log, decoder, encode, sync

_STAND_IN = "stands in for an event that was lost from the log"
_TYPES = {kind.__struct_config__.tag for kind in get_args(e.AnyEvent)}


class _AnyFormat(Struct):
    type: str
    seq: int
    format: int = 0


def repair_log(log: Log) -> tuple[list[str], Path | None]:
    """Returns what was changed, and where the original is. A sound log is left as it is."""
    if not log.size():
        return [], None
    repairs: list[str] = []
    draft = log.path.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            renumbered = False
            for seq, event in enumerate(_sound_events(log, repairs), 1):
                renumbered |= event.seq != seq
                file.write(encode(replace(event, seq=seq)))
            file.flush()
            sync(file.fileno())
        if renumbered:
            repairs.append("numbered the events anew")
        if not repairs:
            return [], None
        names = (log.path.with_name(f"events.damaged-{number}.jsonl") for number in count(1))
        original = next(name for name in names if not name.exists())
        shutil.copy2(log.path, original)
        with original.open("rb") as file:
            sync(file.fileno())
        log.replace_with(draft)
        return repairs, original
    finally:
        draft.unlink(missing_ok=True)


def _sound_events(log: Log, repairs: list[str]) -> Iterator[e.Event]:
    tasks: dict[str, Task] = {}
    opened = False
    previous = b""
    with log.path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            try:
                event = decoder().decode(line)
            except ValueError as error:
                _refuse_if_newer(log, line, number, error)
                repairs.append(f"line {number}: dropped ({error})")
                continue
            if line == previous:
                repairs.append(f"line {number}: dropped (it repeats the line before)")
                continue
            previous = line
            if isinstance(event, e.Opened):
                log.check_format(event.format)
            elif not opened:
                yield e.Opened(at=event.at)
            opened = True
            if not isinstance(event, e.TaskEvent):
                yield event
            elif bridged := _bridge(tasks.get(event.task), event):
                steps, tasks[event.task] = bridged
                repairs += [
                    f"line {number}: put in a lost `{step.type}` of {event.task}" for step in steps[:-1]
                ]
                yield from steps
            else:
                repairs.append(f"line {number}: dropped (`{event.type}` fits no history of {event.task})")


def _refuse_if_newer(log: Log, line: bytes, number: int, error: ValueError) -> None:
    """A whole event with a type or a word that we don't know is no damage, and dropping it would lose what it says."""
    with suppress(ValueError):
        found = json.decode(line, type=_AnyFormat)
        log.check_format(found.format)
        if found.type not in _TYPES:
            unknown = f"is an event of the unknown type {found.type[:40]!r}"
        elif str(error).startswith("Invalid enum value"):
            unknown = f"has a value that this version doesn't know ({str(error)[:200]})"
        else:
            return
        raise LogError(
            f"{log.path}, line {number}, {unknown}. Nothing was changed. "
            "If a newer version wrote it, upgrade specdojo; if not, correct or delete the line."
        )


def _bridge(task: Task | None, event: e.TaskEvent) -> tuple[tuple[e.TaskEvent, ...], Task] | None:
    """The fewest stand-ins that make an event legal, then the event. Without them a done task would run again."""
    if task and isinstance(event, e.Added):
        return None
    for length in range(3):
        for steps in product(_stand_ins(task, event) if length else (), repeat=length):
            try:
                after = task
                for step in steps:
                    after = evolve(after, step, replay_step)
                return (*steps, event), evolve(after, event, replay_step)
            except RefusedError:
                continue
    return None


def _stand_ins(task: Task | None, event: e.TaskEvent) -> list[e.TaskEvent]:
    about: dict[str, Any] = {"at": event.at, "task": event.task, "by": e.SPECDOJO}
    run = getattr(event, "previous_run", None) or getattr(event, "run", None)
    attempts = task.attempts + 1 if task else 1
    lost = TaskSpec(prompt="", title="(its prompt was lost from the log)", human=True)
    landing: list[e.TaskEvent] = []
    if isinstance(event, e.Verified):
        run = (task and task.run) or "lost"
        landing = [e.Finished(**about, run=run, change=Change(commit=event.commit))]
    elif isinstance(event, e.Rejected | e.Included):  # or work that was turned down might land after all
        landing = [e.Blocked(**about, stage=Stage.INTEGRATION, reason=_STAND_IN, attempts=attempts - 1)]
    elif isinstance(event, e.Resumed):
        landing = [e.Returned(**about, stage=Stage.AGENT, reason=_STAND_IN, cause=Cause.VERIFY)]
    return [
        e.Added(**about, spec=lost),
        e.Claimed(**about, run=run, attempts=attempts, msg=_STAND_IN),
        e.Resumed(**about, run=run, attempts=attempts, msg=_STAND_IN),
        e.Interrupted(**about, stage=Stage.AGENT, reason=_STAND_IN, requested=True),
        *landing,
        e.Unblocked(**about, msg=_STAND_IN),
        e.Released(**about, msg=_STAND_IN),
        e.Reopened(**about, msg=_STAND_IN),
    ]
