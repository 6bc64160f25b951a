"""Where a project stands, most urgent first. Its cost depends on the open tasks alone."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from specdojo.core import faults
from specdojo.core.decide.by_hand import waits_for_a_reset
from specdojo.core.decide.dispatch import waits_on_a_stall
from specdojo.core.decide.outlook import resumable_at, waiting_on
from specdojo.core.state import Task
from specdojo.core.values import State
from specdojo.scheduling.routines.heartbeat import gap_note, stranding_hint
from specdojo.store.projection import Projection
from specdojo.system import locks
from specdojo.text.phrases import count, listing, local, spending
from specdojo.views import attention
from specdojo.views.items import Item, Overview, Section, between, ended, item_for
from specdojo.views.status import BY_URGENCY, Describer, pause_note, reason_of
from specdojo.workspace import Workspace, require


def overview(workspace: Workspace, most: int | None, states: Collection[State] = ()) -> Overview:
    """Up to `most` items in each section. With `states`, only the tasks in those."""
    found = workspace.store.read(lambda board: _Survey(workspace, board, most, states).overview())
    notes = filter(None, [workspace.config_note, stranding_hint(workspace), gap_note(workspace)])
    return replace(found, warnings=[*found.warnings, *notes])


class _Survey:
    def __init__(
        self, workspace: Workspace, board: Projection, most: int | None, states: Collection[State]
    ) -> None:
        self._layout = workspace.layout
        self._board = board
        self._most = most
        self._is_brief = not states  # tasks that wait on one cause are shown as that cause
        self._states = states or tuple(State)
        self._pool = workspace.pool(board)
        self._now = self._pool.now
        self._describer = Describer(board, self._pool)
        self._agents = [] if states else list(map(self._describer.agent, self._pool.enabled()))
        self._counts = {state: board.count(state) for state in BY_URGENCY}
        self._deferred = self._in_state(State.DEFERRED)
        self._for_people = list(board.ready_for_people()) if State.TODO in self._states else []
        self._held_up = board.held_up_by(State.BLOCKED, State.CANCELLED)

    def overview(self) -> Overview:
        return Overview(
            project=self._layout.root.name,
            now=self._now,
            counts=self._counts,
            night=self._night(),
            warnings=[*filter(None, [pause_note(self._pool)]), *self._missing_agents()],
            needs_you=self._needs_you(),
            others=[
                self._to_review(),
                self._running(),
                self._verifying(),
                self._waiting(),
                self._next(),
                self._later(),
                self._finished(),
            ],
        )

    def _night(self) -> str:
        night = self._pool.project.night
        if night is None or not (cost := spending(night.cost.tokens, night.cost.cost_usd)):
            return ""
        return f"{count(night.runs, 'run')} since {local(night.since.replace(second=0), self._now)}: {cost}"

    def _in_state(self, state: State) -> list[Task]:
        return list(self._board.in_state(state)) if state in self._states else []

    def _first[T](self, things: Iterable[T]) -> list[T]:
        return list(islice(things, self._most))

    def _stalls(self) -> Iterator[Item]:
        pool, board = self._pool, self._board
        for scope, stall in pool.project.stalls.items():
            state = {faults.VERIFY: State.VERIFYING, faults.ACCEPT: State.REVIEW}.get(scope, State.DEFERRED)
            waiting = waiting_on(board, pool, stall)
            is_an_agents = any(agent.stall == stall for agent in self._agents)
            if state in self._states and (waiting or is_an_agents):
                met = (
                    t.id for t in board.in_state(state) if state is not State.DEFERRED or t.suspicion(scope)
                )
                yield attention.stall_item(stall, waiting, pool, next(met, None))

    def _to_review(self) -> Section:
        tasks = self._first(self._board.in_state(State.REVIEW)) if State.REVIEW in self._states else []
        items = [attention.review_item(task, self._now) for task in tasks]
        note = "`specdojo review` shows it; `specdojo review accept --all` lands it."
        return Section("To review", items, self._counts[State.REVIEW] if tasks else 0, (State.REVIEW,), note)

    def _verifying(self) -> Section:
        tasks = self._first(self._board.in_state(State.VERIFYING)) if State.VERIFYING in self._states else []
        items = [
            replace(
                item_for(task, between(task.since, self._now)),
                story=f"Waits for {listing(task.behind, 3)} to be back in review." if task.behind else "",
            )
            for task in tasks
        ]
        note = ""
        if tasks and locks.is_held(self._layout.verify_lock):
            from specdojo.views.activity import verify_progress

            note = verify_progress(self._layout)
        elif faults.VERIFY not in self._pool.project.stalls and not all(task.behind for task in tasks):
            note = "Nothing is verifying now. The next tick or `specdojo exec cycle` does."
        return Section(
            "Verifying", items, self._counts[State.VERIFYING] if tasks else 0, (State.VERIFYING,), note
        )

    def _missing_agents(self) -> list[str]:
        agent_lists = {
            *self._board.agent_lists(),
            *(task.spec.agents for task in self._deferred if not task.spec.human),
        }
        unmanned = [
            allowed_agents for allowed_agents in agent_lists if not self._pool.eligible(allowed_agents)
        ]
        if not unmanned:
            return []
        if not self._pool.enabled():
            return [f"No agent is enabled. Add one to {self._layout.config}."]
        names = listing(sorted({name for allowed_agents in unmanned for name in allowed_agents}))
        return [f"Some tasks can't start until one of these is enabled in {self._layout.config}: {names}."]

    def _needs_you(self) -> Section:
        endless = {
            a.hold.scope: (a.name, a.hold) for a in self._agents[::-1] if a.hold and not a.hold.ends_at
        }
        obstacles = (require(self._board, name) for name in self._held_up if State.CANCELLED in self._states)
        blocked = self._in_state(State.BLOCKED)
        quota = [task for task in blocked if waits_for_a_reset(task)]
        if len(quota) < 2 or not self._is_brief:
            quota = []
        tasks = [
            *(task for task in blocked if not (quota and waits_for_a_reset(task))),
            *(task for task in self._deferred if attention.awaits_person(task, self._now)),
            *(task for task in obstacles if task.state is State.CANCELLED),
            *self._for_people,
        ]
        items = [
            *self._stalls(),
            *([attention.quota_item(quota, self._now)] if quota else []),
            *(attention.hold_item(name, hold) for name, hold in endless.values()),
        ]
        total = len(items) + len(tasks)
        items += [attention.task_item(t, self._held_up.get(t.id, []), self._now) for t in self._first(tasks)]
        states = tuple(dict.fromkeys(task.state for task in tasks))
        return Section("Needs you", self._first(items), total, states)

    def _running(self) -> Section:
        tasks, items = self._in_state(State.DOING), []
        if tasks:
            from specdojo.views.activity import running_item  # an idle project needn't load the runner

            tasks.sort(key=lambda task: task.run is None)
            items = [running_item(self._layout, task, self._now) for task in self._first(tasks)]
        return Section("Running", items, len(tasks), (State.DOING,))

    def _waiting(self) -> Section:
        agents = [
            attention.timed_hold_item(agent.name, agent.hold, self._now)
            if agent.hold
            else Item(label="held", name=agent.name, title=agent.reason)
            for agent in self._agents
            if agent.reason and (agent.hold.ends_at if agent.hold else not agent.stall)
        ]
        tasks = [task for task in self._deferred if not attention.awaits_person(task, self._now)]
        if self._is_brief and self._pool.project.stalls:
            tasks = [task for task in tasks if not waits_on_a_stall(task)]
        tasks.sort(key=lambda task: (task.stop and task.stop.due_at) or self._now)
        items = self._first([*map(self._deferred_item, self._first(tasks)), *agents])
        return Section("Waiting", items, len(tasks) + len(agents), (State.DEFERRED,))

    def _deferred_item(self, task: Task) -> Item:
        stop, now = task.stop, self._now
        assert stop is not None
        assert stop.due_at is not None
        due = now if stop.is_due(now) else stop.due_at
        time = "now" if due == now else f"at {local(due, now)}"
        free = resumable_at(task, self._pool)
        if free is None or free > due:
            story = f"Due {time}, but waits for {self._describer.waiting_for(task, once_due=True)}."
        else:
            story = f"{'Due' if due == now or task.spec.human else 'Resumes'} {time}."
        if stop.kind:
            story += f" {task.actor} met a limit ({stop.kind})."
        item = item_for(task, "due" if due == now else f"in {between(now, due)}")
        return replace(item, story=story, quotes=tuple(reason_of(task).splitlines()[:1]))

    def _next(self) -> Section:
        if State.TODO not in self._states:
            return Section("Next", [], 0, ())
        tasks = self._first(self._board.ready("critical-first", lambda _: True))
        waits = [self._describer.waiting_for(task) for task in tasks]
        items, note = list(map(item_for, tasks)), ""
        if len(set(waits)) == 1 and waits[0]:
            note = f"Waiting for {waits[0]}."
        else:
            stories = (f"Waits for {wait}." if wait else "" for wait in waits)
            items = [replace(item, story=story) for item, story in zip(items, stories, strict=True)]
            if not self._pool.running and None in waits:
                note = "Nothing is running. `specdojo exec cycle` starts them."
        return Section("Next", items, self._board.count_ready(), (State.TODO,), note)

    def _later(self) -> Section:
        if State.TODO not in self._states:
            return Section("Later", [], 0, ())
        items = [
            replace(item_for(task), story=f"After {listing(self._board.unmet(task.id), 5)}.")
            for task in self._first(self._board.not_ready())
        ]
        total = self._counts[State.TODO] - self._board.count_ready() - len(self._for_people)
        return Section("Later", items, total, (State.TODO,))

    def _finished(self) -> Section:
        states = tuple(s for s in (State.DONE, State.CANCELLED) if s in self._states and self._counts[s])
        tasks = [t for state in states for t in self._board.latest(state, self._most or self._counts[state])]
        tasks.sort(key=lambda task: task.since, reverse=True)
        items = [item_for(task, ended(task, self._now)) for task in self._first(tasks)]
        return Section("Finished", items, sum(self._counts[state] for state in states), states)
