"""Verifies all the waiting changes at once, and finds out whose fault it is if they fail."""

from collections.abc import Callable, Container, Mapping

from msgspec import Struct
from msgspec.structs import replace

from specdojo.core import events as e
from specdojo.core.decide import landing
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault, State
from specdojo.git.command import Git
from specdojo.landing.checks import Check, Checker
from specdojo.landing.context import Context
from specdojo.landing.stack import Stack
from specdojo.landing.stacker import Stacker, change_of, stacking
from specdojo.store.projection import Projection
from specdojo.system import clock

# Gets each checker before its first use, to drop it by, with the tasks that it is for.
type Started = Callable[[Checker, list[str]], None]


class Blame(Struct, frozen=True):
    """The stack fails from its entry at `index` on. With no index, it fails without any change too."""

    index: int | None
    fault: Fault


def find_blame(checker: Checker, stack: Stack, tasks: Mapping[str, Task]) -> Blame | None:
    """For a stack whose tip has just failed the project's check. None if that was a flake."""
    check, commits = Check.of_project(checker.config), stack.commits
    top, concerned = commits.index(stack.tip), checker.concerned

    # First a commit that ought to pass, and afresh: a network that has gone down fails them all.
    known = [n for n in range(top) if checker.passes.has(check, commits[n])]
    states = [tasks[entry.task].state for entry in stack.entries[:top]]
    verified = [states.index(State.VERIFYING)] if State.VERIFYING in states else []
    checker.concerned, bad = (), top
    for good in sorted({0, *(commits.index(commits[n]) for n in known[-1:] + verified)}, reverse=True):
        if (fault := checker.run(check, commits[good], reuse=True)) is None:
            break
        bad = good
    else:
        assert fault is not None
        return Blame(None, fault)

    def passes(count: int) -> bool:
        below = (tasks[entry.task] for entry in stack.entries[:count])
        return checker.passes_for(
            (task for task in below if task.state is State.VERIFYING), check, commits[count]
        )

    while good < top:
        suspect = landing.first_failing(good, bad, passes)
        suspect = max(commits.index(commits[suspect]), good + 1)
        checker.concerned = [tasks[stack.entries[suspect - 1].task]]
        if fault := checker.run(check, commits[suspect]):
            return Blame(suspect - 1, fault)
        checker.concerned = ()
        good, bad = suspect, top
    checker.concerned = concerned
    return None


def send_back(stacker: Stacker, task: Task, fault: Fault, below: Stack) -> None:
    """A `setup` that a change breaks counts as its failed verify."""
    stacker.turn_back(task, replace(fault, cause=Cause.VERIFY), below)


