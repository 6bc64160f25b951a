"""Chooses what takes each free slot, and claims it."""

import time

from specdojo.core.decide import dispatch
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.events import Claimed, Started
from specdojo.core.state import Task
from specdojo.execution.run import new_run_id
from specdojo.landing.context import Context
from specdojo.scheduling.survey import Survey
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
        self._take_survey()

    def refresh(self) -> None:
        """Surveys again, now and then."""
        if time.monotonic() - self._surveyed_at >= RECHECK_SECONDS:
            for scope in self._survey.missing:
                del self.context.benched[scope]
            self._take_survey()

    def _take_survey(self) -> None:
        context = self.context
        self._surveyed_at = time.monotonic()
        self._survey = Survey(context.workspace, context.config)
        context.benched.update(self._survey.missing)

    def claim(self) -> tuple[Started, Task, int] | None:
        """Claims the best task for a free slot. Returns it with the descriptor of its lock."""
        held: list[int] = []

        def release() -> None:
            while held:
                locks.release(held.pop())

        def decide(board: Projection) -> list[Started]:
            release()
            pool = self.context.pool(board)
            for pick in dispatch.picks(board, pool, self.request):
                task = pick.task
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
            for event in self._store.append(decide):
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
        """A repair is part of taking a task once."""
        self._taken.discard(task_id)

    def end_round(self) -> None:
        if self._started_new:
            self.request = self.request.after_round()

    def problems(self) -> list[str]:
        return self._store.read(
            lambda board: self._survey.problems(board, self.request, self.context.benched)
        )
