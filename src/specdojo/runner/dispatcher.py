"""Chooses what takes each free slot, and claims it."""

import time

from specdojo import clock, locks
from specdojo.core import dispatch
from specdojo.core.dispatch import Plan
from specdojo.core.events import Claimed, Started
from specdojo.core.roster import Roster, agent_scope
from specdojo.core.state import Task
from specdojo.git import landing
from specdojo.runner.agent import find_program, program_name
from specdojo.runner.run import Shift, new_run_id
from specdojo.store.projection import Projection

RECHECK_SECONDS = 5
_NO_PROGRAM = "Agent {name} can't be started: `{program}` was not found, or is not executable."


class Dispatcher:
    def __init__(self, shift: Shift, plan: Plan) -> None:
        self.shift = shift
        self.plan = plan
        self._store = shift.workspace.store
        self._layout = shift.workspace.layout
        self._taken: set[str] = set()
        self._started_new = False
        self._missing: dict[str, str] = {}
        self._clear_to_land: set[str] = set()
        self._checked_at: float | None = None

    def survey(self) -> None:
        """Looks, now and then, at what the log can't know: the agents' programs, and people's checkouts."""
        if self._checked_at is not None and time.monotonic() - self._checked_at < RECHECK_SECONDS:
            return
        self._checked_at = time.monotonic()
        for scope in self._missing:
            del self.shift.benched[scope]
        self._missing = {
            agent_scope(name): _NO_PROGRAM.format(name=name, program=program_name(agent))
            for name, agent in self.shift.config.agents.items()
            if agent.enabled and not find_program(agent, self._layout.root)
        }
        self.shift.benched.update(self._missing)

        # Claiming these just to postpone them again would grow the log with every tick.
        waiting = self._store.read(
            lambda board: [task for task in board.due(clock.now()) if task.waits_to_land]
        )
        shift = self.shift
        self._clear_to_land = set()
        for task in waiting:
            with locks.holding(self._layout.git_lock):
                if not landing.obstacle(shift.workspace.worktree(task, shift.git, shift.base)):
                    self._clear_to_land.add(task.id)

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
                self._clear_to_land.discard(event.task)
                self._started_new |= isinstance(event, Claimed)
                task = self.shift.workspace.task(event.task)
                if task.run == event.run:
                    return event, task, held.pop()
            return None
        finally:
            release()

    def _wanted(self, task: Task) -> bool:
        if task.waits_to_land and task.id not in self._clear_to_land:
            return False
        return self.plan.loop or task.id not in self._taken

    def end_round(self) -> None:
        if self._started_new:
            self.plan = self.plan.after_round()

    def problems(self) -> list[str]:
        """The missing programs, if a task is left waiting for want of one."""

        def would_start(board: Projection) -> bool:
            shift = self.shift
            benched = {scope: why for scope, why in shift.benched.items() if scope not in self._missing}
            roster = Roster(shift.config, board, clock.now(), benched)
            picks = dispatch.picks(board, roster, self.plan)
            return any(agent_scope(pick.agent or "") in self._missing for pick in picks)

        if not self._missing or not self._store.read(would_start):
            return []
        return [
            f"{why} Install it, or correct `command` in {self._layout.config}."
            for why in self._missing.values()
        ]
