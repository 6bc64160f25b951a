"""What a tick sees to before it decides what to start: agents that are gone or back, and quotas that may be resumed."""

from functools import partial

from specdojo.core import faults
from specdojo.core.config import Config
from specdojo.core.decide.by_hand import resume_quotas
from specdojo.core.events import Event
from specdojo.core.pool import AgentPool, scopes
from specdojo.core.values import Cause
from specdojo.store.projection import Projection
from specdojo.system import clock
from specdojo.workspace import Workspace


def owed(workspace: Workspace, config: Config, board: Projection) -> list[Event]:
    events = resume_quotas(board, config, clock.now())
    agents = {scope for name in config.agents for scope in scopes(config, name)}
    removed = (
        scope for scope in board.project.stalls if not (scope in agents or scope.startswith("project:"))
    )
    events += faults.cleared(board.project, clock.now(), *removed)
    if any(stall.fault.cause is Cause.PROGRAM for stall in board.project.stalls.values()):
        from specdojo.scheduling import programs

        events += programs.found(AgentPool(config, board, clock.now()), workspace.layout.root)
    return events


def catch_up(workspace: Workspace, config: Config) -> list[Event]:
    decide = partial(owed, workspace, config)
    return workspace.store.append(decide) if workspace.store.read(decide) else []
