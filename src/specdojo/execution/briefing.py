"""What an agent is told."""

from specdojo.core.state import Task
from specdojo.core.values import Stage
from specdojo.git.worktree import Worktree

_MOST_FILES = 100
_ON_CONFLICTS = (
    "Resolve each conflict by editing the file so that both sides' intent is kept and no marker is left. "
    "Delete a file that should go, and touch one that should stay as it is. Do not abort the merge."
)


def briefing(task: Task, worktree: Worktree, *, continuing: bool) -> str:
    """The prompt alone for a first run. After that, the hand-over note too, or only that within a conversation."""
    advice = [f"A person has unblocked the task, and says: {task.advice}"] if task.advice else []
    if task.stage is Stage.NEW:
        return "\n\n".join([task.spec.prompt, *advice])
    why = task.claim.why if task.claim else ""
    if continuing:
        parts = ["Continue the task from where you stopped."]
    else:
        parts = [
            task.spec.prompt,
            "---",
            "Hand-over note: you are taking over this task from an earlier run.",
        ]
    if task.to_repair:
        parts.append(f"The work was finished, but could not be merged. Put this right:\n\n{task.to_repair}")
    if why not in ("", task.to_repair) and not (task.advice and why.endswith(task.advice)):
        parts.append(f"The run before this one ended with: {why}")
    if worktree.admin("MERGE_HEAD").exists():
        parts.append(_ON_CONFLICTS)
    parts += [*advice, _changes(worktree)]
    return "\n\n".join(parts) + "\n"


def _changes(worktree: Worktree) -> str:
    paths = sorted(worktree.work())
    if not paths:
        return "No file has been changed so far."
    lines = [f"- {path}" for path in paths[:_MOST_FILES]]
    if len(paths) > _MOST_FILES:
        lines.append(f"- and {len(paths) - _MOST_FILES} more")
    return "\n".join(["These files have been changed so far. Read them, and build on what is there:", *lines])