class Round:
    """One batch. Callers hold the verify lock, whose git this is."""

    def __init__(self, context: Context, git: Git, started: Started) -> None:
        self._context = context
        with stacking(context) as stacker:
            self._stack = stacker.restack()
            self._tasks = stacker.tasks
            self._trial = self._build(stacker, ())
        self._checker = Checker(context, git, self._stack.base)
        self._check = Check.of_project(self._checker.config)
        started(self._checker, [task.id for task in self._waiting_in(self._trial)])

    def _build(self, stacker: Stacker, left_out: Container[str]) -> Stack:
        """The stack with the waiting changes in it. One that doesn't fit on unverified work waits for a verdict."""
        trial, unverified = Stack(self._stack.base), False
        for task in list(self._tasks.values()):
            if task.state in (State.VERIFYING, State.REVIEW) and task.id not in left_out:
                if (misfit := stacker.fit(trial, task)) is None:
                    unverified |= task.state is State.VERIFYING
                elif not unverified:
                    stacker.turn_back(task, misfit, trial)
        return trial

    def _waiting_in(self, stack: Stack) -> list[Task]:
        return [task for entry in stack.entries if (task := self._tasks[entry.task]).state is State.VERIFYING]

    def run(self) -> None:
        context, checker = self._context, self._checker
        stall = context.store.read(lambda board: board.project.stalls.get("verify"))
        checker.concerned = self._waiting_in(self._trial)
        if not checker.concerned:
            self._record(self._stack)
        elif (
            stall
            and stall.base == self._stack.tip.id
            and not landing.is_due(stall, checker.config, clock.now())
        ):
            self._look_for_a_cure(stall, None)
        elif (
            stall
            and stall.base == self._stack.tip.id
            and (fault := checker.run(self._check, self._stack.tip))
        ):
            if self._stack.entries and checker.run(self._check, self._stack.base) is None:
                self._verify(stall)
            else:
                self._look_for_a_cure(stall, fault)
        else:
            self._verify(stall)

    def _verify(self, stall: e.Stalled | None) -> None:
        checker = self._checker
        trial, unproven = self._without_own_failures()
        checker.concerned = waiting = self._waiting_in(trial)
        if unproven:
            failed = True
        else:
            is_new = any(task.change and not task.change.empty for task in waiting)
            failed = is_new and checker.failure(self._check, trial.tip) is not None
        blame = find_blame(checker, trial, self._tasks) if failed else None
        if blame is None:
            self._record(trial.first(len(trial.entries) - unproven))
        elif blame.index is None:
            self._look_for_a_cure(stall, blame.fault, failed=trial)
        else:
            self._record(
                trial.first(blame.index), blame=(self._tasks[trial.entries[blame.index].task], blame.fault)
            )

    def _without_own_failures(self) -> tuple[Stack, bool]:
        """Runs each task's own check on its own commit.

        If `setup` fails there, it may not be the task's fault: the stack then ends with that task, unproven.
        """
        checker, trial, left_out, index = self._checker, self._trial, set[str](), 0
        while index < len(trial.entries):
            entry, below = trial.entries[index], trial.first(index)
            task = self._tasks[entry.task]
            check = Check.of_task(checker.config, task) if task.state is State.VERIFYING else None
            fault = checker.failure(check, entry.commit)
            if fault and fault.cause is Cause.SETUP:
                return trial.first(index + 1), True
            unverified_below = bool(fault and self._waiting_in(below))
            if fault and (unverified_below or (fault := checker.run(check, entry.commit))):
                left_out.add(task.id)
                with stacking(self._context) as stacker:
                    stacker.restack()
                    if not unverified_below:
                        send_back(stacker, task, fault, below)
                    trial = self._build(stacker, left_out)
            else:
                index += 1
        return trial, False

    def _look_for_a_cure(
        self, stall: e.Stalled | None, fault: Fault | None, failed: Stack | None = None
    ) -> None:
        """While the project fails by itself, each change is tried once on it alone. With no `fault`, only that."""
        context, checker = self._context, self._checker
        waiting = [task for task in self._tasks.values() if task.state is State.VERIFYING]
        for task in waiting:
            if (stall and task.finished <= stall.tried) or (task.change and task.change.empty):
                continue
            alone = self._stack.first(len(self._stack.entries))
            with stacking(context) as stacker:
                if stacker.fit(alone, task) or (failed and failed.tip == alone.tip):
                    continue
            checker.concerned = [task]
            checks = self._check, Check.of_task(checker.config, task)
            if not any(checker.failure(check, alone.tip) for check in checks):
                self._record(alone)
                return
        tried, base = max(task.finished for task in waiting), self._stack.tip.id
        if fault:
            said = Fault(
                fault.cause, context.reason(f"it fails without any task's change too. {fault.reason}")
            )
            context.append(
                lambda board: landing.stalled(
                    board.project, checker.config, clock.now(), "verify", said, base, tried
                )
            )
        elif stall:
            context.store.append(lambda _: [replace(stall, at=clock.now(), tried=tried)])

    def _record(self, passed: Stack, blame: tuple[Task, Fault] | None = None) -> None:
        config = self._checker.config

        def decide(board: Projection) -> list[e.Event]:
            now, events = clock.now(), list[e.Event]()
            for task in self._waiting_in(passed):
                present = board.find(task.id)
                if present and (present.state, present.change) == (State.VERIFYING, task.change):
                    ran = config.verify if task.change and not task.change.empty else None
                    checks = tuple(self._context.reason(check) for check in (ran, task.spec.verify) if check)
                    events.append(
                        e.Verified(at=now, task=task.id, by=e.SPECDOJO, commit=change_of(task), checks=checks)
                    )
            return [*landing.recovered(board.project, now, "verify"), *events]

        with stacking(self._context) as stacker:
            self._context.append(decide)
            if blame:
                stacker.restack()
                send_back(stacker, *blame, passed)
            stacker.restack()
