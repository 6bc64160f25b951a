"""Finds what would spoil an unattended night. It makes no request to a model, and records nothing."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal

from msgspec import Struct

from specdojo.core.config import Config
from specdojo.core.values import Cause, State
from specdojo.errors import GitError, InputError, LogError, SpecdojoError
from specdojo.execution.program import find_program, program_name
from specdojo.project import Project
from specdojo.scheduling.notify import last_failure
from specdojo.scheduling.routines import heartbeat
from specdojo.store.projection import Projection
from specdojo.store.replay import Progress
from specdojo.system import clock
from specdojo.text.phrases import count, listing, relative
from specdojo.upkeep.agent_checks import check_agents
from specdojo.upkeep.environment import shortfalls
from specdojo.upkeep.installation import installed
from specdojo.upkeep.schedulers import SCHEDULERS
from specdojo.workspace import Workspace

type Level = Literal["ok", "warning", "problem", "skipped"]
type Verdicts = Iterator[tuple[Level, str]]

_REINSTALL = "Run `specdojo routine install` again."


class Finding(Struct, frozen=True):
    """What one check found. A `problem` will stop work, and a `warning` may; both name the way out."""

    check: str
    level: Level
    message: str


def doctor(project: Project, *, progress: Progress | None = None) -> list[Finding]:
    """Runs every check. Those that depend on a broken part are `skipped`."""
    checkup = _Checks(project.workspace, progress)
    checks: dict[str, Callable[[], Verdicts]] = {
        "git": checkup.git,
        "config": checkup.config,
        "log": checkup.log,
        "base": checkup.base,
        "agents": checkup.agents,
        "tasks": checkup.tasks,
        "notify": checkup.notify,
        "scheduler": checkup.scheduler,
        "resuming": checkup.resuming,
    }
    owners = {GitError: "git", InputError: "config", LogError: "log"}
    findings: list[Finding] = []
    for name, check in checks.items():
        try:
            findings.extend(Finding(name, *verdict) for verdict in check())
        except (SpecdojoError, OSError) as error:
            owner = next((owner for kind, owner in owners.items() if isinstance(error, kind)), None)
            if any(found.check == owner and found.level == "problem" for found in findings):
                findings.append(Finding(name, "skipped", f"Can't be checked until {owner} is put right."))
            else:
                findings.append(Finding(name, "problem", str(error)))
    return findings


class _Checks:
    def __init__(self, workspace: Workspace, progress: Progress | None) -> None:
        self._workspace = workspace
        self._layout = workspace.layout
        self._store = workspace.store
        self._progress = progress
        self._installation = installed(workspace.layout)

    @cached_property
    def _config(self) -> Config:
        if not self._workspace.is_configured:
            raise InputError(f"There is no {self._layout.config}. Run `specdojo init`.")
        return self._workspace.config

    def git(self) -> Verdicts:
        git = self._workspace.git()
        version = git.check_version()
        git("rev-parse", "--git-dir")  # fails if git distrusts the repository's owner
        yield "ok", version

    def config(self) -> Verdicts:
        contents = (
            f"{count(len(self._config.agents), 'agent')}, {count(len(self._config.routines), 'routine')}"
        )
        if note := self._workspace.config_note:
            yield "warning", note
        else:
            yield "ok", f"{self._layout.config}: {contents}"

    def log(self) -> Verdicts:
        found = self._store.check(self._progress)
        if found.differences:
            where = listing(found.differences)
            yield "problem", f"The projection differs from the log in: {where}. Run `specdojo exec rebuild`."
        else:
            yield (
                "ok",
                f"{count(found.events, 'event')}, {count(found.tasks, 'task')}; the projection matches",
            )

    def base(self) -> Verdicts:
        git, config = self._workspace.git(), self._layout.config
        base = self._config.base or self._store.read(lambda board: board.project.base) or git.current_branch()
        if base is None:
            yield "problem", f"No branch is checked out. Check one out, or set `base` in {config}."
        elif problem := self._workspace.base_problem(base):
            yield "problem", problem
        else:
            when = "once you accept it" if self._config.land == "review" else "as soon as it is verified"
            yield "ok", f"work lands on {base} {when}"

    def agents(self) -> Verdicts:
        root, config = self._layout.root, self._layout.config
        enabled = {name: agent for name, agent in self._config.agents.items() if agent.enabled}
        if not enabled:
            yield "problem", f"No agent is enabled. Add one to {config}."
        for name, agent in enabled.items():
            program, ticks = f"{name}: `{program_name(agent)}`", self._installation
            if not (found := find_program(agent, root)):
                yield "problem", f"{program} was not found. Install it, or correct `command` in {config}."
            elif ticks and not find_program(agent, root, ticks.environment.get("PATH", os.defpath)):
                yield "problem", f"{program} is not on the scheduler's PATH. {_REINSTALL}"
            else:
                yield "ok", f"{name}: {found}"
        yield from check_agents(self._config, self._layout)

    def tasks(self) -> Verdicts:
        enabled = {name for name, agent in self._config.agents.items() if agent.enabled}

        def without_agents(board: Projection) -> dict[str, list[str]]:
            found: dict[str, list[str]] = {}
            for state in (State.TODO, State.DEFERRED, State.BLOCKED):
                for task in board.in_state(state):
                    if task.spec.agents and not task.spec.human and enabled.isdisjoint(task.spec.agents):
                        found.setdefault(" or ".join(task.spec.agents), []).append(task.id)
            return found

        unserved = self._store.read(without_agents)
        for agents, ids in unserved.items():
            way_out = f"Add or enable it in {self._layout.config}, or `specdojo task load` other `agents`."
            yield "problem", f"Only {agents} may take {listing(ids)}, but no such agent is enabled. {way_out}"
        stalls = self._store.read(lambda board: board.project.stalls)
        for stall in stalls.values():
            level: Level = "warning" if stall.fault.cause is Cause.BUSY else "problem"
            yield level, f"{stall.subject.capitalize()} waits: {stall.fault.reason}"
        ready = self._store.read(Projection.count_ready)
        starts = any(r.enabled and r.action != "exec-resume" for r in self._config.routines.values())
        if ready and not starts and heartbeat.is_ticking(self._layout):
            way_out = "Add an exec-auto routine, or run `specdojo exec cycle`."
            yield "warning", f"{count(ready, 'task')} ready, but no routine starts tasks. {way_out}"
        elif not (unserved or stalls):
            yield "ok", f"{count(ready, 'task')} ready"

    def notify(self) -> Verdicts:
        if not self._config.notify:
            return
        if failure := last_failure(self._layout.notify_log):
            yield "warning", f"The hook failed when it last ran. Correct `notify`.\n{failure}"
        else:
            yield "ok", "no failure is recorded"

    def scheduler(self) -> Verdicts:
        ticked, entry = heartbeat.touched_at(self._layout.ticked), self._installation
        last = f"last tick {relative(ticked, clock.now())}" if ticked else "no tick yet"
        if entry is None:
            if heartbeat.is_ticking(self._layout):
                yield "ok", last
            else:
                yield (
                    "warning",
                    "None is installed, so nothing runs by itself. Run `specdojo routine install`.",
                )
            return
        scheduler = SCHEDULERS[entry.scheduler]
        if entry.root != str(self._layout.root):
            yield "problem", f"It ticks in {entry.root}, from where the repository has moved. {_REINSTALL}"
        elif not os.access(entry.python, os.X_OK):
            yield "problem", f"It runs {entry.python}, which is gone. {_REINSTALL}"
        elif not scheduler.is_active(entry.name):
            yield "problem", f"{entry.name} is not active in {scheduler.name}. {_REINSTALL}"
        elif not heartbeat.is_ticking(self._layout):
            way_out = f"See that {scheduler.name} is running, and read {entry.log}."
            yield "problem", f"{entry.name} is installed, but does not tick ({last}). {way_out}"
        else:
            yield "ok", f"{scheduler.name}, {entry.name}: {last}"
        for warning in (*scheduler.warnings(self._layout.root), *shortfalls(self._config, entry.environment)):
            yield "warning", warning

    def resuming(self) -> Verdicts:
        abandoned = self._workspace.abandoned()
        deferred = self._store.read(lambda board: board.count(State.DEFERRED))
        if abandoned and not heartbeat.is_ticking(self._layout):
            yield "problem", f"The runner of {listing(abandoned)} has died. `specdojo exec cycle` takes over."
        if hint := heartbeat.stranding_hint(self._workspace):
            yield "problem", hint
        else:
            yield "ok", f"{count(deferred, 'task')} deferred" + (", none stranded" if deferred else "")
