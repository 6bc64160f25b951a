"""Whether a change can go on a stack, and if not, what it lacks."""

from collections.abc import Mapping

from msgspec import Struct

from specdojo.core.decide import landing
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault
from specdojo.git.command import Git
from specdojo.git.replay import Commit, Replayer
from specdojo.landing.change import TRAILER
from specdojo.landing.on_base import files_of
from specdojo.landing.stack import Stack
from specdojo.store.store import Store


class Conflict(Struct, frozen=True):
    paths: list[str]


class Missing(Struct, frozen=True):
    """The change needs these below it. With `in_turn`, only because their repairs would undo its own."""

    tasks: list[Task]
    in_turn: bool = False


class OnBase(Struct, frozen=True):
    """The base has it already."""

    commit: str


type Misfit = Conflict | Missing | OnBase | Fault


def change_of(task: Task) -> str:
    assert task.change is not None
    return task.change.commit


class Fitter:
    """`tasks` has the open tasks with a change. `published` has the replays that are known to fit."""

    def __init__(self, git: Git, replayer: Replayer, store: Store) -> None:
        self.git = git
        self.replayer = replayer
        self._store = store
        self.tasks: dict[str, Task] = {}
        self.published: Mapping[tuple[str, str], Commit] = {}

    def needs(self, task: Task) -> list[Task]:
        return (
            self._store.read(lambda board: landing.needs(board, task))
            if task.spec.after or task.behind
            else []
        )

    def fit(self, stack: Stack, task: Task) -> Misfit | None:
        """Puts the task's change on top, or says why it can't be."""
        if needed := self.needs(task):
            present = {entry.task for entry in stack.entries}
            if missing := [other for other in needed if other.id not in present]:
                return Missing(missing, task.in_turn and all(other.id in task.behind for other in missing))
        change, tip = change_of(task), stack.tip
        if known := self.published.get((change, tip.id)):
            stack.add(task.id, change, known)
            return None
        self.replayer.read_with_parents([change])
        if self.replayer.read([change]) == [None]:
            return Fault(Cause.ERROR, "its commit is gone from the repository. Unblock it to commit it again")

        replayed = self.replayer.replay(change, tip)
        if not isinstance(replayed, Commit):
            return self._awaited_in_conflict(stack, task, replayed.conflicts) or Conflict(replayed.conflicts)
        absent = self.built_on_absent(stack, task)
        if absent and (undone := self.touching(absent, self._dropped(change, tip, replayed))):
            return Missing(undone)
        adds_nothing = replayed == tip and task.change and not task.change.empty
        if adds_nothing and self.replayer.replay(change, stack.base) == stack.base:
            return OnBase(stack.base.id)
        stack.add(task.id, change, replayed)
        return None

    def _absent(self, stack: Stack, task: Task) -> list[Task]:
        """The tasks whose place is before this one's, but that are not in the stack."""
        present = {task.id, *(entry.task for entry in stack.entries)}
        placed = [t for t in self.tasks.values() if t.place and t.change and t.id not in present]
        return [other for other in placed if task.place is None or (other.place or 0) < task.place]

    def _may_wait_for(self, task: Task, others: list[Task]) -> list[Task]:
        return self._store.read(lambda board: [t for t in others if landing.may_wait_for(board, task, t)])

    def built_on_absent(self, stack: Stack, task: Task) -> list[Task]:
        """Those that were below the task when its change was made, and are not now."""
        if not (absent := self._absent(stack, task)):
            return []
        trailers = f"--format=%(trailers:key={TRAILER},valueonly)"
        below = self.git.attempt("log", trailers, f"{change_of(task)}^", f"^{stack.base.id}", "--").out.split(
            "\n"
        )
        return self._may_wait_for(task, [other for other in absent if other.id in below])

    def _awaited_in_conflict(self, stack: Stack, task: Task, paths: list[str]) -> Missing | None:
        if built_on := self.touching(self.built_on_absent(stack, task), paths):
            return Missing(built_on)
        ahead = self.touching(list(filter(landing.is_coming_back, self._absent(stack, task))), paths)
        # The last of them waits for the others.
        return Missing(last, in_turn=True) if (last := self._may_wait_for(task, ahead)[-1:]) else None

    def _dropped(self, change: str, onto: Commit, replayed: Commit) -> list[str]:
        """Where the replay left something out, as it does with a hunk that undoes what isn't there."""
        source = self.replayer.source(change)
        reverse = self.replayer.stand_in(
            self.replayer.source(source.parent or change).commit.tree, source.commit
        )
        return self.git.differences(onto.tree, self.replayer.merge(replayed, change, reverse).tree)

    def touching(self, tasks: list[Task], paths: list[str]) -> list[Task]:
        files = files_of(self.git, [change_of(task) for task in tasks]) if tasks and paths else {}
        return [task for task in tasks if not files.get(change_of(task), set()).isdisjoint(paths)]
