"""Keeps the review stack, `refs/specdojo/review`, on the base, and logs what becomes of the changes that don't fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from specdojo.core import events as e
from specdojo.core.decide import landing
from specdojo.core.decide.endings import Ending
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault, Stage, State
from specdojo.errors import GitError
from specdojo.git.command import Git
from specdojo.git.fast_forward import FastForward
from specdojo.git.refs import set_ref
from specdojo.git.replay import Commit, Replayer
from specdojo.landing import aftermath
from specdojo.landing.change import TRAILER
from specdojo.landing.context import Context
from specdojo.landing.on_base import files_of, held_changes
from specdojo.landing.published import REVIEW
from specdojo.landing.stack import Stack
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.text.phrases import listing


class Conflict(Struct, frozen=True):
    paths: list[str]


class Missing(Struct, frozen=True):
    """The change needs these below it."""

    tasks: list[Task]


class OnBase(Struct, frozen=True):
    """The base has it already."""

    commit: str


type Misfit = Conflict | Missing | OnBase | Fault


@contextmanager
def stacking(context: Context) -> Iterator[Stacker]:
    """Holds the stack's lock. Worktrees are seen to afterwards, since that may take a while."""
    stacker = None
    try:
        with context.locked(context.layout.stack_lock) as git:
            yield (stacker := Stacker(context, git))
    finally:
        if stacker:
            aftermath.follow_up(context, stacker.settled)


def change_of(task: Task) -> str:
    assert task.change is not None
    return task.change.commit


