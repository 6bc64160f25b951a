"""Chooses what takes each free slot, and claims it."""

from collections.abc import Sequence

from specdojo.core.decide import dispatch
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.events import Claimed, Event, Started
from specdojo.core.state import Task
from specdojo.execution.run import new_run_id
from specdojo.landing.context import Context
from specdojo.scheduling import programs
from specdojo.store.projection import Projection
from specdojo.system import locks

RECHECK_SECONDS = 5


class Dispatcher:
    def __init__(self, context: Context, request: RunRequest) -> None:
        self.context = context
        self.request = request
        self._store = context.workspace.store
        self._layout = context.workspace.layout
        self._taken: set[str] = set()
        self._started_new = False

    def claim(self) -> tuple[Started, Task, int] | None:
        """Claims the best task for a free slot. Returns it with the descriptor of its lock."""
        held: list[int] = []

        def release() -> None:
            while held:
                locks.release(held.pop())

        def decide(board: Projection) -> Sequence[Event]:
            release()
            pool = self.context.pool(board)
            for pick in dispatch.picks(board, pool, self.request):
                task = pick.task
                if held_back := programs.missing(pool, pick.agent, self._layout.root):
                    return held_back
                # The lock is taken before the claim can be seen, so that the run never looks abandoned.
                if (
                    self._wanted(task)
                    and (lock := locks.try_lock(self._layout.task_lock(task.id))) is not None
                ):
                    held.append(lock)
                    worktree = str(self._layout.worktree(task.id, task.worktree))
                    return [
                        dispatch.start(pick, pool, run=new_run_id(), worktree=worktree, via=self.request.via)
                    ]
            return []

        try:
            while (events := self._store.append(decide)) and not isinstance(events[0], Started):
                self.context.announce(events[0])
            for event in (event for event in events if isinstance(event, Started)):
                self._taken.add(event.task)
                self._started_new |= isinstance(event, Claimed)
                task = self.context.workspace.task(event.task)
                if task.run == event.run:
                    return event, task, held.pop()
            return None
        finally:
            release()

    def _wanted(self, task: Task) -> bool:
        return self.request.loop or task.id not in self._taken

    def allow_again(self, task_id: str) -> None:
        """A repair, or a turn with another agent, is part of taking a task once."""
        self._taken.discard(task_id)

    def end_round(self) -> None:
        if self._started_new:
            self.request = self.request.after_round()
