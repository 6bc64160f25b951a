"""Whose fault it is that a stack fails, and what becomes of that task."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from specdojo.core.decide import landing
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault, State
from specdojo.landing.checks import Check, Checker
from specdojo.landing.context import Context
from specdojo.landing.fitting import Missing, change_of
from specdojo.landing.stack import Stack
from specdojo.landing.stacker import stacking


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


def send_back(
    context: Context, checker: Checker, task: Task, fault: Fault, below: Stack, check: Check | None
) -> bool:
    """For a task that has failed `check` on `below`. False if the stack has changed since: it then gets another go."""
    with stacking(context) as stacker:
        if stacker.below(task).tree != below.tip.tree and context.is_first_time("moved", change_of(task)):
            return False
        absent, as_made = (
            stacker.built_on_absent(below, task),
            stacker.replayer.source(change_of(task)).commit,
        )
    # If it passes as it was made, it only lacks the tasks that have left the stack.
    lacks_them = absent and checker.failure(check, as_made) is None
    with stacking(context) as stacker:
        # A `setup` that a change breaks counts as its failed verify.
        stacker.turn_back(task, Missing(absent) if lacks_them else replace(fault, cause=Cause.VERIFY), below)
        stacker.restack()
    return True
