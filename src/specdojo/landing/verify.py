"""Verifies all the waiting changes at once."""

from collections.abc import Callable

from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault, State
from specdojo.git.command import Git
from specdojo.git.replay import Commit
from specdojo.landing.blame import find_blame, send_back
from specdojo.landing.checks import Check, Checker
from specdojo.landing.context import Context
from specdojo.landing.fitting import change_of
from specdojo.landing.stack import Stack
from specdojo.landing.stacker import Stacker, stacking
from specdojo.store.projection import Projection
from specdojo.system import clock

# Gets each checker before its first use, to drop it by, with the tasks that it is for.
type Started = Callable[[Checker, list[str]], None]


class Round:
    """One batch. Callers hold the verify lock, whose git this is."""

    def __init__(self, context: Context, git: Git, started: Started) -> None:
        self._context = context
        self._stall = stall = context.store.read(lambda board: board.project.stalls.get(faults.VERIFY))
        self._again = False
        with stacking(context) as stacker:
            self._stack = stacker.restack()
            self._tasks = stacker.tasks
            self._checker = Checker(context, git, self._stack.base)
            config = self._checker.config
            is_same = stall and (stall.base, stall.settings) == (
                self._stack.tip.id,
                faults.settings_of(config, faults.VERIFY),
            )
            self._tried = stall.tried if stall and is_same else 0
            self._is_due = not is_same or faults.is_due(stall, config, clock.now())
            # Until the next trial is due, only what is new is worth a try.
            self._left_out = {t.id for t in self._waiting if not self._is_due and t.finished <= self._tried}
            self._trial = self._build(stacker)
        self._check = Check.of_project(config)
        started(self._checker, [task.id for task in self._waiting_in(self._trial)])

    @property
    def _waiting(self) -> list[Task]:
        return [task for task in self._tasks.values() if task.state is State.VERIFYING]

    def _waiting_in(self, stack: Stack) -> list[Task]:
        return [task for entry in stack.entries if (task := self._tasks[entry.task]).state is State.VERIFYING]

    def _build(self, stacker: Stacker) -> Stack:
        """The stack with the waiting changes in it. One that doesn't fit on unverified work waits for a verdict."""
        trial, unverified = Stack(self._stack.base), False
        for task in list(self._tasks.values()):
            if task.state in (State.VERIFYING, State.REVIEW) and task.id not in self._left_out:
                if (misfit := stacker.fit(trial, task)) is None:
                    unverified |= task.state is State.VERIFYING
                elif not unverified:
                    stacker.turn_back(task, misfit, trial)
        return trial

    def run(self) -> bool:
        """Returns whether another round should follow although nothing may have been logged."""
        checker = self._checker
        checker.concerned = self._waiting_in(self._trial)
        trial, unproven = self._without_own_failures()
        checker.concerned = waiting = self._waiting_in(trial)
        is_new = not all(map(_is_empty, waiting))
        failed = unproven is not None or (is_new and checker.failure(self._check, trial.tip) is not None)
        blame = find_blame(checker, trial, self._tasks) if failed else None
        if blame is None and unproven:
            self._record(waiting[:-1])
            self._retry_own(waiting[-1], unproven, trial.first(len(trial.entries) - 1))
        elif blame is None:
            self._record(waiting, recovered=is_new or self._is_due or not self._waiting)
            if not (is_new or self._is_due):
                self._note_tried()
        elif blame.index is None:
            self._record(list(filter(_is_empty, waiting)), recovered=False)
            self._look_for_a_cure(blame.fault, trial.tip)
        else:
            below = trial.first(blame.index)
            self._record(self._waiting_in(below))
            self._send_back(self._tasks[trial.entries[blame.index].task], blame.fault, below, self._check)
        return self._again

    def _send_back(self, task: Task, fault: Fault, below: Stack, check: Check | None) -> None:
        self._again |= not send_back(self._context, self._checker, task, fault, below, check)

    def _retry_own(self, task: Task, fault: Fault, below: Stack) -> None:
        """`setup` failed for the task's own check, but passes for the project's."""
        if self._context.is_first_time("setup", change_of(task)):
            self._again = True
        else:
            self._send_back(task, fault, below, Check.of_task(self._checker.config, task))

    def _without_own_failures(self) -> tuple[Stack, Fault | None]:
        """Runs each task's own check on its own commit.

        If `setup` fails there, it may not be the task's fault: the stack then ends with that task, unproven.
        """
        checker, trial, index = self._checker, self._trial, 0
        while index < len(trial.entries):
            entry, below = trial.entries[index], trial.first(index)
            task = self._tasks[entry.task]
            check = Check.of_task(checker.config, task) if task.state is State.VERIFYING else None
            fault = checker.failure(check, entry.commit)
            # On unverified work it waits for a verdict on that, unless none is coming.
            can_wait = bool(fault and not self._stall and self._waiting_in(below))
            if fault and not can_wait:
                fault = checker.run(check, entry.commit)
            if fault and fault.cause is Cause.SETUP:
                return trial.first(index + 1), fault
            if fault is None:
                index += 1
                continue
            if not can_wait:
                self._send_back(task, fault, below, check)
            self._left_out.add(task.id)
            with stacking(self._context) as stacker:
                stacker.restack()
                trial = self._build(stacker)
        return trial, None

    def _look_for_a_cure(self, fault: Fault, failed: Commit) -> None:
        """While the project fails by itself, each change is tried once on it alone."""
        context, checker = self._context, self._checker
        changes = [task for task in self._waiting if not _is_empty(task)]
        untried = [task for task in changes if task.finished > self._tried]
        # Its one try may have met an outage, so with each trial another has its turn again.
        turn = (
            changes[self._stall.failures % len(changes) :][:1]
            if self._stall and self._is_due and changes
            else []
        )
        for task in untried or turn:
            alone = self._stack.first(len(self._stack.entries))
            with stacking(context) as stacker:
                if stacker.fit(alone, task) or alone.tip == failed:
                    continue
            checker.concerned = [task]
            checks = self._check, Check.of_task(checker.config, task)
            if not any(checker.failure(check, alone.tip) for check in checks):
                self._record([task])
                return
        if not self._is_due:
            self._note_tried()
            return
        said = Fault(fault.cause, context.reason(f"it fails without any task's change too. {fault.reason}"))
        config, base = checker.config, self._stack.tip.id
        context.append(
            lambda board: faults.held(
                board.project, config, clock.now(), faults.VERIFY, said, base=base, tried=self._latest
            )
        )

    @property
    def _latest(self) -> int:
        return max((task.finished for task in self._waiting), default=0)

    def _note_tried(self) -> None:
        """The wait goes on as it was, so this is no news."""
        if (stall := self._stall) and self._latest > stall.tried:
            self._context.store.append(
                lambda _: [
                    e.Held(at=clock.now(), scope=stall.scope, stall=replace(stall, tried=self._latest))
                ]
            )

    def _record(self, passed: list[Task], *, recovered: bool = True) -> None:
        context, config = self._context, self._checker.config

        def verified(task: Task) -> e.Verified:
            commands = None if _is_empty(task) else config.verify, task.spec.verify
            checks = tuple(context.reason(command) for command in commands if command)
            return e.Verified(
                at=clock.now(), task=task.id, by=e.SPECDOJO, commit=change_of(task), checks=checks
            )

        def decide(board: Projection) -> list[e.Event]:
            over = faults.cleared(board.project, clock.now(), faults.VERIFY) if recovered else []
            return [*over, *(verified(task) for task in passed if _is_unchanged(task, board.find(task.id)))]

        with stacking(context) as stacker:
            if context.append(decide):
                stacker.restack()


def _is_empty(task: Task) -> bool:
    return task.change is not None and task.change.empty


def _is_unchanged(task: Task, present: Task | None) -> bool:
    return present is not None and (present.state, present.change) == (task.state, task.change)
