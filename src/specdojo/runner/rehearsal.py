"""`--dry-run`: the real decisions, on a copy of the state, as if every run succeeded."""

from contextlib import closing

from msgspec.structs import replace

from specdojo import clock
from specdojo.core import dispatch
from specdojo.core.dispatch import Plan
from specdojo.core.events import Completed, Event, Started
from specdojo.core.phrases import listing
from specdojo.core.roster import Roster
from specdojo.runner.report import Report
from specdojo.runner.survey import Survey
from specdojo.store.projection import Projection
from specdojo.store.replay import validate
from specdojo.workspace import Workspace


def rehearse(workspace: Workspace, plan: Plan) -> Report:
    starts: list[Event] = []
    under_way: list[Started] = []
    survey = Survey(workspace, workspace.config)
    if abandoned := workspace.abandoned():
        workspace.warn(f"The runner of {listing(abandoned)} has died. A real run takes that up first.")
    with closing(workspace.store.read(Projection.copy)) as board:
        stamp = board.stamp

        def apply(event: Event) -> None:
            nonlocal stamp
            stamp = replace(stamp, position=stamp.position + 1)
            board.save(validate(board, [(stamp.position, event)]), stamp)

        while True:
            roster = Roster(workspace.config, board, clock.now(), survey.missing)
            if pick := next((p for p in dispatch.picks(board, roster, plan) if survey.allows(p.task)), None):
                worktree = str(workspace.layout.worktree(pick.task.id, pick.task.worktree))
                apply(start := dispatch.start(pick, roster, run="dry-run", worktree=worktree, via=plan.via))
                starts.append(start)
                under_way.append(start)
            elif under_way:
                if any(start.type == "claimed" for start in starts):
                    plan = plan.after_round()
                first = under_way.pop(0)
                apply(Completed(at=roster.now, task=first.task, by=first.by))
            else:
                return Report(starts, survey.problems(board, plan, {}))
