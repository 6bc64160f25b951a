"""What an agent is told."""

from specdojo.checkout.worktree import Worktree
from specdojo.core.state import Claim, Task
from specdojo.core.values import Cause, Stage

_MOST_FILES = 100
_ON_CONFLICTS = (
    "The worktree was moved onto the latest work, and these files conflict. Edit each so that both sides' intent "
    "is kept and no marker is left. One with no markers is as the other side has it, or was deleted there, "
    "so make your change to it again if it is still needed:"
)
_ON_IGNORED = "It was verified in a clean checkout, without these files, which are ignored or were left out:"


def briefing(task: Task, worktree: Worktree, *, continuing: bool) -> str:
    """The prompt alone for a first run. After that, the hand-over note too, or only that within a conversation."""
    advice = [f"A person has sent the task on, and says: {task.advice}"] if task.advice else []
    if task.stage is Stage.NEW:
        return "\n\n".join([task.spec.prompt, *advice])
    if continuing:
        parts = ["Continue the task from where you stopped."]
    else:
        parts = [
            task.spec.prompt,
            "---",
            "Hand-over note: you are taking over this task from an earlier run.",
        ]
    snapshot, baseline = worktree.snapshot(), worktree.baseline
    if fault := task.to_repair:
        parts.append(f"The work was finished, but could not be taken. Put this right:\n\n{fault.reason}")
        if fault.cause is Cause.VERIFY:
            ignored = [path for path in worktree.ignored() if path not in baseline.ignored]
            parts += _listed(_ON_IGNORED, [*snapshot.left_out, *ignored])
    parts += _listed(_ON_CONFLICTS, baseline.conflicts)
    if why := _what_ended_the_last_run(task.claim or Claim(), task):
        parts.append(f"The run before this one ended with: {why}")
    changed = worktree.theirs.differences(baseline.start, snapshot.tree)
    heading = "These files have been changed so far. Read them, and build on what is there:"
    return (
        "\n\n".join([*parts, *advice, *(_listed(heading, changed) or ["No file has been changed so far."])])
        + "\n"
    )


def _what_ended_the_last_run(claim: Claim, task: Task) -> str | None:
    match claim:
        case Claim(limits=(*_, limit)):
            return f"{limit.actor} met a limit ({limit.kind}): {limit.message}"
        case Claim(stop=stop) if stop and not (stop.cause and stop.cause.repairable and task.to_repair):
            return stop.reason
    return None


def _listed(heading: str, paths: list[str]) -> list[str]:
    lines = [f"- {path}" for path in paths[:_MOST_FILES]]
    if len(paths) > _MOST_FILES:
        lines.append(f"- and {len(paths) - _MOST_FILES} more")
    return ["\n".join([heading, *lines])] if paths else []
