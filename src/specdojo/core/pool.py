"""Which agents are free, and what the others wait for."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from math import inf

from specdojo.core.config import Ceilings, Config
from specdojo.core.outcome import Window
from specdojo.core.state import Task, TaskQueries
from specdojo.core.values import Limit


def agent_scope(name: str) -> str:
    return f"agent:{name}"


def account_scope(config: Config, name: str) -> str:
    return f"account:{config.agents[name].account_name}"


def scopes(config: Config, name: str) -> tuple[str, str]:
    """The scopes whose holds apply to an agent."""
    return account_scope(config, name), agent_scope(name)


class AgentPool:
    """The agents at one moment.

    `benched` maps scopes to the reason why this command leaves them out. Such a reason has no end time and
    no place in the log: a failed login, a missing program, a limit that stated no time.
    """

    def __init__(
        self, config: Config, board: TaskQueries, now: datetime, benched: Mapping[str, str] | None = None
    ) -> None:
        self.config = config
        self.now = now
        self.project = board.project
        self.benched = benched or {}
        self.running = board.running()
        self.load = Counter(task.claim.agent for task in self.running if task.claim)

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
        for scope in scopes(self.config, name):
            limit = self.project.holds.get(scope)
            if limit and limit.lasts_beyond(last.ends_at if last else self.now):
                last = limit
        return last

    def bench_reason(self, name: str) -> str | None:
        return next(filter(None, map(self.benched.get, scopes(self.config, name))), None)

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
        return not (self.hold(name) or self.bench_reason(name) or (new_work and self.reserved(name)))

    def has_room(self, name: str) -> bool:
        most = self.config.agents[name].max_concurrency
        return most is None or self.load[name] < most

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
        moments = []
        for name in self.eligible(wanted):
            hold = self.hold(name)
            window = self.reserved(name) if new_work else None
            ends = [hold.ends_at if hold else self.now, window.resets_at if window else self.now]
            if None not in ends and not self.bench_reason(name):
                moments.append(max(filter(None, ends)))
        return min(moments, default=None)
