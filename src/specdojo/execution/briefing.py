"""What an agent is told."""

from collections.abc import Iterator
from textwrap import indent

from specdojo import launch
from specdojo.checkout.worktree import Worktree
from specdojo.core.state import Advice, Claim, Stop, Task
from specdojo.core.values import Cause, Stage
from specdojo.launch.base import Launch

_MOST_FILES = 100
_UNATTENDED = (
    "Nobody is watching this run. Decide small things yourself, and say so in your summary. Ask only if you can't "
    "go on without an answer. Work in this folder. You needn't commit: what you leave here becomes one commit."
)
_VERDICT = """\
    {"status": STATUS, "summary": TEXT, "subject": TEXT or null}

- status: "done" only if the whole task is finished; "question" if you need an answer; "stuck" if you give up.
- summary: for the person who reviews it. What the task's change does as a whole, and what you decided; or your \
question; or what is in the way.
- subject: one short line for the commit, in this project's style."""
_ON_CONFLICTS = (
    "The worktree was moved onto the latest work, and these files conflict. Edit each so that both sides' intent "
    "is kept and no marker is left. One with no markers is as the other side has it, or was deleted there, "
    "so make your change to it again if it is still needed:"
)
_ON_IGNORED = "It was verified in a clean checkout, without these files, which are ignored or were left out:"


def briefing(task: Task, worktree: Worktree, run: Launch, instructions: str) -> str:
    """The task, then any news since its last run, then how to work and how to end."""
    parts = ["Continue the task from where you stopped." if run.resume else task.spec.prompt.rstrip()]
    if task.stage is not Stage.NEW:
        if not run.resume:
            parts += ["---", "Hand-over note: you are taking over this task from an earlier run."]
        parts += _news(task, worktree)
    parts += map(_advice, task.advice)
    return "\n\n".join(filter(None, [*parts, "---", instructions.strip(), *_rules(task, run)])) + "\n"


def _rules(task: Task, run: Launch) -> Iterator[str]:
    yield _UNATTENDED
    if run.checks:
        commands = "\n".join(indent(check, "    ") for check in run.checks)
        yield f"Your work counts only if this passes in a clean checkout of it, so run it before you end:\n\n{commands}"
        yield launch.get(run.agent.provider).how_to_verify(run)
    if task.spec.allow_empty:
        yield "The task may need no change to any file. Then your summary is its result, so give your whole answer."
    yield f"{launch.get(run.agent.provider).how_to_end}:\n\n{_VERDICT}"


def _advice(advice: Advice) -> str:
    asked = f"An earlier run ended with: {advice.answers}\n\n" if advice.answers else ""
    return f"{asked}The person who gave you this task says: {advice.msg}"


def _news(task: Task, worktree: Worktree) -> list[str]:
    parts = []
    snapshot, baseline = worktree.snapshot(), worktree.baseline
    if fault := task.to_repair:
        parts.append(f"The work was finished, but could not be taken. Put this right:\n\n{fault.reason}")
        if fault.cause is Cause.VERIFY:
            ignored = [path for path in worktree.ignored() if path not in baseline.ignored]
            parts += _listed(_ON_IGNORED, [*snapshot.left_out, *ignored])
    parts += _listed(_ON_CONFLICTS, baseline.conflicts)
    parts.append(_on_the_last_run(task, task.claim or Claim()))
    changed = worktree.theirs.differences(baseline.start, snapshot.tree)
    heading = "These files have been changed so far. Read them, and build on what is there:"
    return parts + (_listed(heading, changed) or ["No file has been changed so far."])


def _on_the_last_run(task: Task, claim: Claim) -> str:
    match claim:
        case _ if task.reminders:
            return "The run before this one ended with no verdict. Finish whatever is left, and end as asked below."
        case Claim(limits=(*_, limit)):
            return f"The run before this one ended with: {limit.actor} met a limit ({limit.kind}): {limit.message}"
        case Claim(stop=Stop(cause=Cause.QUESTION | Cause.STUCK) as stop):
            unanswered = (
                f"The run before this one ended with: {stop.reason}\n\nNo answer came, so decide yourself."
            )
            return "" if stop.msg else unanswered
        case Claim(stop=Stop() as stop) if stop.reason and not (stop.cause and stop.cause.repairable):
            return f"The run before this one ended with: {stop.reason}"
    return ""


def _listed(heading: str, paths: list[str]) -> list[str]:
    lines = [f"- {path}" for path in paths[:_MOST_FILES]]
    if len(paths) > _MOST_FILES:
        lines.append(f"- and {len(paths) - _MOST_FILES} more")
    return ["\n".join([heading, *lines])] if paths else []
