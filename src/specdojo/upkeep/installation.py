"""Has a scheduler run `routine run --due` in a repository every minute."""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, json

from specdojo.core.config import Config
from specdojo.errors import InputError, RefusedError
from specdojo.execution.program import find_program, program_name
from specdojo.project import Project
from specdojo.scheduling.routines.demand import lease
from specdojo.scheduling.routines.heartbeat import installation_note, tick_log
from specdojo.system.awake import end_lease
from specdojo.system.layout import Layout
from specdojo.upkeep.environment import python_is_temporary, shortfalls, tick_environment
from specdojo.upkeep.schedulers import SCHEDULERS
from specdojo.upkeep.schedulers.base import Scheduler, Tick

_WAIT = "`specdojo exec cycle --wait` needs no scheduler."


class Installation(Struct, frozen=True, kw_only=True):
    """A repository's entry in a scheduler.

    Attributes:
        scheduler: systemd, launchd or cron.
        name: of the units or the job, or the comment on the crontab line.
        root: the repository.
        python: the interpreter that runs the ticks.
        environment: the variables that they are given.
        log: where their output goes.
        files: the text of each file, and under "crontab" that of the line.
        warnings: what may keep the night from going well.
    """

    scheduler: str
    name: str
    root: str
    python: str
    environment: dict[str, str]
    log: str
    files: dict[str, str]
    warnings: list[str]


def install(project: Project, scheduler: str | None = None, *, dry_run: bool = False) -> Installation:
    """Installs the entry, or brings it up to date. By default, in the first scheduler that works here."""
    layout, config = project.workspace.layout, project.workspace.config
    earlier, tick = installed(layout), _tick(layout)
    chosen = _named(scheduler) if scheduler else _default(earlier, dry_run=dry_run)
    installation = Installation(
        scheduler=chosen.name,
        name=tick.name,
        root=str(tick.root),
        python=tick.python,
        environment=tick.environment,
        log=str(tick.log),
        files=chosen.texts(tick),
        warnings=[*_warnings(layout, config, tick), *chosen.warnings(layout.root)],
    )
    if dry_run:
        return installation

    superseded = [entry for entry in _entries(layout) if entry != (chosen, tick.name)]
    was_there = _has(chosen, tick.name)
    try:
        chosen.install(tick)
    except RefusedError as error:
        if not was_there:
            with suppress(RefusedError):
                chosen.remove(tick.name)
        raise RefusedError(f"{error} Put that right, or choose another --scheduler. {_WAIT}") from None
    installation_note(layout).write_bytes(json.encode(installation))
    for other, name in superseded:
        other.remove(name)
    return installation


def uninstall(project: Project, scheduler: str | None = None, *, dry_run: bool = False) -> dict[str, str]:
    """Removes the repository's entry from one scheduler, or from all. Returns the entry's name in each."""
    layout, earlier = project.workspace.layout, installed(project.workspace.layout)
    entries = _entries(layout, _named(scheduler) if scheduler else None)
    if not dry_run:
        for holder, name in entries:
            holder.remove(name)
        if earlier and scheduler in (None, earlier.scheduler):
            installation_note(layout).unlink(missing_ok=True)
            layout.ticked.unlink(missing_ok=True)  # so that the last tick promises no more
            end_lease(lease(layout))
    return {holder.name: name for holder, name in entries}


def installed(layout: Layout) -> Installation | None:
    """What `install` last did for this repository, which may have been moved since."""
    try:
        note = json.decode(installation_note(layout).read_bytes(), type=Installation)
    except OSError, ValueError:
        return None
    came_with_a_copy = note.root != str(layout.root) and Path(note.root, ".git").exists()
    return None if came_with_a_copy or note.scheduler not in SCHEDULERS else note


def _entries(layout: Layout, only: Scheduler | None = None) -> list[tuple[Scheduler, str]]:
    """The repository's entries. A scheduler that can't be asked is an error only if one is expected there."""
    note = installed(layout)
    names = dict.fromkeys([_name(layout), *([note.name] if note else [])])
    expected = only or (note and SCHEDULERS[note.scheduler])
    return [
        (scheduler, name)
        for scheduler in ([only] if only else SCHEDULERS.values())
        for name in names
        if (scheduler.has(name) if scheduler is expected else _has(scheduler, name))
    ]


def _has(scheduler: Scheduler, name: str) -> bool:
    with suppress(RefusedError):
        return scheduler.has(name)
    return False


def _named(name: str) -> Scheduler:
    if name not in SCHEDULERS:
        raise InputError(f"There is no scheduler {name!r}. Use one of: {', '.join(SCHEDULERS)}.")
    return SCHEDULERS[name]


def _default(earlier: Installation | None, *, dry_run: bool) -> Scheduler:
    for name in [earlier.scheduler, *SCHEDULERS] if earlier else SCHEDULERS:
        if SCHEDULERS[name].works_here():
            return SCHEDULERS[name]
    if dry_run:
        return SCHEDULERS["cron"]
    raise RefusedError(
        f"No scheduler works here: no systemd user manager, launchd or crontab answers. Install cron. {_WAIT}"
    )


def _name(layout: Layout) -> str:
    folder = re.sub(r"[^A-Za-z0-9]+", "-", layout.root.name)[:30].strip("-")
    return "-".join(filter(None, ["specdojo", folder, f"{zlib.crc32(os.fsencode(layout.root)):08x}"]))


def _tick(layout: Layout) -> Tick:
    environment = tick_environment()
    paths = {"The repository's path": str(layout.root), "The git folder's path": str(layout.common)}
    for what, text in (paths | {"Python's path": sys.executable} | environment).items():
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text):
            raise InputError(
                f"{what} has a control character or is not UTF-8, so no scheduler's file can hold it. "
                f"Change it. {_WAIT}"
            )
    return Tick(
        name=_name(layout),
        root=layout.root,
        log=tick_log(layout),
        python=sys.executable,
        environment=environment,
    )


def _warnings(layout: Layout, config: Config, tick: Tick) -> Iterator[str]:
    if not any(routine.enabled for routine in config.routines.values()):
        yield f"No routine is enabled, so ticks will do nothing. Add one to {layout.config}."
    for name, agent in config.agents.items():
        if agent.enabled and not find_program(agent, layout.root, tick.environment["PATH"]):
            yield (
                f"Ticks won't find `{program_name(agent)}`, the program of agent {name}. "
                "Install it, then run `specdojo routine install` again."
            )
    if python_is_temporary():
        yield (
            f"{tick.python} is in a cache, and may be deleted. "
            "Use `uv tool install` or `pipx install`, then run `specdojo routine install` again."
        )
    yield from shortfalls(config, tick.environment)
