"""Whether anything is there to resume deferred tasks."""

from datetime import datetime, timedelta
from pathlib import Path

from specdojo import clock
from specdojo.core.values import State
from specdojo.workspace import Workspace

_TICK_IS_RECENT = timedelta(minutes=20)
_WAIT_IS_RECENT = timedelta(seconds=30)


def touched_at(file: Path) -> datetime | None:
    try:
        return clock.from_timestamp(file.stat().st_mtime)
    except FileNotFoundError:
        return None


def _recent(file: Path, within: timedelta) -> bool:
    at = touched_at(file)
    return at is not None and abs(clock.now() - at) <= within


def stranding_hint(workspace: Workspace) -> str | None:
    """Says so if tasks are deferred but nothing will resume them."""
    layout = workspace.layout
    if not workspace.store.read(lambda board: board.count(State.DEFERRED)):
        return None
    if _recent(layout.waiting, _WAIT_IS_RECENT):
        return None
    problem = "Tasks are deferred but nothing will resume them"
    if not any(r.enabled and r.action != "exec-auto" for r in workspace.config.routines.values()):
        return f"{problem}: no routine resumes tasks. Add one to {layout.config}, or run `specdojo exec cycle --wait`."
    if not _recent(layout.ticked, _TICK_IS_RECENT):
        return (
            f"{problem}: no scheduler has ticked lately. "
            "Run `specdojo routine install`, or `specdojo exec cycle --wait`."
        )
    return None
