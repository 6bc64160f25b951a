"""Fires the routines that are due, each slot once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from msgspec import Struct, json

from specdojo import clock, locks
from specdojo.core.config import Routine
from specdojo.core.dispatch import Plan
from specdojo.core.events import Fired
from specdojo.core.names import did_you_mean
from specdojo.core.phrases import span
from specdojo.errors import InputError, SpecdojoError
from specdojo.routines.slots import due_slot, next_slot
from specdojo.runner.report import Listener, Report
from specdojo.runner.tick import carry_out
from specdojo.workspace import Workspace


class _Note(Struct):
    """A routine's last slot. It is disposable: the log has every firing that did something."""

    slot: datetime
    fired_at: datetime | None = None
    result: str | None = None


class RoutineStatus(Struct, frozen=True, kw_only=True):
    """A routine, its last firing and its next. `last_work` is the last firing that did something."""

    name: str
    action: str
    schedule: str
    enabled: bool
    last_at: datetime | None
    last_result: str | None
    last_work_at: datetime | None
    last_work: str | None
    next_at: datetime | None


@contextmanager
def _notes(workspace: Workspace) -> Iterator[dict[str, _Note]]:
    """The notes under their lock, brought up to date from the log, and saved afterwards."""
    path = workspace.layout.state / "routines.json"
    firings = workspace.store.read(lambda board: board.ledger.firings)
    with locks.holding(path.with_suffix(".lock")):
        saved, notes = b"", {}
        with suppress(OSError, ValueError):
            notes = json.decode(saved := path.read_bytes(), type=dict[str, _Note])
        for name, fired in firings.items():
            notes.setdefault(name, _Note(fired.slot, fired.at, fired.result))
        yield notes
        if (content := json.encode(notes)) != saved:
            draft = path.with_suffix(".new")
            draft.write_bytes(content)
            draft.replace(path)


def _first_note(workspace: Workspace, routine: Routine, now: datetime) -> _Note:
    """An interval is due at once. A cron expression counts from when it was written down."""
    if routine.interval:
        return _Note(now - routine.interval)
    written = clock.from_timestamp(workspace.layout.config.stat().st_mtime)
    return _Note(min(written, now - timedelta(minutes=1)))


def fire(workspace: Workspace, only: str | None, listener: Listener | None, *, dry_run: bool) -> Report:
    """Fires `only` that routine, or all that are due: as one command, so that none waits for another."""
    routines = workspace.config.routines
    if only is not None and only not in routines:
        hint = did_you_mean(only, routines) or " `specdojo routine list` shows them."
        raise InputError(f"There is no routine {only}.{hint}")
    with _notes(workspace) as notes:
        now = clock.now()
        slots = {only: now} if only else {}
        for name, routine in () if only else routines.items():
            note = notes.setdefault(name, _first_note(workspace, routine, now))
            if routine.enabled and (slot := due_slot(routine, note.slot, now)):
                slots[name] = slot
        if not dry_run:
            notes |= {name: _Note(slot, now, "running") for name, slot in slots.items()}
    if not (dry_run or only):
        workspace.layout.ticked.touch()
    return _carry_out(workspace, slots, listener, dry_run=dry_run) if slots else Report()


def _carry_out(
    workspace: Workspace, slots: dict[str, datetime], listener: Listener | None, *, dry_run: bool
) -> Report:
    plan = _plan(workspace.config.routines, list(slots))
    if dry_run:
        return carry_out(workspace, plan, dry_run=True)
    result = "interrupted"
    try:
        report = carry_out(workspace, plan, listener)
        result = " ".join(report.problems) or report.summary
        if report.events:
            fired = [
                Fired(at=clock.now(), routine=name, slot=slot, result=result) for name, slot in slots.items()
            ]
            workspace.store.append(lambda _: fired)
    except SpecdojoError as error:
        result = f"error: {error}"
        raise
    finally:
        with suppress(SpecdojoError, OSError), _notes(workspace) as notes:
            for name, slot in slots.items():
                if name in notes and notes[name].slot == slot:
                    notes[name].result = result
    return report


def _plan(routines: dict[str, Routine], names: list[str]) -> Plan:
    firing = [routines[name] for name in names]
    starters = [routine for routine in firing if routine.action != "exec-resume"]
    loop = any(routine.loop for routine in starters)
    # A loop refills each slot as it frees, so the ticks of a resuming routine would never find one.
    resumers = [*firing, *(r for r in routines.values() if loop and r.enabled and r.interval)]
    return Plan(
        resume=any(routine.action != "exec-auto" for routine in resumers),
        start=bool(starters),
        loop=loop,
        strategy=(starters or firing)[0].strategy,
        parallel=max((routine.parallel for routine in firing if routine.parallel), default=None),
        via=f"routine {', '.join(names)}",
    )


def statuses(workspace: Workspace) -> list[RoutineStatus]:
    firings = workspace.store.read(lambda board: board.ledger.firings)
    found, now = [], clock.now()
    with _notes(workspace) as notes:
        for name, routine in workspace.config.routines.items():
            note, work = notes.get(name) or _first_note(workspace, routine, now), firings.get(name)
            upcoming = now if due_slot(routine, note.slot, now) else next_slot(routine, note.slot)
            status = RoutineStatus(
                name=name,
                action=routine.action,
                schedule=_schedule(routine),
                enabled=routine.enabled,
                last_at=note.fired_at,
                last_result=note.result,
                last_work_at=work.at if work else None,
                last_work=work.result if work else None,
                next_at=upcoming if routine.enabled else None,
            )
            found.append(status)
    return found


def _schedule(routine: Routine) -> str:
    if routine.interval:
        return f"every {span(routine.interval)}"
    return f"{routine.cron} ({routine.timezone or 'local time'})"
