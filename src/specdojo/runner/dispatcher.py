"""Chooses what takes each free slot, and claims it."""

import time

from specdojo import locks
from specdojo.core import dispatch
from specdojo.core.dispatch import Plan
from specdojo.core.events import Claimed, Started
from specdojo.core.state import Task
from specdojo.runner.run import Shift, new_run_id
from specdojo.runner.survey import Survey
from specdojo.store.projection import Projection

RECHECK_SECONDS = 5


class Dispatcher:
    def __init__(self, shift: Shift, plan: Plan) -> None:
        self.shift = shift
        self.plan = plan
        self._store = shift.workspace.store
        self._layout = shift.workspace.layout
        self._taken: set[str] = set()
        self._started_new = False
        self._take_survey()

    def refresh(self) -> None:
        """Surveys again, now and then."""
        if time.monotonic() - self._surveyed_at >= RECHECK_SECONDS:
            for scope in self._survey.missing:
                del self.shift.benched[scope]
            self._take_survey()

    def _take_survey(self) -> None:
        shift = self.shift
        self._surveyed_at = time.monotonic()
        self._survey = Survey(shift.workspace, shift.config, shift.base)
        shift.benched.update(self._survey.missing)

    def claim(self) -> tuple[Started, Task, int] | None:
        """Claims the best task for a free slot. Returns it with the descriptor of its lock."""
        held: list[int] = []

        def release() -> None:
            while held:
                locks.release(held.pop())

        def decide(board: Projection) -> list[Started]:
            release()
            roster = self.shift.roster(board)
            for pick in dispatch.picks(board, roster, self.plan):
                task = pick.task
                # The lock is taken before the claim can be seen, so that the run never looks abandoned.
                if (
                    self._wanted(task)
                    and (lock := locks.try_lock(self._layout.task_lock(task.id))) is not None
                ):
                    held.append(lock)
                    worktree = str(self._layout.worktree(task.id, task.worktree))
                    return [
                        dispatch.start(pick, roster, run=new_run_id(), worktree=worktree, via=self.plan.via)
                    ]
            return []

        try:
            for event in self._store.append(decide):
                self._taken.add(event.task)
                self._survey.clear_to_land.discard(event.task)
                self._started_new |= isinstance(event, Claimed)
                task = self.shift.workspace.task(event.task)
                if task.run == event.run:
                    return event, task, held.pop()
            return None
        finally:
            release()

    def _wanted(self, task: Task) -> bool:
        return self._survey.allows(task) and (self.plan.loop or task.id not in self._taken)

    def end_round(self) -> None:
        if self._started_new:
            self.plan = self.plan.after_round()

    def problems(self) -> list[str]:
        return self._store.read(lambda board: self._survey.problems(board, self.plan, self.shift.benched))
