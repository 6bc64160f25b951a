"""What happens to a task's worktree and refs once landing has settled its change. `gc` takes whatever is missed."""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from specdojo.checkout.worktree import Worktree
from specdojo.core import events as e
from specdojo.core.state import Task
from specdojo.errors import GitError
from specdojo.git.refs import delete_refs
from specdojo.git.replay import Commit, Replayer
from specdojo.landing.change import is_on_base
from specdojo.landing.context import Context
from specdojo.system.files import has_files
from specdojo.text.phrases import listing

_PATIENCE_SECONDS = 1


class Settled(Struct, frozen=True):
    """`task` is as it was before the event, and `below` what its change was to go on."""

    task: Task
    event: e.TaskEvent
    below: Commit | None = None


def follow_up(context: Context, settled: list[Settled]) -> None:
    needless = []
    for item in settled:
        event = item.event
        closes = isinstance(event, e.Completed | e.Rejected)
        to_mend_by_hand = isinstance(event, e.Blocked) and event.cause and event.cause.repairable
        if not (closes or to_mend_by_hand):
            continue
        with suppress(GitError, OSError), context.idle_worktree(item.task, _PATIENCE_SECONDS) as worktree:
            if worktree and closes and retire(worktree):
                needless.append(worktree.ref)
            elif worktree and to_mend_by_hand and item.below and worktree.open():
                worktree.move_onto(item.below)
    with suppress(GitError):
        delete_refs(context.git(), needless)


def retire(worktree: Worktree) -> bool:
    """Removes a closed task's worktree, unless it holds more than the change. Returns whether it is gone."""
    if has_files(worktree.path):
        if not worktree.open():
            return False
        found = worktree.snapshot()
        if (
            found.tree != worktree.baseline.submitted
            or found.left_out
            or beyond_files(worktree, found.nested)
        ):
            return False
    worktree.remove()
    return True


def beyond_files(worktree: Worktree, nested: list[str]) -> str | None:
    """A reason to keep a worktree even if the work in its files is safe elsewhere."""
    with suppress(FileNotFoundError):
        if Path.cwd().is_relative_to(worktree.path):
            return "it is the working directory"
    if (worktree.repository.folder / "locked").exists():
        return "it is locked"
    if nested:
        return f"it has work in {listing(nested)}, which is a repository of its own"
    if refs := worktree.repository.own_refs():
        return f"it has work in {listing(sorted(refs))}"
    return None


def has_work_off_base(worktree: Worktree) -> bool:
    """In its folder, or if that is gone, in what was last saved of it."""
    replayer = Replayer(worktree.theirs, worktree.layout)
    if worktree.open():
        if (found := worktree.snapshot()).nested:
            return True
        start, tree = worktree.baseline.start, found.tree
    elif has_files(worktree.path):
        return True
    elif saved := worktree.saved_work():
        start, tree = saved[0], replayer.source(saved[1]).commit.tree
    else:
        return False
    return not is_on_base(worktree, replayer.stand_in(tree, replayer.source(start).commit))
