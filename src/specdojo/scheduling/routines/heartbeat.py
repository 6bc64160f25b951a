"""Whether anything is there to resume deferred tasks, and when nothing was."""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import json

from specdojo.core.values import Instant, State
from specdojo.scheduling.routines.demand import fires_by, takes, upcoming
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.system.layout import Layout, write_whole
from specdojo.text.phrases import count, local
from specdojo.workspace import Workspace

_TICK_IS_RECENT = timedelta(minutes=20)
_FIRST_TICK_WITHIN = timedelta(minutes=3)
_WAIT_IS_RECENT = timedelta(seconds=30)
_GAP_IS_RECENT = timedelta(hours=24)
_MOST_GAPS = 20

type _Gap = tuple[Instant, Instant]


def installation_note(layout: Layout) -> Path:
    """Written by `routine install`."""
    return layout.state / "scheduler.json"


def tick_log(layout: Layout) -> Path:
    return layout.state / "tick.log"


def touched_at(file: Path) -> datetime | None:
    try:
        return clock.from_timestamp(file.stat().st_mtime)
    except FileNotFoundError:
        return None


def _recent(file: Path, within: timedelta) -> bool:
    at = touched_at(file)
    return at is not None and abs(clock.now() - at) <= within


def is_ticking(layout: Layout) -> bool:
    """Whether a scheduler has ticked lately, or was installed too lately to have done so."""
    return _recent(layout.ticked, _TICK_IS_RECENT) or _recent(installation_note(layout), _FIRST_TICK_WITHIN)


def note_tick(workspace: Workspace) -> None:
    """Call it before the tick does any work, so that it sees what has been waiting."""
    layout = workspace.layout
    if gap := _open_gap(workspace):
        earlier = [other for other in _recent_gaps(layout) if other[0] != gap[0]]  # ticks may race
        with suppress(OSError):
            write_whole(_gaps_file(layout), json.encode([*earlier, gap][-_MOST_GAPS:]))
    layout.ticked.touch()


def gap_note(workspace: Workspace) -> str | None:
    """Tells of the times in the last day when work waited for a tick that did not come."""
    if not installation_note(workspace.layout).exists():
        return None
    now = clock.now()

    def minute(moment: datetime) -> str:
        return local(moment.replace(second=0), now)

    if gap := _open_gap(workspace):
        return f"No tick since {minute(gap[0])}: the machine was asleep or off, or the scheduler has stopped."
    if not (gaps := _recent_gaps(workspace.layout)):
        return None
    start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
    others = f", nor in {count(len(gaps) - 1, 'shorter spell')}" if len(gaps) > 1 else ""
    return f"No tick from {minute(start)} to {minute(end)}{others}: the machine was asleep or off."


def _gaps_file(layout: Layout) -> Path:
    return layout.state / "gaps.json"


def _recent_gaps(layout: Layout) -> list[_Gap]:
    with suppress(OSError, ValueError):
        gaps = json.decode(_gaps_file(layout).read_bytes(), type=list[_Gap])
        return [gap for gap in gaps if timedelta() <= clock.now() - gap[1] <= _GAP_IS_RECENT]
    return []


def _open_gap(workspace: Workspace) -> _Gap | None:
    """From the last tick until now, if that is long, and a tick would have had work well before now."""
    layout, now = workspace.layout, clock.now()
    last, lately = touched_at(layout.ticked), now - _TICK_IS_RECENT
    if last is None or last >= lately or not installation_note(layout).exists():
        return None
    routines = [routine for routine in workspace.config.routines.values() if routine.enabled]

    def was_waiting(board: Projection) -> bool:
        waits = (
            (task, max(last, task.since, (task.stop and task.stop.due_at) or last))
            for task, at in upcoming(workspace, board)
            if at <= clock.now()
        )
        return any(
            takes(routine, task) and fires_by(routine, since, lately)
            for task, since in waits
            for routine in routines
        )

    return (last, now) if workspace.store.read(was_waiting) else None


def stranding_hint(workspace: Workspace) -> str | None:
    """Says so if tasks are deferred but nothing will resume them."""
    layout = workspace.layout
    actions = {routine.action for routine in workspace.config.routines.values() if routine.enabled}

    def served(board: Projection) -> set[bool]:
        """Whether a routine would take each task. Any routine takes one that is due at once."""
        return {
            bool(actions if task.stop.at_once else actions - {"exec-auto"})
            for task in board.in_state(State.DEFERRED)
            if task.stop and not task.spec.human
        }

    answers = workspace.store.read(served)
    if not answers or _recent(layout.waiting, _WAIT_IS_RECENT):
        return None
    if not all(answers):
        cause, way_out = "no routine resumes tasks", f"Add one to {layout.config}"
    elif is_ticking(layout):
        return None
    elif installation_note(layout).exists():
        cause, way_out = "the installed scheduler has not ticked lately", f"Read {tick_log(layout)}"
    else:
        cause, way_out = "no scheduler has ticked lately", "Run `specdojo routine install`"
    return (
        f"Tasks are deferred but nothing will resume them: {cause}. "
        f"{way_out}, or run `specdojo exec cycle --wait`."
    )
