"""The end of a run whose agent has finished: its work becomes the task's change, or is refused."""

from msgspec.structs import replace

from specdojo.core import faults
from specdojo.core.decide.endings import Ending, StopOrRetry
from specdojo.core.events import Completed
from specdojo.core.pool import AgentPool
from specdojo.core.values import Cause, Change, Fault, Stage
from specdojo.execution.run import Decision, Run, new_run_id
from specdojo.git.paths import changed_ns
from specdojo.landing.change import is_on_base, make_change
from specdojo.text.phrases import listing


def finish(run: Run, denied: tuple[str, ...]) -> Decision:
    worktree = run.worktree
    earlier = worktree.theirs.resolve(f"{worktree.ref}^{{tree}}") if denied else None
    # An agent that could do nothing exits 0 too, and what an earlier run left half done must not land.
    if earlier and not run.task.spec.allow_empty and worktree.snapshot().tree == earlier:
        why = f"{run.agent_name} changed nothing, and was not allowed to edit {listing(denied)}"
        return _refuse(
            run, Fault(Cause.NO_CHANGE, f"{why}. Allow that in its `args` or settings, and unblock it")
        )
    verdict = run.report.verdict if run.report else run.task.verdict
    match make_change(worktree, verdict, run.run_hook):
        case Change() as change:
            return lambda end, pool: [
                *faults.cleared(pool.project, pool.now, faults.COMMIT),
                end.finished(change),
            ]
        case Fault() as fault:
            return _taken_by_hand(run, fault) or _refuse(run, fault)


def _taken_by_hand(run: Run, fault: Fault) -> Decision | None:
    """A person may put work on the base that we would not. So did 0.1.0, if it died just after."""
    worktree = run.worktree
    if fault.cause in (Cause.PROTECTED, Cause.CONFLICT):
        landed = is_on_base(worktree, worktree.save())
    else:
        record = run.folder.with_name("committed")
        was_merged = fault.cause is Cause.NO_CHANGE and worktree.repository.is_linked and record.exists()
        landed = was_merged and worktree.theirs.contains(f"refs/heads/{worktree.base}", record.read_text())
    if not landed:
        return None
    tip, msg = worktree.theirs.tip(worktree.base), f"{worktree.base} has its change"
    return lambda end, _: Completed(at=end.at, task=end.task.id, by=end.by, run=end.run, commit=tip, msg=msg)


def _refuse(run: Run, fault: Fault) -> Decision:
    reason = fault.reason
    if fault.cause is Cause.NO_CHANGE:
        run.stage = Stage.AGENT
        if elsewhere := _edited_in_the_checkout(run):
            reason = (
                "the agent changed nothing in its worktree, but your checkout changed during its run: "
                f"{listing(elsewhere)}. If the prompt gives a path there, it may have worked on your files"
            )
    fault = Fault(fault.cause, run.context.reason(reason))

    def refuse(end: Ending, pool: AgentPool) -> StopOrRetry:
        return end.refused(pool, fault, new_run_id())

    if fault.cause is Cause.HOOK:  # which may be broken, and refuse whatever it is given
        return run.blame(faults.COMMIT, replace(fault, cause=Cause.FAILURE), refuse)
    return refuse


def _edited_in_the_checkout(run: Run) -> list[str]:
    job, root = run.job("agent"), run.context.layout.root
    if not job.started:
        return []
    return [path for path in run.worktree.theirs.uncommitted() if changed_ns(root, path) >= job.started_ns]
