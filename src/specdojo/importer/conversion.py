"""Reads a whole source project, and says what it amounts to in our terms. Nothing is written."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from functools import cache

from msgspec import Struct

from specdojo.core import events as e
from specdojo.core.config import Config
from specdojo.core.values import Limit, Stage, State, TaskSpec
from specdojo.errors import InputError
from specdojo.importer.history import History
from specdojo.importer.members import Members
from specdojo.importer.prompts import Prompts, outline
from specdojo.importer.records import read_records
from specdojo.importer.routines import read_routines
from specdojo.importer.schedule import Schedule, read_schedule
from specdojo.importer.source import Source
from specdojo.importer.strategy import Strategies
from specdojo.importer.worktrees import Work, find_work
from specdojo.system.layout import Layout
from specdojo.text.phrases import count, listing

HOURS_A_DAY = 8  # a power of two, so that every sum rounds as it did in days and ties stay ties
_UNFINISHED = State.DOING, State.DEFERRED, State.BLOCKED


class Conversion(Struct, frozen=True, kw_only=True):
    """A source project in our terms.

    Attributes:
        settings: only the agents, cooldowns and routines.
        events: what has happened to the tasks, oldest first.
        limits: those that still hold an account.
        records: how many of the source's events were carried over.
    """

    settings: Config
    specs: dict[str, TaskSpec]
    states: dict[str, State]
    events: list[e.TaskEvent]
    limits: list[Limit]
    work: dict[str, Work]
    records: int


def convert(
    source: Source, layout: Layout, now: datetime, progress: Callable[[int, int], None]
) -> Conversion:
    schedule = read_schedule(source)
    strategies = Strategies(source, schedule)
    members = Members(source, layout.root)
    settings = Config(agents=members.agents, cooldown=members.cooldown, routines=read_routines(source))

    histories = {task: History(task=task, providers=members.providers) for task in schedule.tasks}
    for completion in strategies.completions():
        histories[completion.task_id].tell(completion)
    records = _retell(source, histories, progress)

    unfinished = {task: history for task, history in histories.items() if history.state in _UNFINISHED}
    work = find_work(source, layout, histories, unfinished)
    for task, found in work.items():
        stage = {} if histories[task].state is State.DOING else {"stage": Stage.AGENT}
        histories[task].amend(worktree=str(found.worktree), **stage)
    limits = [limit for history in unfinished.values() if (limit := _limit(history, settings, now))]

    return Conversion(
        settings=settings,
        specs=_specs(source, schedule, strategies, members, histories),
        states={task: history.state for task, history in histories.items()},
        events=_interleaved(histories),
        limits=limits,
        work=work,
        records=records,
    )


def _retell(source: Source, histories: dict[str, History], progress: Callable[[int, int], None]) -> int:
    records = read_records(source, progress)
    strays: Counter[str] = Counter()
    for path, record in records:
        if (history := histories.get(record.task_id)) is None:
            strays[record.task_id] += 1
            continue
        try:
            history.tell(record)
        except InputError as error:
            raise InputError(f"{path}: {error}.") from None
    if strays:
        source.left_out.append(
            f"{count(strays.total(), 'event')} for ids that are no task of the schedule: {listing(list(strays), 5)}."
        )
    return len(records) - strays.total()


def _interleaved(histories: dict[str, History]) -> list[e.TaskEvent]:
    """All events by time. Each task's stay in order, even if its initial state is dated after its records."""
    timed = []
    for history in histories.values():
        reached = None
        for event in history.events:
            reached = max(reached or event.at, event.at)
            timed.append((reached, event))
    return [event for _, event in sorted(timed, key=lambda pair: pair[0])]


def _limit(history: History, settings: Config, now: datetime) -> Limit | None:
    """The limit that stopped a task, if it has yet to end. Its event is given the scope that it holds."""
    stop = history.last_move
    if not (isinstance(stop, e.Halted) and stop.kind and stop.kind.holds_account):
        return None
    # After a fallback, the source names the first agent but records the limit of the last one's provider.
    accounts = {agent.account_name for agent in settings.agents.values()}
    account = stop.provider or stop.actor
    if account not in accounts or stop.resume_at is None or stop.resume_at <= now:
        return None
    history.amend(scope=(scope := f"account:{account}"))
    return Limit(
        kind=stop.kind,
        message=stop.reason,
        actor=stop.actor or stop.by,
        provider=stop.provider,
        scope=scope,
        resume_at=stop.resume_at,
        resume_source=stop.resume_source,
        ends_at=stop.resume_at,
    )


def _specs(
    source: Source,
    schedule: Schedule,
    strategies: Strategies,
    members: Members,
    histories: dict[str, History],
) -> dict[str, TaskSpec]:
    prompts, suited = Prompts(source), cache(members.suited)
    specs, unplanned, unsuited = {}, [], []
    for task, planned in schedule.tasks.items():
        needs, history, plan = strategies.needs(task), histories[task], prompts.plan(task)
        human = needs.execution == "human"
        agents = () if human else suited(needs)
        if history.state in _UNFINISHED and history.holder in members.agents and history.holder not in agents:
            human, agents = False, (history.holder, *agents)  # a person chose it for this task
        # An empty list would let every agent take the task.
        nobody = bool(members.agents) and not (human or agents)
        if history.state not in (State.DONE, State.CANCELLED):
            if nobody:
                unsuited.append(task)
            elif not (plan or human):
                unplanned.append(task)
        specs[task] = TaskSpec(
            prompt=plan or outline(task, planned.entry),
            title=str(planned.entry.name).strip() or task,
            after=planned.after,
            agents=agents,
            estimate=float(planned.entry.duration_days * HOURS_A_DAY),
            earliest_start=float(planned.floor * HOURS_A_DAY),
            allow_empty=needs.mode == "review",
            human=human or nobody,
        )
    if unplanned:
        source.left_out.append(
            f"Plans that were not written yet: the prompt of {count(len(unplanned), 'open task')} "
            "is only the name, description and deliverable."
        )
    if unsuited:
        source.left_out.append(
            f"No member suits these tasks, so they wait for a person: {listing(unsuited)}."
        )
    return specs
