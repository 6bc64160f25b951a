"""Which agents are free, and what the others wait for."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from math import inf

from specdojo.core import faults
from specdojo.core.config import Ceilings, Config
from specdojo.core.hours import next_opening
from specdojo.core.names import agent_scope
from specdojo.core.outcome import Window
from specdojo.core.state import Task, TaskQueries
from specdojo.core.values import Limit, Stage, Stall

# A CLI retries a dead network for up to four minutes. A trial that lasts longer is going well.
_LONGEST_FAILURE = timedelta(minutes=5)


def steps_needed(task: Task) -> list[str]:
    """The steps of the project that must work before its next run is of any use."""
    needs = {
        faults.SETUP: task.stage is Stage.NEW or task.suspicion(faults.SETUP),
        faults.COMMIT: task.stage is Stage.INTEGRATION and task.suspicion(faults.COMMIT),
    }
    return [step for step, needed in needs.items() if needed]


def account_scope(config: Config, name: str) -> str:
    return f"account:{config.agents[name].account_name}"


def scopes(config: Config, name: str) -> tuple[str, str]:
    """The scopes whose holds apply to an agent."""
    return account_scope(config, name), agent_scope(name)


class AgentPool:
    """The agents at one moment. Unless it `heeds_pause`, as for a command that names its task, no pause counts.

    `elsewhere` has, for each agent, the holds on its account that other repositories have met.
    """

    def __init__(
        self,
        config: Config,
        board: TaskQueries,
        now: datetime,
        *,
        heeds_pause: bool = True,
        elsewhere: Mapping[str, list[Limit]] | None = None,
    ) -> None:
        self.config = config
        self.now = now
        self.project = board.project
        self.elsewhere = elsewhere or {}
        self.running = board.running()
        self.load = Counter(task.claim.agent for task in self.running if task.claim)
        self._heeds_pause = heeds_pause
        self.opens_at = self.opening(now)

    def opening(self, moment: datetime) -> datetime | None:
        """From then on, when a pause and the configured hours first allow a start; None if that takes a person."""
        if not self._heeds_pause:
            return moment
        if pause := self.project.pause:
            if pause.until is None:
                return None
            moment = max(moment, pause.until)
        return next_opening(self.config.hours, moment) if self.config.hours else moment

    @property
    def is_paused(self) -> bool:
        return self.opens_at != self.now

    def eligible(self, wanted: tuple[str, ...] = ()) -> list[str]:
        """The enabled agents among a task's `agents`, in order of preference. None named means the default ones."""
        agents = self.config.agents
        names = wanted or [name for name, agent in agents.items() if agent.default]
        return [name for name in names if name in agents and agents[name].enabled]

    def enabled(self) -> list[str]:
        return self.eligible(tuple(self.config.agents))

    def hold(self, name: str) -> Limit | None:
        """Of the holds in force on an agent, the one that ends last."""
        last = None
        for limit in (*map(self.project.holds.get, scopes(self.config, name)), *self.elsewhere.get(name, ())):
            if limit and limit.lasts_beyond(last.ends_at if last else self.now):
                last = limit
        return last

    def stall(self, name: str) -> Stall | None:
        """What has set the agent aside, even if its trial is due."""
        return next(filter(None, map(self.project.stalls.get, scopes(self.config, name))), None)

    def open_at(self, scope: str) -> datetime | None:
        """When a scope that may be stalled takes a run: one trial at a time."""
        if (stall := self.project.stalls.get(scope)) is None:
            return self.now
        trials = [task.since for task in self.running if self._tries(task, stall)]
        if trials:
            return max(min(trials) + _LONGEST_FAILURE, self.now)
        return faults.trial_at(stall, self.config, self.now)

    def steps_open_at(self, task: Task) -> datetime:
        return max([self.now, *filter(None, map(self.open_at, steps_needed(task)))])

    def is_on_trial(self, stall: Stall) -> bool:
        return any(self._tries(task, stall) for task in self.running)

    def _tries(self, task: Task, stall: Stall) -> bool:
        if not (task.claim and faults.is_trial(task, stall)):
            return False
        if stall.scope in steps_needed(task):
            return True
        return task.claim.agent in self.config.agents and stall.scope in scopes(self.config, task.claim.agent)

    def reserved(self, name: str) -> Window | None:
        """The usage window whose remainder `stop_at_percent` leaves to the account's owner."""
        limit = self.config.agents[name].stop_at_percent or self.config.stop_at_percent
        report = self.project.usage.get(account_scope(self.config, name))
        if not (limit and report):
            return None

        def is_spent(window: Window) -> bool:
            if isinstance(ceiling := limit, Ceilings):
                return window.used_percent >= (
                    (ceiling.session if window.is_session else ceiling.weekly) or inf
                )
            return window.used_percent >= ceiling

        spent = [w for w in report.windows if is_spent(w) and (w.resets_at or self.now) > self.now]
        return max(spent, key=lambda window: window.resets_at or self.now, default=None)

    def available(self, name: str, *, new_work: bool) -> bool:
        """Whether the agent may be launched once it has room."""
        return self._free_at(name, new_work=new_work) == self.now

    def has_room(self, name: str) -> bool:
        most = self.config.agents[name].max_concurrency
        return not self.is_paused and (most is None or self.load[name] < most)

    def first_free(self, names: list[str], *, new_work: bool) -> str | None:
        return next((n for n in names if self.has_room(n) and self.available(n, new_work=new_work)), None)

    def to_start(self, wanted: tuple[str, ...]) -> str | None:
        return self.first_free(self.eligible(wanted), new_work=True)

    def to_resume(self, task: Task) -> str | None:
        """The agent that the task waited for if that one is free, else the next."""
        names = sorted(self.eligible(task.spec.agents), key=lambda name: name != task.actor)
        return self.first_free(names, new_work=False)

    def available_at(self, wanted: tuple[str, ...], *, new_work: bool) -> datetime | None:
        """When the first of these agents is available; None if none will be without a person."""
        first = min(
            filter(None, (self._free_at(name, new_work=new_work) for name in self.eligible(wanted))),
            default=None,
        )
        return first and self.opening(first)

    def _free_at(self, name: str, *, new_work: bool) -> datetime | None:
        hold, window = self.hold(name), self.reserved(name) if new_work else None
        ends = [hold.ends_at if hold else self.now, window.resets_at if window else self.now]
        ends += map(self.open_at, scopes(self.config, name))
        return None if None in ends else max(filter(None, ends))