class Stacker:
    """`tasks` has the open tasks with a change, in the stack's order, as of the last `restack`."""

    def __init__(self, context: Context, git: Git) -> None:
        self.context = context
        self.git = git
        self.replayer = Replayer(git, context.layout)
        self.tasks: dict[str, Task] = {}
        self.settled: list[aftermath.Settled] = []

    def restack(self) -> Stack:
        """The base plus every change in review. Only what has moved is replayed."""
        context = self.context
        with suppress(GitError):  # that stalls the next accept, and nothing else
            self.settle_accept()
        found, published = self.replayer.read([f"refs/heads/{context.base}", REVIEW])
        if found is None:
            raise GitError(context.workspace.base_problem(context.base) or f"{context.base} can't be read.")
        saved = Stack.saved(context.layout)
        if saved and not (published and published.commit == saved.tip):
            saved = None  # nothing has kept its commits from git's gc
        if saved:
            pairs = zip(saved.commits, saved.entries, strict=False)
            self.replayer.replayed |= {(entry.change, below.id): entry.commit for below, entry in pairs}

        stack = Stack(found.commit)
        self._read_tasks()
        if self.tasks and not (saved and saved.base == stack.base):
            self._complete_held(saved, stack.base)
        for task in [task for task in self.tasks.values() if task.state is State.REVIEW]:
            if misfit := self.fit(stack, task):
                self.turn_back(task, misfit, stack)
        self._block_orphans(stack)
        if not (published and published.commit == stack.tip):
            set_ref(self.git, context.layout.common, REVIEW, stack.tip.id)
        if stack != saved:
            stack.save(context.layout)
        return stack

    def settle_accept(self) -> list[e.Completed]:
        """Finishes or undoes the accept that was begun last, if it has not ended: ours, or a dead command's."""
        context = self.context
        if (intent := context.store.read(lambda board: board.project.accepting)) is None:
            return []
        checkout = Path(intent.checkout) if Path(intent.checkout).is_dir() else context.layout.root
        move = FastForward(self.git, context.layout, intent.branch, intent.old, intent.new, checkout)
        if not (intent.new == intent.old or move.settle()):
            context.append(lambda _: [e.Aborted(at=clock.now())])
            return []
        before = {name: context.workspace.task(name) for name in intent.commits}
        events = context.append(lambda board: landing.accepted(board, intent, clock.now()))
        completed = [event for event in events if isinstance(event, e.Completed)]
        self.settled += [aftermath.Settled(before[event.task], event) for event in completed]
        return completed

    def _block_orphans(self, stack: Stack) -> None:
        """A change that is yet to be verified never will be, if a task in its `after` was dropped."""
        for task in [
            task for task in self.tasks.values() if task.state is State.VERIFYING and task.spec.after
        ]:
            if dropped := [other for other in self._needs(task) if other.state is State.CANCELLED]:
                self.turn_back(task, Missing(dropped), stack)

    def _needs(self, task: Task) -> list[Task]:
        return self.context.store.read(lambda board: landing.needs(board, task))

    def _read_tasks(self) -> None:
        tasks = self.context.store.read(Projection.with_changes)
        self.tasks = {task.id: task for task in landing.in_stack_order(tasks)}

    def _complete_held(self, saved: Stack | None, base: Commit) -> None:
        changes = {
            t.id: t.change.commit for t in self.tasks.values() if t.change and not (t.change.empty or t.run)
        }
        self.replayer.read_with_parents(changes.values())
        sources = self.replayer.read(changes.values())
        changes = {
            task: change for (task, change), known in zip(changes.items(), sources, strict=True) if known
        }
        if changes and (old := saved or self._as_it_was(changes, base)):
            for task, commit in held_changes(self.git, self.replayer, old, base, changes).items():
                self.turn_back(self.tasks[task], OnBase(commit), old)

    def _as_it_was(self, changes: dict[str, str], base: Commit) -> Stack | None:
        """The stack on the base that its first change was made for."""
        if (fork := self.git.merge_base(base.id, f"{next(iter(changes.values()))}^")) is None:
            return None
        old = Stack(self.replayer.source(fork).commit)
        for task, change in changes.items():
            if fork != base.id and self.tasks[task].state is State.REVIEW:
                old.push(self.replayer, task, change)
        return old

    def fit(self, stack: Stack, task: Task) -> Misfit | None:
        """Puts the task's change on top, or says why it can't be."""
        if task.spec.after or task.behind:
            below = {entry.task for entry in stack.entries}
            if missing := [other for other in self._needs(task) if other.id not in below]:
                return Missing(missing)
        change, tip = change_of(task), stack.tip
        if (change, tip.id) not in self.replayer.replayed:
            self.replayer.read_with_parents([change])
            if self.replayer.read([change]) == [None]:
                return Fault(
                    Cause.ERROR, "its commit is gone from the repository. Unblock it to commit it again"
                )
        if conflict := stack.push(self.replayer, task.id, change):
            return Conflict(conflict.conflicts)
        adds_nothing = stack.tip == tip and task.change and not task.change.empty
        if adds_nothing and self.replayer.replay(change, stack.base) == stack.base:
            stack.entries.pop()
            return OnBase(stack.base.id)
        return None

    def turn_back(self, task: Task, misfit: Misfit, below: Stack) -> None:
        """Logs what becomes of a change that can't go on `below`, unless the task has moved on meanwhile."""
        awaited = self._awaited(task, misfit, below)

        def decide(board: Projection) -> Sequence[e.TaskEvent]:
            pool, present = self.context.pool(board), board.find(task.id)
            if not present or (present.change, present.state) != (task.change, task.state) or present.run:
                return []
            end = Ending(task=present, by=e.SPECDOJO, at=pool.now, stage=Stage.INTEGRATION)
            behind = tuple(other.id for other in awaited if landing.may_wait_for(board, present, other))
            match misfit:
                case OnBase(commit):
                    msg = f"{self.context.base} has its change"
                    return [e.Completed(at=end.at, task=task.id, by=e.SPECDOJO, commit=commit, msg=msg)]
                case Missing(tasks) if gone := [
                    other.id for other in tasks if other.state is State.CANCELLED
                ]:
                    why = (
                        f"it comes after {listing(gone)}, which was dropped. Unblock it to go on without that"
                    )
                    return [end.failed(Fault(Cause.DEPENDENCY, why))]
                case Missing(tasks):
                    return landing.displaced(present, tuple(other.id for other in tasks), end.at)
                case _ if behind:
                    return landing.displaced(present, behind, end.at)
                case Conflict(paths):
                    why = f"its change no longer applies: there is a conflict in {listing(paths)}"
                    return [end.returned(pool, Fault(Cause.CONFLICT, self.context.reason(why)))]
                case Fault():
                    return [end.returned(pool, misfit)]

        for event in self.context.append(decide):
            self.settled.append(aftermath.Settled(task, event, below.tip))
            self.tasks[task.id] = self.context.workspace.task(task.id)

    def _awaited(self, task: Task, misfit: Misfit, below: Stack) -> list[Task]:
        """The tasks that were below this one when it was made, have left the stack, and may be all that it lacks."""
        present = {entry.task for entry in below.entries} | {task.id}
        out = [other for other in self.tasks.values() if other.id not in present and other.change]
        if not (
            out and (isinstance(misfit, Conflict) or (isinstance(misfit, Fault) and misfit.cause.repairable))
        ):
            return []
        trailers = f"--format=%(trailers:key={TRAILER},valueonly)"
        built_on = self.git.attempt(
            "log", trailers, f"{change_of(task)}^", f"^{below.base.id}", "--"
        ).out.split("\n")
        out = [other for other in out if other.id in built_on and other.state is not State.REVIEW]
        return self.touching(out, misfit.paths) if isinstance(misfit, Conflict) else out

    def touching(self, tasks: list[Task], paths: list[str]) -> list[Task]:
        files = files_of(self.git, [change_of(task) for task in tasks]) if tasks else {}
        return [task for task in tasks if not files.get(change_of(task), set()).isdisjoint(paths)]

    def below(self, task: Task) -> Commit:
        """What a task is to work on: the whole stack, or the part of it below a place that the task keeps."""
        stack = self.restack()
        if task.place is None:
            return stack.tip
        return stack.first(
            sum((self.tasks[entry.task].place or 0) < task.place for entry in stack.entries)
        ).tip
