"""An agent whose program is missing is set aside without a launch, until a tick finds the program."""

from pathlib import Path

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.names import agent_scope
from specdojo.core.pool import AgentPool
from specdojo.core.values import Cause, Fault
from specdojo.execution.program import find_program, program_name


def missing(pool: AgentPool, name: str | None, root: Path) -> list[e.Held]:
    if name is None or find_program(agent := pool.config.agents[name], root):
        return []
    why = (
        f"`{program_name(agent)}` was not found, or is not executable. Install it, or correct its `command`."
    )
    return faults.held(pool.project, pool.config, pool.now, agent_scope(name), Fault(Cause.PROGRAM, why))


def found(pool: AgentPool, root: Path) -> list[e.Cleared]:
    lacking = (stall for stall in pool.project.stalls.values() if stall.fault.cause is Cause.PROGRAM)
    agents = ((stall.scope, pool.config.agents.get(stall.name)) for stall in lacking)
    return faults.cleared(
        pool.project, pool.now, *(s for s, agent in agents if agent and find_program(agent, root))
    )
