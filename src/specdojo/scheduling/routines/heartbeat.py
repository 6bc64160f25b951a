"""Whether anything is there to resume deferred tasks."""

from datetime import datetime, timedelta
from pathlib import Path

from specdojo.core.values import State
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.system.layout import Layout
from specdojo.workspace import Workspace

_TICK_IS_RECENT = timedelta(minutes=20)
_FIRST_TICK_WITHIN = timedelta(minutes=3)
_WAIT_IS_RECENT = timedelta(seconds=30)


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
