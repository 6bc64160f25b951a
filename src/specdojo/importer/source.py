"""Finds the source project, and where it keeps its things."""

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from specdojo.core.names import did_you_mean
from specdojo.errors import InputError, RefusedError
from specdojo.importer.documents import read_json

_CONFIG = ".specdojo/specdojo.config.json"
_HEARTBEAT_SECONDS = 30
_OUT_OF_SCOPE = {
    "catalog_path": "the deliverables catalog",
    "roles_path": "roles",
    "viewpoints_path": "review viewpoints",
    "reviews_path": "reviews",
    "jobs_path": "jobs",
    "project_register_path": "the project register",
}


class _Run(Struct):
    exec_defaults: str = ""
    agent_config: str = ""
    worktree_base: str = ""


class _Project(Struct):
    schedule_path: str
    execution_path: str
    base_path: str = ""
    members_path: str = ""
    routines_path: str = ""
    catalog_path: str = ""
    roles_path: str = ""
    viewpoints_path: str = ""
    reviews_path: str = ""
    jobs_path: str = ""
    project_register_path: str = ""
    run: _Run = field(default_factory=_Run)


class _Config(Struct):
    projects: dict[str, _Project]
    current_project: str = ""


class Source(Struct, frozen=True, kw_only=True):
    """One project of the TypeScript SpecDojo. Its readers add what they can't carry over to `left_out`."""

    name: str
    root: Path
    schedule: Path
    execution: Path
    members: Path | None
    routines: Path | None
    defaults: Path | None
    worktrees: Path
    left_out: list[str] = []

    def check_idle(self) -> None:
        lock = self.execution / "exec/.locks/exec-run.lock"
        with suppress(FileNotFoundError):
            if abs(time.time() - lock.stat().st_mtime) < _HEARTBEAT_SECONDS:
                raise RefusedError(
                    f"The TypeScript SpecDojo is running tasks here: it holds {lock}. "
                    "Let it finish, take it out of your scheduler, and import then."
                )


def find_source(folder: Path, checkout: Path, wanted: str | None) -> Source:
    """The project around `folder`, or else that at the top of the main checkout."""
    folder = folder.resolve()
    places = [place for place in (folder, *folder.parents) if place.is_relative_to(checkout)] or [checkout]
    root = next((place for place in places if (place / _CONFIG).exists()), None)
    if root is None:
        raise InputError(
            f"There is no {_CONFIG} in {checkout}, so there is nothing to import. "
            "Name the folder of a TypeScript SpecDojo project, or start afresh with `specdojo init`."
        )
    config = read_json(root / _CONFIG, _Config)
    name = _choose(root / _CONFIG, config, wanted)
    project = config.projects[name]

    def path(value: str) -> Path:
        return root / project.base_path.strip() / value.strip()

    source = Source(
        name=name,
        root=root,
        schedule=path(project.schedule_path),
        execution=path(project.execution_path),
        members=path(project.members_path) if project.members_path else None,
        routines=path(project.routines_path) if project.routines_path else None,
        defaults=_defaults(root, project.run),
        worktrees=(root / (project.run.worktree_base.strip() or "../worktrees")).resolve(),
    )
    source.left_out.extend(_unread(source, config))
    return source


def _choose(path: Path, config: _Config, wanted: str | None) -> str:
    if not config.projects:
        raise InputError(f"{path} has no project.")
    name = (
        wanted or os.environ.get("SPECDOJO_PROJECT") or config.current_project or next(iter(config.projects))
    )
    if name not in config.projects:
        hint = did_you_mean(name, config.projects) or f" It has: {', '.join(config.projects)}."
        raise InputError(f"{path} has no project {name}.{hint}")
    return name


def _defaults(root: Path, run: _Run) -> Path | None:
    configured = run.exec_defaults or run.agent_config
    names = [configured] if configured else [".specdojo/exec-defaults.yaml", ".specdojo/exec-agent.yaml"]
    return next((root / name for name in names if (root / name).exists()), None)


def _unread(source: Source, config: _Config) -> list[str]:
    project = config.projects[source.name]
    parts = [what for key, what in _OUT_OF_SCOPE.items() if getattr(project, key)]
    notes = [f"Out of scope: {', '.join(['plan templates', 'result files', 'task owners', *parts])}."]
    if others := [name for name in config.projects if name != source.name]:
        notes.append(f"The other projects: {', '.join(others)}. --project imports one.")
    if (configured := project.run.exec_defaults or project.run.agent_config) and not source.defaults:
        notes.append(f"Provider settings: {configured} is named in {_CONFIG}, but does not exist.")
    if (source.root / ".env").exists():
        notes.append(".env is not loaded. Export what your agents need from it, or give it to them as `env`.")
    return notes
