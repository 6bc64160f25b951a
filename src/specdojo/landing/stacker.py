"""Keeps the review stack, `refs/specdojo/review`, on the base, and logs what becomes of the changes that don't fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core.decide import landing
from specdojo.core.decide.endings import Ending
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault, Stage, State
from specdojo.errors import GitError
from specdojo.git.command import Git
from specdojo.git.fast_forward import FastForward
from specdojo.git.refs import keep, set_ref
from specdojo.git.replay import Commit, Replayer
from specdojo.landing import aftermath
from specdojo.landing.context import Context
from specdojo.landing.fitting import Conflict, Fitter, Misfit, Missing, OnBase
from specdojo.landing.on_base import held_changes
from specdojo.landing.published import REVIEW
from specdojo.landing.stack import Stack
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.text.phrases import listing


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


class Stacker(Fitter):
    """Its `tasks` are in the stack's order, as of the last `restack`."""

    def __init__(self, context: Context, git: Git) -> None:
        super().__init__(git, Replayer(git, context.layout), context.store)
        self.context = context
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
            self.published = {(entry.change, below.id): entry.commit for below, entry in pairs}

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
            if dropped := [other for other in self.needs(task) if other.state is State.CANCELLED]:
                self.turn_back(task, Missing(dropped), stack)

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
                if self.replayer.replay(changes[task], base) != base:  # edited since, so we may be wrong
                    keep(self.git, self.context.layout.common, task, changes[task])
                self.turn_back(self.tasks[task], OnBase(commit), old)

    def _as_it_was(self, changes: dict[str, str], base: Commit) -> Stack | None:
        """The stack on the base that its first change was made for."""
        if (fork := self.git.merge_base(base.id, f"{next(iter(changes.values()))}^")) is None:
            return None
        old = Stack(self.replayer.source(fork).commit)
        for task, change in changes.items():
            is_stacked = fork != base.id and self.tasks[task].state is State.REVIEW
            if is_stacked and isinstance(replayed := self.replayer.replay(change, old.tip), Commit):
                old.add(task, change, replayed)
        return old

    def turn_back(self, task: Task, misfit: Misfit, below: Stack) -> None:
        """Logs what becomes of a change that can't go on `below`, unless the task has moved on meanwhile."""

        def decide(board: Projection) -> Sequence[e.TaskEvent]:
            pool, present = self.context.pool(board), board.find(task.id)
            if not present or (present.change, present.state) != (task.change, task.state) or present.run:
                return []
            end = Ending(task=present, by=e.SPECDOJO, at=pool.now, stage=Stage.INTEGRATION)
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
                    return [replace(end.failed(Fault(Cause.DEPENDENCY, why)), dropped=tuple(gone))]
                case Missing(tasks, in_turn):
                    return landing.displaced(present, tasks, end.at, in_turn=in_turn)
                case Conflict(paths):
                    why = f"its change no longer applies: there is a conflict in {listing(paths)}"
                    return [end.returned(pool, Fault(Cause.CONFLICT, self.context.reason(why)))]
                case Fault():
                    return [end.returned(pool, misfit)]

        for event in self.context.append(decide):
            self.settled.append(aftermath.Settled(task, event, below.tip))
            self.tasks[task.id] = self.context.workspace.task(task.id)

    def below(self, task: Task) -> Commit:
        """What a task is to work on: the whole stack, or the part of it below a place that the task keeps."""
        stack = self.restack()
        if task.place is None:
            return stack.tip
        return stack.first(
            sum((self.tasks[entry.task].place or 0) < task.place for entry in stack.entries)
        ).tip
