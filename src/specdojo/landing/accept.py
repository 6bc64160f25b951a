"""The only step that moves the base, or touches the person's checkout."""

from collections.abc import Collection, Mapping
from pathlib import Path
from shlex import join

from specdojo.core import events as e
from specdojo.core import rules
from specdojo.core.decide import landing
from specdojo.core.state import Task
from specdojo.core.values import Cause, State
from specdojo.errors import RefusedError
from specdojo.git.command import Git
from specdojo.git.fast_forward import FastForward
from specdojo.git.obstacles import overlapping
from specdojo.git.replay import Commit
from specdojo.landing.blame import Blame, find_blame, send_back
from specdojo.landing.checks import Check, Checker, Passes, refill_lfs
from specdojo.landing.context import Context
from specdojo.landing.fitting import Conflict, Missing, change_of
from specdojo.landing.on_base import files_of
from specdojo.landing.stack import Entry, Stack
from specdojo.landing.stacker import Stacker, stacking
from specdojo.landing.verify import Started
from specdojo.system import clock
from specdojo.text.phrases import listing

_TRIES = 4


class SentBackError(RefusedError):
    """A chosen task fails on the base as it is now, and has left the review."""


class RedBaseError(RefusedError):
    """`verify` fails, and without any task's change too."""


class Accept:
    """Lands the `chosen` tasks, or all that are in review: all of them or none. `attended` lets signing ask."""

    def __init__(
        self,
        context: Context,
        chosen: Collection[str] | None,
        by: str,
        *,
        attended: bool,
        started: Started = lambda *_: None,
    ) -> None:
        self._context = context
        self._chosen = chosen
        self._by = by
        self._started = started
        self._attended = attended
        self._tasks: Mapping[str, Task] = {}

    def run(self) -> list[e.Completed]:
        context = self._context
        refill_lfs(context)
        for _ in range(_TRIES):
            with stacking(context) as stacker:
                stacker.settle_accept()
                stack = stacker.restack()
                choice = self._choose(stacker, stack)
                if not choice.entries:
                    return []
                move = self._move(stacker.git, choice.base.id, choice.tip.id)
                if choice.tip != choice.base:
                    move.check()
                passes = Passes(context.layout)
                if all(passes.has(check, commit) for check, commit, _ in self._checks(choice)):
                    return self._land(stacker, choice, move.checkout)
            with context.locked(context.layout.verify_lock) as git:
                self._started(checker := Checker(context, git, stack.base), [])
                self._verify(checker, choice, stack)
        raise RefusedError(f"{context.base} moved each time while the work was being verified. Try again.")

    def _move(self, git: Git, old: str, new: str) -> FastForward:
        layout, base = self._context.layout, self._context.base
        return FastForward(git, layout, base, old, new, FastForward.checkout_of(git, layout, base))

    def _choose(self, stacker: Stacker, stack: Stack) -> Stack:
        """The chosen changes on the base. With `None`, those in review now: what comes later has not been seen."""
        self._tasks = stacker.tasks
        stacked = {entry.task for entry in stack.entries}
        if self._chosen is None:
            self._chosen = stacked
        for name in self._chosen:
            if name not in stacked and (task := self._context.workspace.task(name)).state is not State.DONE:
                refusal = rules.wrong_state(task, "accepted")
                why = f" {task.stop.reason.partition('\n')[0]}" if task.stop and task.stop.reason else ""
                raise SentBackError(f"{refusal}{why}")

        choice, passed_over = Stack(stack.base), list[Task]()
        for task in (self._tasks[entry.task] for entry in stack.entries):
            if task.id not in self._chosen:
                passed_over.append(task)
                continue
            match stacker.fit(choice, task):
                case None:
                    pass
                case Missing(tasks):
                    raise _needs(task.id, tasks, "builds on")
                case Conflict(paths):
                    raise _needs(task.id, stacker.touching(passed_over, paths) or passed_over, "builds on")
                case _:
                    raise _needs(task.id, passed_over, "builds on")
        return choice

    def _checks(self, stack: Stack) -> list[tuple[Check | None, Commit, int | None]]:
        """What must pass, on which commit, and for which entry if it is a task's own."""
        config = self._context.config
        whole = [(Check.of_project(config), stack.tip, None)] if stack.tip != stack.base else []
        own = enumerate(stack.entries)
        return [
            *whole,
            *((Check.of_task(config, self._tasks[entry.task]), entry.commit, n) for n, entry in own),
        ]

    def _failure(self, checker: Checker, stack: Stack) -> Blame | None:
        faults = ((n, checker.failure(check, commit)) for check, commit, n in self._checks(stack))
        return next((Blame(n, fault) for n, fault in faults if fault), None)

    def _verify(self, checker: Checker, choice: Stack, whole: Stack) -> None:
        """Returns if the choice passes, or may on another try."""
        checker.concerned = [self._tasks[entry.task] for entry in choice.entries]
        if (failed := self._failure(checker, choice)) is None:
            return
        if len(whole.entries) > len(choice.entries) and (failed := self._failure(checker, whole)) is None:
            if failed := self._failure(checker, choice):
                raise self._needed_to_pass(checker, choice, whole, failed)
            return
        if failed.index is None or failed.fault.cause is Cause.SETUP:
            check = Check.of_project(checker.config)
            blame = find_blame(
                checker, whole if failed.index is None else whole.first(failed.index + 1), self._tasks
            )
        else:
            entry = whole.entries[failed.index]
            check = Check.of_task(checker.config, self._tasks[entry.task])
            blame = Blame(failed.index, again) if (again := checker.run(check, entry.commit)) else None
        if blame:
            self._refuse(checker, whole, blame, check)

    def _refuse(self, checker: Checker, stack: Stack, blame: Blame, check: Check | None) -> None:
        base, reason = self._context.base, blame.fault.reason
        if blame.index is None:
            raise RedBaseError(f"Nothing was accepted: {base} fails without any task's change too. {reason}")
        culprit = self._tasks[stack.entries[blame.index].task]
        if send_back(self._context, checker, culprit, blame.fault, stack.first(blame.index), check):
            raise SentBackError(
                f"Nothing was accepted: {culprit.id} fails on {base} as it is now, and has left the review to be "
                f"repaired. The others can be accepted without it.\n{reason}"
            )

    def _needed_to_pass(self, checker: Checker, choice: Stack, whole: Stack, failed: Blame) -> RefusedError:
        chosen = {entry.task for entry in choice.entries}
        others = [entry.task for entry in whole.entries if entry.task not in chosen]

        def fails_with(count: int) -> bool:
            trial, wanted = Stack(whole.base), chosen.union(others[:count])
            with stacking(self._context) as stacker:
                misfits = [stacker.fit(trial, self._tasks[x.task]) for x in whole.entries if x.task in wanted]
            return any(misfits) or self._failure(checker, trial) is not None

        needed = self._tasks[others[landing.first_failing(0, len(others), fails_with) - 1]]
        refusal = _needs(listing(sorted(chosen)), [needed], "passes verify only with")
        return RefusedError(f"{refusal}\n{failed.fault.reason}")

    def _land(self, stacker: Stacker, choice: Stack, checkout: Path) -> list[e.Completed]:
        context, git = self._context, stacker.git
        if (
            choice.tip != choice.base
            and git.attempt("config", "--type=bool", "commit.gpgsign").out.strip() == "true"
        ):
            choice = self._signed(stacker, choice)
        old, new = choice.base.id, choice.tip.id
        intent = e.Accepting(
            at=clock.now(),
            by=self._by,
            branch=context.base,
            checkout=str(checkout),
            old=old,
            new=new,
            commits=choice.own_commits(),
        )
        context.append(lambda _: [intent])
        try:
            if new != old:
                FastForward(git, context.layout, context.base, old, new, checkout).run()
        finally:
            completed = stacker.settle_accept()
        stacker.restack()
        return completed

    def _signed(self, stacker: Stacker, choice: Stack) -> Stack:
        git, signed = stacker.git, Stack(choice.base)
        for entry, own in zip(choice.entries, choice.own_commits().values(), strict=True):
            commit = signed.tip
            if own:
                name, email, date, message = git(
                    "log", "-1", "--date=raw", "--format=%an%n%ae%n%ad%n%B", own
                ).split("\n", 3)
                author = git.with_variables(
                    GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=date
                )
                sign = author.attended if self._attended else author
                made = sign("commit-tree", "-S", "-p", commit.id, entry.commit.tree, stdin=message)
                commit = stacker.replayer.source(made).commit
            signed.entries.append(Entry(entry.task, entry.change, commit))
        return signed


def _needs(task: str, others: list[Task], how: str) -> RefusedError:
    names = [other.id for other in others]
    return RefusedError(
        f"Nothing was accepted: {task} {how} {listing(names)}, which you did not choose. Accept that too, or "
        f"drop it with `specdojo review reject {join(names[:10])}`, and what needs it leaves the review too."
    )


def clear_of_the_checkout(context: Context) -> list[str]:
    """The tasks in review that overlap no uncommitted file of the person's, and need none that does."""
    with stacking(context) as stacker:
        stack = stacker.restack()
        tasks = [stacker.tasks[entry.task] for entry in stack.entries]
        files = files_of(stacker.git, [change_of(task) for task in tasks])
        checkout = stacker.git.at(FastForward.checkout_of(stacker.git, context.layout, context.base))
        if not (theirs := set(overlapping(checkout, set[str]().union(*files.values())))):
            return []
        clear = Stack(stack.base)
        for task in tasks:
            if theirs.isdisjoint(files[change_of(task)]):
                stacker.fit(clear, task)
        return [entry.task for entry in clear.entries]
