"""`--dry-run`: the real decisions, on a copy of the state, as if every run succeeded."""

from contextlib import closing

from msgspec.structs import replace

from specdojo.core import faults
from specdojo.core.decide import dispatch
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.decide.landing import accept_is_due, verify_is_due, waiting_to_verify
from specdojo.core.events import SPECDOJO, Completed, Event, Started
from specdojo.core.values import State
from specdojo.scheduling import programs
from specdojo.scheduling.report import Report, problems_in
from specdojo.scheduling.standing import owed
from specdojo.store.projection import Projection
from specdojo.store.replay import validate
from specdojo.system import clock
from specdojo.text.phrases import listing
from specdojo.workspace import Workspace


def simulate(workspace: Workspace, request: RunRequest) -> Report:
    starts: list[Event] = []
    under_way: list[Started] = []
    if abandoned := workspace.abandoned():
        workspace.warn(f"The runner of {listing(abandoned)} has died. A real run takes that up first.")
    with closing(workspace.store.read(Projection.copy)) as board:
        stamp = board.stamp

        def apply(event: Event) -> None:
            nonlocal stamp
            stamp = replace(stamp, position=stamp.position + 1)
            board.save(validate(board, [(stamp.position, event)]), stamp)

        config, now = workspace.config, clock.now()
        for event in owed(workspace, config, board):
            apply(event)
        verified = (
            [task.id for task in board.in_state(State.REVIEW)] if accept_is_due(board, config, now) else []
        )
        if verify_is_due(board, config, now):
            passed: list[str] = []
            while waiting := waiting_to_verify(board):  # each lot may free those that build on it
                for task in waiting:
                    passed.append(task.id)
                    apply(Completed(at=now, task=task.id, by=SPECDOJO))
            if passed:
                workspace.warn(f"A real run verifies {listing(passed)}.")
            verified += passed
        elif stall := board.project.stalls.get(faults.VERIFY):
            workspace.warn(f"Verify waits: {stall.fault.reason.partition('\n')[0]}")
        if verified and config.land == "merge":
            workspace.warn(f"A real run accepts {listing(verified)}.")
        while True:
            pool = workspace.pool(board, heeds_pause=request.task is None)
            if pick := next(dispatch.picks(board, pool, request), None):
                if held := programs.missing(pool, pick.agent, workspace.layout.root):
                    apply(held[0])
                    continue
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
                return Report(starts, problems_in(board, pool, set(board.project.stalls) - {faults.VERIFY}))
