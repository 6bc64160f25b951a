"""The way into the runner. A tick with nothing to do loads no more than this."""

from specdojo.core.decide import dispatch, landing
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.values import State
from specdojo.landing.published import is_current
from specdojo.scheduling.report import Listener, Report
from specdojo.scheduling.standing import owed
from specdojo.store.projection import Projection
from specdojo.workspace import Workspace


def carry_out(
    workspace: Workspace, request: RunRequest, listener: Listener | None = None, *, dry_run: bool = False
) -> Report:
    def has_work(board: Projection) -> bool:
        pool = workspace.pool(board, heeds_pause=request.task is None)
        if (
            pool.running
            or landing.has_work(board, pool.config, pool.now)
            or owed(workspace, pool.config, board)
        ):
            return True
        return any(dispatch.picks(board, pool, request)) or (request.restack and is_stale(board))

    def is_stale(board: Projection) -> bool:
        base = workspace.config.base or board.project.base or ""
        return board.has_changes() and not is_current(workspace.layout, base, board.count(State.REVIEW))

    def lacks_agents(board: Projection) -> bool:
        pool = workspace.pool(board)
        waiting = (request.start and board.agent_lists()) or any(
            not task.spec.human for task in board.due(pool.now)
        )
        return bool(waiting) and not pool.enabled()

    if dry_run:
        from specdojo.scheduling.dry_run import simulate

        return simulate(workspace, request)
    workspace.share()
    if not workspace.store.read(has_work):
        if workspace.store.read(lacks_agents):
            return Report(problems=[f"No agent is enabled. Add one to {workspace.layout.config}."])
        if not request.wait:
            return Report()

    from specdojo.scheduling.loop import Runner

    return Runner(workspace, request, listener or (lambda _: None)).run()
