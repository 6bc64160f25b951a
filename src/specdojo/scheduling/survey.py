"""What the log can't know: whether the agents' programs are there."""

from collections.abc import Mapping

from specdojo.core.config import Config
from specdojo.core.decide import dispatch
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.pool import AgentPool, agent_scope
from specdojo.core.state import TaskQueries
from specdojo.execution.program import find_program, program_name
from specdojo.system import clock
from specdojo.workspace import Workspace

_NO_PROGRAM = "Agent {name} can't be started: `{program}` was not found, or is not executable."


class Survey:
    """One look at them. `missing` has the scope of each agent without a program, and why."""

    def __init__(self, workspace: Workspace, config: Config) -> None:
        self._layout = layout = workspace.layout
        self._config = config
        self.missing = {
            agent_scope(name): _NO_PROGRAM.format(name=name, program=program_name(agent))
            for name, agent in config.agents.items()
            if agent.enabled and not find_program(agent, layout.root)
        }

    def problems(self, board: TaskQueries, request: RunRequest, benched: Mapping[str, str]) -> list[str]:
        """The missing programs, if a task is left waiting for want of one."""
        if not self.missing:
            return []
        otherwise = {scope: why for scope, why in benched.items() if scope not in self.missing}
        picks = dispatch.picks(board, AgentPool(self._config, board, clock.now(), otherwise), request)
        if not any(agent_scope(pick.agent or "") in self.missing for pick in picks):
            return []
        return [
            f"{why} Install it, or correct `command` in {self._layout.config}."
            for why in self.missing.values()
        ]
