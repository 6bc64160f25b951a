"""What is happening to a task that is `doing`."""

from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from specdojo import providers
from specdojo.core.state import Task
from specdojo.system import clock
from specdojo.system.layout import Layout
from specdojo.system.process import DetachedProcess
from specdojo.views.items import Item, between, item_for, remedy
from specdojo.views.tail import recent_lines
from specdojo.workspace import has_runner

_QUIET = timedelta(minutes=5)


def running_item(layout: Layout, task: Task, now: datetime) -> Item:
    item = item_for(task, f"{task.actor}, {between(task.since, now)}")
    if task.run is None:
        story = f"Claimed by hand, by {task.actor}."
        return replace(item, story=story, remedies=(remedy("finish", "exec", "complete", task.id),))

    folder = layout.runs(task.id) / task.run
    setup, agent, hook = (DetachedProcess(folder, name) for name in ("setup", "agent", "hook"))
    if agent.live:
        provider = task.provider or "custom"
        progress = _latest(agent.stdout, provider) or _latest(agent.stderr)
        item = replace(item, story=_agent_story(task, agent, now), progress=progress)
    elif hook.live:
        item = replace(item, story="Running your commit hooks.", progress=_latest(hook.stdout))
    elif setup.live:
        item = replace(item, story="Setting up its worktree.", progress=_latest(setup.stdout))
    elif agent.started or (task.claim and task.claim.agent is None):
        item = replace(item, story="Committing its work.")
    else:
        item = replace(item, story="Preparing its worktree.")

    if has_runner(layout, task):
        return item
    if agent.live:
        return replace(item, outlook="Its runner is gone. The agent works on, and a later tick collects it.")
    return replace(
        item,
        story="Its runner is gone; the next tick collects it.",
        remedies=(remedy("or now", "exec", "resume", "--due"),),
    )


def verify_progress(layout: Layout) -> str:
    for job in DetachedProcess.all_in(layout.state / "verify"):
        if job.live:
            return f"Running {job.name}" + (f": {said[:200]}" if (said := _latest(job.stdout)) else ".")
    return "Preparing a clean worktree."


def _agent_story(task: Task, job: DetachedProcess, now: datetime) -> str:
    sentences = []
    if task.claim and task.claim.limits:
        sentences.append(f"Took over from {task.claim.limits[-1].actor}.")
    if task.to_repair:
        sentences.append(f"Repairing: {task.to_repair.reason.partition('\n')[0]}.")
    elif task.claim and task.claim.stop:
        sentences.append(f"Resumed; this is attempt {task.attempts}.")
    with suppress(OSError):
        spoke = clock.from_timestamp(max(file.stat().st_mtime for file in (job.stdout, job.stderr)))
        if now - spoke >= _QUIET:
            sentences.append(f"No output for {between(spoke, now)}.")
    return " ".join(sentences)


def _latest(output: Path, provider: str | None = None) -> str:
    """The last thing in a file that is worth showing: as `provider` tells it, or else as it stands."""
    for line in recent_lines(output):
        if said := providers.get(provider).progress(line) if provider else line.strip():
            return said
    return ""
