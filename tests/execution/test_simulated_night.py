"""Whole nights on a fake clock. The log, the dispatcher and the decisions are real; agents and `setup` are not."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time

from specdojo.core import faults
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.outcome import Outcome, RunReport, Verdict
from specdojo.core.values import Cause, Change, Fault, Stage
from specdojo.execution.worker import TaskWorker
from specdojo.landing.context import Context
from specdojo.scheduling.dispatcher import Dispatcher
from specdojo.scheduling.standing import catch_up
from specdojo.system import locks

DUSK, TICK = datetime(2030, 6, 1, 22, tzinfo=UTC), timedelta(minutes=1)
NIGHT, NOTICE = 8 * 60, 15 + 1  # in ticks
AGENTS, TASKS = ("a", "b", "c"), [f"t{number}" for number in range(200)]
ENDINGS = {
    "network": Outcome(kind=Kind.FAILURE, message="Unable to connect to API", trouble="network"),
    "login": Outcome(kind=Kind.FAILURE, message="Not logged in", trouble="login"),
    "crash": Outcome(kind=Kind.FAILURE, message="TypeError: undefined is not a function"),
    "timeless": Outcome(kind=Kind.RATE_LIMIT, message="429 Too Many Requests"),
    "overloaded": Outcome(kind=Kind.OVERLOADED, message="503 Service Unavailable"),
    "timeout": Outcome(kind=Kind.TIMEOUT, message="Request timed out"),
}


@dataclass(frozen=True)
class Outage:
    owner: str  # an agent, or "setup"
    kind: str
    ticks: range


class Worker(TaskWorker):
    def set_up(self, *, works):
        if works:
            self._set_up_works()
            self.run.stage = Stage.AGENT
        else:
            self._faulted(faults.SETUP, Fault(Cause.SETUP, "setup failed: the registry is down"))

    def _ended(self, outcome):
        self.run.report = RunReport(seconds=60, verdict=Verdict(status="done", summary=""))
        return self._end(lambda end, _: end.finished(Change(commit="0" * 40)))


class Night:
    def __init__(self, repo, outages, *, doomed=(), seed=0):
        self.outages, self.doomed, self.random = outages, doomed, random.Random(seed)
        self.programs = {name: repo.top / name for name in AGENTS}
        for name, program in self.programs.items():
            program.write_text("#!/bin/sh\n")
            repo.agent(name, command=[str(program)], max_concurrency=1)
        repo.configure(parallel=len(AGENTS), cooldown={"overloaded": "5m", "timeout": "5m"})
        repo.add(*TASKS)
        self.project, self.context = repo.project, Context(workspace=repo.project.workspace)
        self.running = {}  # by worker: the tick at which its agent ends, and how
        self.launches, self.idle = [], []  # (tick, agent)
        self.vain_trials = set()  # (tick, agent): made with a task that fails anyway
        self.met = defaultdict(list)  # by task: for each of its runs, the outage at the time

    def outage(self, owner, tick):
        return next((found for found in self.outages if found.owner == owner and tick in found.ticks), None)

    def go(self):
        with freeze_time(DUSK) as clock:
            for tick in range(NIGHT):
                clock.move_to(DUSK + tick * TICK)
                self.tick(tick)
        return self

    def tick(self, tick):
        for name, program in self.programs.items():
            outage = self.outage(name, tick)
            program.chmod(0o644 if outage and outage.kind == "program" else 0o755)
        catch_up(self.context.workspace, self.context.config)
        dispatcher = Dispatcher(self.context, RunRequest(resume=True, start=True, loop=True))
        while True:
            if ended := next((worker for worker, (at, _) in self.running.items() if at <= tick), None):
                self.end(ended, tick)
            elif claimed := dispatcher.claim():
                self.begin(Worker(self.context, *claimed[1:]), tick)
            else:
                break
        if self.context.store.read(lambda board: bool(board.agent_lists())):
            busy = {worker.run.agent_name for worker in self.running}
            self.idle += [(tick, name) for name in AGENTS if name not in busy]

    def begin(self, worker, tick):
        run = worker.run
        works = run.stage is not Stage.NEW or not self.outage("setup", tick)
        worker.set_up(works=works)
        if not works:
            locks.release(worker.lock)
            return
        self.launches.append((tick, run.agent_name))
        self.met[run.task.id].append(outage := self.outage(run.agent_name, tick))
        if outage and outage.kind == "limit":
            reset = {"reset_at": DUSK + outage.ticks.stop * TICK, "reset_source": ResumeSource.PROVIDER_RESET}
            self.running[worker] = tick, Outcome(kind=Kind.SESSION_LIMIT, message="Limit reached", **reset)
        elif outage:
            self.running[worker] = tick, ENDINGS[outage.kind]
        elif run.task.id in self.doomed:
            if self.context.store.read(lambda board: run.pool(board).stall(run.agent_name)):
                self.vain_trials.add((tick + 1, run.agent_name))
            self.running[worker] = tick + 1, Outcome(kind=Kind.FAILURE, message=self.doomed[run.task.id])
        else:
            self.running[worker] = tick + self.random.randint(1, 5), Outcome(kind=Kind.SUCCESS)

    def end(self, worker, tick):
        _, outcome = self.running.pop(worker)
        if worker.settle(outcome, DUSK + tick * TICK):  # another agent takes over
            self.begin(worker, tick)
        else:
            locks.release(worker.lock)


def random_outages(chance):
    for owner in *AGENTS, "setup":
        kinds = ["setup"] if owner == "setup" else [*ENDINGS, "program", "limit"]
        start = chance.randint(0, 60)
        while start < NIGHT - 200:
            stop = start + chance.randint(1, 60)
            yield Outage(owner, chance.choice(kinds), range(start, stop))
            start = stop + chance.randint(1, 180)


@pytest.mark.parametrize("seed", range(3))
def test_no_task_pays_for_anothers_fault_and_each_fault_is_seen_to_end(repo, seed):
    chance = random.Random(seed)
    doomed = {
        task: chance.choice(["Out of turns", f"No such file: {task}"]) for task in chance.sample(TASKS, 12)
    }
    night = Night(repo, list(random_outages(chance)), doomed=doomed, seed=seed).go()

    left = {task: state for task, state in repo.states().items() if state != "verifying"}
    assert set(left.values()) == {"blocked"}
    assert set(doomed) <= set(left)
    # By design, a limit with no time blocks one task, and an unknown error is the agent's from the third.
    for outage, blocked in Counter(night.met[task][-1] for task in left if task not in doomed).items():
        met = sum(outage in outages for outages in night.met.values())
        assert (outage.kind, blocked) == ("timeless", 1) or (outage.kind == "crash" and met < 3)

    def has_an_excuse(name, tick):
        recent = range(tick - NOTICE, tick + 1)
        owners = name, "setup"
        return any(
            night.outage(owner, t) or (t, owner) in night.vain_trials for owner in owners for t in recent
        )

    assert [(tick, name) for tick, name in night.idle if not has_an_excuse(name, tick)] == []


@pytest.mark.parametrize("kind", ["network", "login", "crash", "overloaded", "timeout"])
def test_an_outage_of_eight_hours_costs_few_launches_and_no_task(repo, kind):
    night = Night(repo, [Outage(name, kind, range(NIGHT)) for name in AGENTS]).go()
    for name in AGENTS:
        assert 30 <= sum(agent == name for _, agent in night.launches) <= 45
    assert set(repo.states().values()) == {"todo", "deferred"}
