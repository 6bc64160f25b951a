"""`--dry-run`: the real decisions, on a copy of the state, as if every run succeeded."""

from contextlib import closing

from msgspec.structs import replace

from specdojo.core.decide import dispatch
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.events import Completed, Event, Started
from specdojo.core.pool import AgentPool
from specdojo.scheduling.report import Report
from specdojo.scheduling.survey import Survey
from specdojo.store.projection import Projection
from specdojo.store.replay import validate
from specdojo.system import clock
from specdojo.text.phrases import listing
from specdojo.workspace import Workspace


def simulate(workspace: Workspace, request: RunRequest) -> Report:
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
            pool = AgentPool(workspace.config, board, clock.now(), survey.missing)
            if pick := next((p for p in dispatch.picks(board, pool, request) if survey.allows(p.task)), None):
                worktree = str(workspace.layout.worktree(pick.task.id, pick.task.worktree))
                apply(start := dispatch.start(pick, pool, run="dry-run", worktree=worktree, via=request.via))
                starts.append(start)
                under_way.append(start)
            elif under_way:
                if any(start.type == "claimed" for start in starts):
                    request = request.after_round()
                first = under_way.pop(0)
                apply(Completed(at=pool.now, task=first.task, by=first.by))
            else:
                return Report(starts, survey.problems(board, request, {}))
