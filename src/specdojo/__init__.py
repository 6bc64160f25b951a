"""Run coding agents unattended, and resume them once their usage limits reset."""

from importlib import import_module
from typing import TYPE_CHECKING

from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.values import Cause, State, TaskSpec
from specdojo.errors import GitError, InputError, LogError, RefusedError, SpecdojoError
from specdojo.system import clock as clock  # before any test can freeze time

if TYPE_CHECKING:
    from specdojo.core.decide.outlook import Outlook
    from specdojo.core.events import Event
    from specdojo.core.outcome import Outcome
    from specdojo.project import Project
    from specdojo.providers.reading import classify
    from specdojo.scheduling.report import Report
    from specdojo.views.results import Result
    from specdojo.views.status import AgentStatus, TaskStatus

__all__ = [
    "AgentStatus",
    "Cause",
    "Event",
    "GitError",
    "InputError",
    "Kind",
    "LogError",
    "Outcome",
    "Outlook",
    "Project",
    "RefusedError",
    "Report",
    "Result",
    "ResumeSource",
    "SpecdojoError",
    "State",
    "TaskSpec",
    "TaskStatus",
    "classify",
]

# Loaded on first use: a tick needs no limit reader, and the limit reader needs no store.
_HOMES = {
    "AgentStatus": "views.status",
    "Event": "core.events",
    "Outcome": "core.outcome",
    "Outlook": "core.decide.outlook",
    "Project": "project",
    "Report": "scheduling.report",
    "Result": "views.results",
    "TaskStatus": "views.status",
    "classify": "providers.reading",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
