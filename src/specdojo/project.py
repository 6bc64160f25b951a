"""The library's front door: everything that the commands do."""

import os
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.decide import by_hand
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.kinds import Kind
from specdojo.core.state import Strategy, Task
from specdojo.core.values import State, TaskSpec
from specdojo.errors import InputError, RefusedError
from specdojo.operations import elsewhere
from specdojo.operations.by_hand import Verb, act, complete, take_away
from specdojo.scheduling.report import Listener, Report
from specdojo.scheduling.tick import carry_out
from specdojo.store.projection import Projection
from specdojo.store.store import Rebuilt
from specdojo.system import clock
from specdojo.system.layout import find_layout
from specdojo.views.status import BY_URGENCY, AgentStatus, Backlog, Describer, TaskStatus, pause_note
from specdojo.workspace import Workspace, require

if TYPE_CHECKING:
    from specdojo.scheduling.routines.firing import RoutineStatus
    from specdojo.store.replay import Progress
    from specdojo.views.results import Result


class Project:
    """The tasks of the git repository that `path` is in. Safe to use from many threads and processes.

    Methods that change a task take `by`, who does it (by default the login name), and `msg`, a remark for
    the history. They return the event that they appended. Every error is a `SpecdojoError`.

    Args:
        path: any folder of the repository or of one of its worktrees.
        warn: receives what a person should know but that stops nothing. By default it is logged.
    """

    def __init__(
        self, path: str | os.PathLike[str] = ".", *, warn: Callable[[str], None] | None = None
    ) -> None:
        self.workspace = Workspace(find_layout(Path(path)), warn or _log_warning)
        self._store = self.workspace.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    # Queueing

    def init(self) -> list[str]:
        """Writes a configuration for the agent CLIs on PATH, and returns their names."""
        from specdojo.config.starter import installed_agents, starter_config

        path, agents = self.workspace.layout.config, installed_agents()
        if path.exists():
            raise RefusedError(f"{path} exists already. Edit it, or delete it to start again.")
        path.parent.mkdir(exist_ok=True)
        path.write_text(starter_config(self.workspace.git().current_branch(), agents), encoding="utf-8")
        return agents

    def add(
        self,
        task: str,
        prompt: str,
        *,
        title: str = "",
        after: Sequence[str] = (),
        agents: Sequence[str] = (),
        verify: str | None = None,
        estimate: float = 1.0,
        allow_empty: bool = False,
        human: bool = False,
        by: str | None = None,
    ) -> e.Event:
        """Queues a task. The arguments are those of `TaskSpec`."""
        from specdojo.core.decide import tasks

        spec = TaskSpec(
            prompt=prompt,
            title=title,
            after=_names(after),
            agents=_names(agents),
            verify=verify,
            estimate=estimate,
            allow_empty=allow_empty,
            human=human,
        )
        config, who = self.workspace.config, _who(by)
        events = self._store.append(lambda board: tasks.add(board, config, task, spec, who, clock.now()))
        self._check_prompts(events)
        return events[0]

    def load(self, file: str | os.PathLike[str], *, by: str | None = None) -> list[e.Added | e.Revised]:
        """Adds a file's new tasks and revises those that are `todo`, all or nothing."""
        from specdojo.core.decide import tasks
        from specdojo.sources.task_file import read_tasks

        specs, config, who = read_tasks(Path(file)), self.workspace.config, _who(by)
        try:
            events = self._store.append(lambda board: tasks.load(board, config, specs, who, clock.now()))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        if kept := self._store.read(lambda board: tasks.not_revised(board, specs, events)):
            self.workspace.warn(kept)
        self._check_prompts(events)
        return events

    def _check_prompts(self, events: Iterable[e.Added | e.Revised]) -> None:
        from specdojo.operations.prompts import warnings_for

        for warning in warnings_for(self.workspace, (x.spec.prompt for x in events if not x.spec.human)):
            self.workspace.warn(warning)

    # Looking

    def status(self, *states: State | str, strategy: Strategy = "critical-first") -> list[TaskStatus]:
        """The tasks in these states, or all. Ready ones come in the order in which they would be started."""
        wanted = [_member(State, state) for state in states] or BY_URGENCY

        def in_state(board: Projection, state: State) -> Iterable[Task]:
            if state is State.TODO:
                return chain(board.all_ready(strategy), board.not_ready())
            return board.in_state(state)

        return self._describe(lambda board: chain.from_iterable(map(partial(in_state, board), wanted)))

    def task(self, task: str) -> TaskStatus:
        return self._describe(lambda board: [require(board, task)])[0]

    def spec(self, task: str) -> TaskSpec:
        return self.workspace.task(task).spec

    def due(self) -> list[TaskStatus]:
        """The deferred tasks whose time has come, longest waiting first."""
        return self._describe(lambda board: board.due(clock.now()))

    def backlog(self) -> Backlog:
        def summarize(board: Projection) -> Backlog:
            pool = self.workspace.pool(board)
            describer, first = Describer(board, pool), board.next_due()
            waits = [describer.awaited_agents(wanted, new_work=True) for wanted in board.agent_lists()]
            return Backlog(
                running=[task.id for task in pool.running],
                next_deferred=describer.task(first) if first else None,
                paused=pause_note(pool),
                to_review=board.count(State.REVIEW),
                ready=board.count_ready(),
                ready_wait_for="setup to work"
                if faults.SETUP in board.project.stalls
                else (waits[0] if waits and all(waits) else None),
            )

        return self._store.read(summarize)

    def _describe(self, select: Callable[[Projection], Iterable[Task]]) -> list[TaskStatus]:
        return self._store.read(
            lambda board: list(map(Describer(board, self.workspace.pool(board)).task, select(board)))
        )

    def history(self, task: str | None = None, *, last: int | None = None) -> list[e.Event]:
        """The events of one task or of the whole project, oldest first: all, or only the `last` ones."""
        return self._store.events(last) if task is None else self.workspace.history(task, last)

    def agents(self) -> list[AgentStatus]:
        names = self.workspace.config.agents
        return self._store.read(
            lambda board: list(map(Describer(board, self.workspace.pool(board)).agent, names))
        )

    # Running

    def run(
        self,
        task: str | None = None,
        *,
        loop: bool = False,
        wait: bool = False,
        parallel: int | None = None,
        strategy: Strategy = "critical-first",
        dry_run: bool = False,
        listener: Listener | None = None,
    ) -> Report:
        """Fills the free slots with ready tasks, or runs one task, and returns when those runs have ended.

        With `loop` it goes on until nothing can run now; with `wait`, through limits until nothing is left.
        `listener` gets each event as it happens, and while waiting an `Outlook` twice a second.
        """
        plan = RunRequest(
            resume=wait or task is not None,
            start=True,
            loop=loop or wait,
            wait=wait,
            task=task and self.task(task).id,
            strategy=strategy,
            parallel=parallel,
            via="exec run",
        )
        if task and not dry_run:
            self.retry()
        report = carry_out(self.workspace, plan, listener, dry_run=dry_run)
        touched = any(getattr(event, "task", None) == plan.task for event in report.events)
        if task and not (touched or report.problems):
            raise RefusedError(self.task(task).why_not_started(clock.now()))
        return report

    def resume_due(
        self,
        task: str | None = None,
        *,
        parallel: int | None = None,
        dry_run: bool = False,
        listener: Listener | None = None,
    ) -> Report:
        """Resumes every deferred task whose time has come, once."""
        plan = RunRequest(resume=True, task=task and self.task(task).id, parallel=parallel, via="exec resume")
        return carry_out(self.workspace, plan, listener, dry_run=dry_run)

    def cycle(
        self,
        *,
        wait: bool = False,
        parallel: int | None = None,
        strategy: Strategy = "critical-first",
        dry_run: bool = False,
        listener: Listener | None = None,
    ) -> Report:
        """Resumes what is due and starts what is ready, due tasks first, until nothing can run now."""
        plan = RunRequest(
            resume=True,
            start=True,
            loop=True,
            wait=wait,
            strategy=strategy,
            parallel=parallel,
            restack=True,
            via="exec cycle",
        )
        return carry_out(self.workspace, plan, listener, dry_run=dry_run)

    def routines(self) -> list[RoutineStatus]:
        from specdojo.scheduling.routines.firing import statuses

        return statuses(self.workspace)

    def run_routines(
        self, name: str | None = None, *, dry_run: bool = False, listener: Listener | None = None
    ) -> Report:
        """Fires the routines that are due, or the named one whether it is due or not."""
        from specdojo.scheduling.routines.firing import fire

        return fire(self.workspace, name, listener, dry_run=dry_run)

    # Reviewing

    def review(self) -> list[Result]:
        """The tasks in review, in the order of the review stack. That is first put on the base as it is now."""
        from specdojo.operations import review

        return review.results(self.workspace)

    def diff(self, task: str) -> str:
        """A finished task's change, as a patch."""
        from specdojo.operations import review

        return review.diff(self.workspace, task)

    def accept(self, *tasks: str, by: str | None = None) -> list[e.Completed]:
        """Puts these tasks' commits on the base branch, and in your checkout of it: all of them, or none."""
        from specdojo.operations import review

        return review.accept(self.workspace, tasks, _who(by))

    def accept_all(self, *, by: str | None = None) -> list[e.Completed]:
        """Accepts every task that is in review."""
        from specdojo.operations import review

        return review.accept(self.workspace, None, _who(by))

    def reject(self, *tasks: str, by: str | None = None, msg: str = "") -> list[e.Rejected]:
        """Cancels finished tasks, and keeps each one's change under a ref."""
        from specdojo.operations import review

        return review.reject(self.workspace, tasks, _who(by), msg)

    def include(
        self, task: str, *paths: str, by: str | None = None, listener: Listener | None = None
    ) -> Report:
        """Lets files of the task's worktree into its change, which is then committed and verified again."""
        from specdojo.operations import review

        event = review.include(self.workspace, task, paths, _who(by))
        return carry_out(
            self.workspace, RunRequest(resume=True, task=event.task, via="review include"), listener
        )

    # By hand

    def claim(self, task: str, *, by: str | None = None, msg: str = "") -> e.Event:
        """Takes a ready task, or a deferred one that is due. No agent is launched, and `by` keeps it."""
        return act(self.workspace, task, lambda board, found, now: [by_hand.claim(found, _who(by), msg, now)])

    def claim_due(self, *, by: str | None = None) -> TaskStatus | None:
        """Takes the deferred task that has been due longest, if any. No two callers get the same deferral."""
        events = self._store.append(
            lambda board: by_hand.claim_due(board, self.workspace.pool(board), _who(by))
        )
        return self.task(events[0].task) if events else None

    def block(
        self,
        task: str,
        *,
        kind: Kind | str | None = None,
        resume_at: datetime | None = None,
        agent: str | None = None,
        by: str | None = None,
        msg: str = "",
    ) -> e.Event:
        """Stops a task, and any agent at work on it. With a limit's `kind` and `resume_at` it is deferred.

        `agent` names a configured agent that met the limit, whose account is then held too.
        """
        limit, at = _member(Kind, kind) if kind else None, _instant(resume_at) if resume_at else None

        def decide(board: Projection, found: Task, _: datetime) -> list[e.Event]:
            by_hand.check_holder(found, by)
            conversation = None
            if found.run:
                from specdojo.execution.agent import conversation_so_far

                conversation = conversation_so_far(self.workspace.layout, found)
            return by_hand.block(
                self.workspace.pool(board), found, _who(by), msg, limit, at, agent, conversation
            )

        return take_away(self.workspace, task, decide)

    def unblock(
        self,
        task: str,
        *,
        at: datetime | Literal["reset"] | None = None,
        by: str | None = None,
        msg: str = "",
    ) -> e.Event:
        """Makes a blocked or deferred task due: now, at a time, or at its limit's stated reset."""
        moment = at if at is None or at == "reset" else _instant(at)
        event = act(
            self.workspace,
            task,
            lambda board, found, now: by_hand.unblock(board, found, _who(by), msg, moment, now),
        )
        elsewhere.unblock(self.workspace, [event], moment)
        return event

    def unblock_all(
        self, *tasks: str, at: datetime | Literal["reset"] | None = None, by: str | None = None, msg: str = ""
    ) -> list[e.Event]:
        """Unblocks these tasks, all or none. With none named it takes every blocked one that `at` suits."""
        moment = at if at is None or at == "reset" else _instant(at)

        def decide(board: Projection) -> list[e.Event]:
            named = {found.id: found for found in map(partial(require, board), tasks)}
            chosen = list(named.values()) or by_hand.blocked(board, with_reset=at == "reset")
            return by_hand.unblock_all(board, chosen, _who(by), msg, moment, clock.now())

        events = self._store.append(decide)
        elsewhere.unblock(self.workspace, events, moment)
        return [event for event in events if isinstance(event, e.Unblocked)]

    def retry(self) -> list[e.Held]:
        """Gives every agent that is set aside, and every step that waits, its next trial at once."""
        return self._store.append(lambda board: faults.tried_at_once(board.project, clock.now()))

    def pause(
        self, *, duration: timedelta | None = None, now: bool = False, by: str | None = None
    ) -> e.Paused:
        """Starts nothing more, for a `duration` or until `unpause`. With `now`, running agents are stopped too."""
        from specdojo.operations.pausing import pause

        return pause(self.workspace, duration, _who(by), now=now)

    def unpause(self, *, by: str | None = None) -> e.Unpaused | None:
        """Returns None if there was no pause to end."""
        from specdojo.operations.pausing import unpause

        return unpause(self.workspace, _who(by))

    def complete(self, task: str, *, by: str | None = None, msg: str = "", force: bool = False) -> e.Event:
        """Marks a task as done. Unless forced, any work in its worktree must be on the base branch."""
        return complete(self.workspace, task, by, _who(by), msg, force=force)

    def release(self, task: str, *, by: str | None = None, msg: str = "") -> e.Event:
        """Puts a task back into the queue. Any agent at work on it is stopped, and its work kept."""
        return take_away(self.workspace, task, _remark(e.Released, by, msg))

    def cancel(self, task: str, *, by: str | None = None, msg: str = "") -> e.Event:
        """Drops a task. Any agent at work on it is stopped, and its work kept."""
        return take_away(self.workspace, task, _remark(e.Cancelled, by, msg))

    def reopen(self, task: str, *, by: str | None = None, msg: str = "") -> e.Event:
        """Puts a done or cancelled task back into the queue."""
        return act(self.workspace, task, _remark(e.Reopened, by, msg))

    def note(self, task: str, msg: str, *, by: str | None = None) -> e.Event:
        """Adds a remark to a task's history, and changes nothing."""
        return act(self.workspace, task, _remark(e.Noted, by, msg))

    def clear(self, agent: str, *, by: str | None = None) -> list[e.Event]:
        """Lifts the holds on an agent and its account, in whichever of your repositories they were met."""
        events = self._store.append(lambda board: by_hand.clear(self.workspace.pool(board), agent, _who(by)))
        return elsewhere.clear(self.workspace, agent, _who(by), events)

    # Upkeep

    def adopt_config(self) -> None:
        """Puts the configuration file in force, although it came with another branch than the base."""
        self.workspace.config_file.adopt()

    def rebuild(
        self, *, check: bool = False, repair: bool = False, progress: Progress | None = None
    ) -> Rebuilt:
        """Rebuilds the projection from the log. `check` only compares; `repair` first mends a damaged log."""
        return self._store.check(progress) if check else self._store.rebuild(repair=repair, progress=progress)


def _remark(event: type[e.Remark], by: str | None, msg: str) -> Verb:
    return lambda _, task, now: [event(at=now, task=task.id, by=_who(by), msg=msg)]


def _who(by: str | None) -> str:
    return by or os.environ.get("USER") or os.environ.get("LOGNAME") or "user"


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _instant(moment: datetime) -> datetime:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InputError(f"{moment!r} is not a datetime with a time zone.")
    if not 1970 <= moment.year < 9000:
        raise InputError(f"The year {moment.year} is too far off. Give a real time, or none.")
    return clock.exact(moment)


def _member[E: (Kind, State)](choices: type[E], value: str) -> E:
    if value not in choices:
        raise InputError(f"{value!r} is none of: {', '.join(choices)}.")
    return choices(value)


def _log_warning(message: str) -> None:
    import logging

    logging.getLogger("specdojo").warning(message)
