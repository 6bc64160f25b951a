"""Fires the routines that are due, each slot once."""

import sys
from contextlib import suppress
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from specdojo.core.config import Routine
from specdojo.core.decide.dispatch import RunRequest, picks
from specdojo.core.events import Fired
from specdojo.core.names import did_you_mean
from specdojo.errors import InputError, SpecdojoError
from specdojo.scheduling.report import Listener, Report
from specdojo.scheduling.routines.demand import is_needed_by_ticks, lease
from specdojo.scheduling.routines.heartbeat import note_tick
from specdojo.scheduling.routines.slots import MINUTE, Note, is_due, next_slot, open_notes
from specdojo.scheduling.tick import carry_out
from specdojo.store.projection import Projection
from specdojo.system import awake, clock
from specdojo.workspace import Workspace

_RUNNING, _INTERRUPTED, _CROWDED_OUT = "running", "interrupted", "waiting for another run to end"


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


class _Firing(Struct, frozen=True):
    """The routines that fire at one moment, each with how far it had been served before."""

    at: datetime
    routines: dict[str, datetime | None]


def fire(workspace: Workspace, only: str | None, listener: Listener | None, *, dry_run: bool) -> Report:
    """Fires `only` that routine, or all that are due: as one command, so that none waits for another."""
    routines = workspace.config.routines
    if only is not None and only not in routines:
        hint = did_you_mean(only, routines) or " `specdojo routine list` shows them."
        raise InputError(f"There is no routine {only}.{hint}")
    with open_notes(workspace, routines, save=not dry_run) as notes:
        firing = _take_slots(routines, notes, only)
    request = _request(routines, list(firing.routines)) if firing.routines else None
    if dry_run:
        return carry_out(workspace, request, dry_run=True) if request else Report()
    if only is None:
        note_tick(workspace)
    report = _carry_out(workspace, firing, request, listener) if request else Report()
    if only is None:
        _stay_awake_if_needed(workspace)
    return report


def _stay_awake_if_needed(workspace: Workspace) -> None:
    """Until the next tick. While it has runs, the runner sees to that itself."""
    if is_needed_by_ticks(workspace):
        awake.renew_lease(lease(workspace.layout))
    else:
        awake.end_lease(lease(workspace.layout))


def _take_slots(routines: dict[str, Routine], notes: dict[str, Note], only: str | None) -> _Firing:
    firing = _Firing(clock.now(), {})
    for name, routine in routines.items():
        note = notes[name]
        if not (is_due(routine, note.served, firing.at) if only is None else name == only):
            continue
        if routine.enabled or name == only:
            firing.routines[name] = note.served
            note.fired_at, note.result = firing.at, _RUNNING
        note.served = firing.at  # also while it is disabled, so that nothing is owed for that time
    return firing


def _request(routines: dict[str, Routine], names: list[str]) -> RunRequest:
    firing = [routines[name] for name in names]
    starters = [routine for routine in firing if routine.action != "exec-resume"]
    loop = any(routine.loop for routine in starters)
    # A loop starts a new run as soon as one ends, so a resuming routine's own ticks would never find room.
    resumers = [*firing, *(routine for routine in routines.values() if loop and routine.enabled)]
    return RunRequest(
        resume=any(routine.action != "exec-auto" for routine in resumers),
        start=bool(starters),
        loop=loop,
        strategy=(starters or firing)[0].strategy,
        parallel=max((routine.parallel for routine in firing if routine.parallel), default=None),
        via=f"routine {', '.join(names)}",
    )


def _carry_out(
    workspace: Workspace, firing: _Firing, request: RunRequest, listener: Listener | None
) -> Report:
    result = _INTERRUPTED
    try:
        report = carry_out(workspace, request, listener)
        result = " ".join(report.problems) or report.summary
        if report.events:
            fired = [
                Fired(at=clock.now(), routine=name, slot=firing.at, result=result) for name in firing.routines
            ]
            workspace.store.append(lambda _: fired)
        elif _crowded_out(workspace, request):
            result = _CROWDED_OUT
    except SpecdojoError as error:
        result = f"error: {error}"
        raise
    finally:
        with suppress(SpecdojoError, OSError):
            _note_result(workspace, firing, result)
    return report


def _crowded_out(workspace: Workspace, request: RunRequest) -> bool:
    """Whether only the runs of other commands kept the request from starting a task."""

    def query(board: Projection) -> bool:
        pool = workspace.pool(board)
        if not pool.running:
            return False
        pool.load.clear()  # as if those runs had ended
        return any(picks(board, pool, replace(request, parallel=sys.maxsize)))

    return workspace.store.read(query)


def _note_result(workspace: Workspace, firing: _Firing, result: str) -> None:
    with open_notes(workspace, workspace.config.routines) as notes:
        for name, served_before in firing.routines.items():
            if (note := notes.get(name)) and note.fired_at == firing.at:
                note.result = result
                if result == _CROWDED_OUT:  # or a nightly routine would lose its night to one long run
                    note.served = served_before


def statuses(workspace: Workspace) -> list[RoutineStatus]:
    firings, running = workspace.store.read(lambda board: (board.project.firings, board.running()))
    routines, now = workspace.config.routines, clock.now()

    def status(name: str, note: Note) -> RoutineStatus:
        routine, work = routines[name], firings.get(name)
        was_killed = note.result == _RUNNING and not running and now - (note.fired_at or now) > MINUTE
        upcoming = next_slot(routine, note.served) if note.served else now
        return RoutineStatus(
            name=name,
            action=routine.action,
            schedule=note.schedule,
            enabled=routine.enabled,
            last_at=note.fired_at,
            last_result=_INTERRUPTED if was_killed else note.result,
            last_work_at=work.at if work else None,
            last_work=work.result if work else None,
            next_at=max(upcoming, now) if upcoming and routine.enabled else None,
        )

    with open_notes(workspace, routines, save=False) as notes:
        return [status(name, note) for name, note in notes.items()]
