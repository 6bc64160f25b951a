"""The way into the runner. A tick with nothing to do loads no more than this."""

from specdojo.core import dispatch
from specdojo.core.dispatch import Plan
from specdojo.runner.report import Listener, Report
from specdojo.store.projection import Projection
from specdojo.workspace import Workspace


def carry_out(
    workspace: Workspace, plan: Plan, listener: Listener | None = None, *, dry_run: bool = False
) -> Report:
    def has_work(board: Projection) -> bool:
        roster = workspace.roster(board)
        return bool(roster.running) or any(dispatch.picks(board, roster, plan))

    def lacks_agents(board: Projection) -> bool:
        roster = workspace.roster(board)
        waiting = (plan.start and board.crews()) or any(not task.spec.human for task in board.due(roster.now))
        return bool(waiting) and not roster.eligible()

    if dry_run:
        from specdojo.runner.rehearsal import rehearse

        return rehearse(workspace, plan)
    if not workspace.store.read(has_work):
        if workspace.store.read(lacks_agents):
            return Report(problems=[f"No agent is enabled. Add one to {workspace.layout.config}."])
        if not plan.wait:
            return Report()

    from specdojo.runner.runner import Runner

    return Runner(workspace, plan, listener or (lambda _: None)).run()
