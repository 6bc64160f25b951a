"""From an agent's finished work to a commit on the base branch. Any step can be repeated after a crash."""

from contextlib import suppress
from shlex import quote

from specdojo.core.events import Completed
from specdojo.core.values import Stage
from specdojo.errors import GitError
from specdojo.execution.run import Run
from specdojo.git import landing, merging
from specdojo.git.merging import FaultyWorkError
from specdojo.system import locks
from specdojo.text.phrases import listing

_ROUNDS = 5
_LONGEST_DIFF = 3000
_SUBMODULE = "160000"


def integrate(run: Run) -> None:
    task, worktree = run.task, run.worktree
    subject = " ".join(f"{task.id}: {task.spec.headline}".replace("\0", " ").split())
    merging.commit(worktree, f"{subject}\n\nSpecdojo-Task: {task.id}\n")
    changed = worktree.committed()
    tip = worktree.git("rev-parse", "HEAD")
    if not changed:
        _conclude_without_change(run, tip)
        return
    run.folder.parent.mkdir(parents=True, exist_ok=True)
    run.committed_work.write_text(tip)

    if delicate := [path for path, mode in changed.items() if _needs_review(path, mode)]:
        raise GitError(
            f"it changes {listing(delicate)}, and only a person may merge a change to .specdojo or a submodule. "
            f"Review the branch, then `git merge {quote(worktree.branch)}` or undo that change, and unblock the task"
        )
    with locks.holding(worktree.layout.integration_lock):
        landed = _land(run)
    _tidy(run, landed)


def _needs_review(path: str, mode: str) -> bool:
    """The configuration runs commands, and a submodule's new commit may exist only in this worktree."""
    return path.partition("/")[0].casefold() == ".specdojo" or mode == _SUBMODULE


def _land(run: Run) -> str:
    worktree = run.worktree
    for _ in range(_ROUNDS):
        run.check()
        commit = merging.merge_base(worktree)
        _verify(run, run.config.verify if run.task.spec.verify is None else run.task.spec.verify)
        with locks.holding(worktree.layout.git_lock):  # which `cancel` takes too, so it is before or after
            run.check()
            if landing.land(worktree, commit):
                _complete(run, commit)
                return commit
    raise landing.BaseBusyError(f"{worktree.base} moved each time while the work was being verified")


def _verify(run: Run, command: str | None) -> None:
    """It only checks the commit. Whatever it writes is undone, so that nobody takes that for what will land."""
    if not command:
        return
    failure = run.shell("verify", command)
    byproducts = run.worktree.byproducts
    left = byproducts.paths("verify")
    edits = byproducts.diff(left)
    byproducts.clear(left)
    undone = f"What verify wrote to {listing(sorted(left))} was undone."
    if failure:
        advice = [edits[:_LONGEST_DIFF], f"{undone} Make any change that it needs yourself."] if left else []
        raise FaultyWorkError("\n".join(filter(None, [failure, *advice])))
    if edits:
        run.note(run.text(f"{undone} It doesn't land, and is kept in {byproducts.keep}."))


def _conclude_without_change(run: Run, tip: str) -> None:
    worktree, record = run.worktree, run.committed_work
    if record.exists() and worktree.git.contains(worktree.base_ref, record.read_text()):
        _complete(run, tip)  # it landed just before a crash, or a person merged it
    elif run.task.spec.allow_empty:
        _verify(run, run.task.spec.verify)
        _complete(run, None)
    else:
        run.stage = Stage.AGENT
        raise GitError(
            "the agent ended without an error, but made no change: its edits may have been denied. "
            f"If none is needed, `specdojo exec complete {quote(run.task.id)}`"
        )
    _tidy(run, tip)


def _tidy(run: Run, merged_tip: str) -> None:
    with suppress(GitError, OSError):  # the task is done, and `gc` takes what is left
        run.worktree.remove(merged_tip)


def _complete(run: Run, commit: str | None) -> None:
    run.end(lambda end, _: Completed(at=end.at, task=end.task.id, by=end.by, run=end.run, commit=commit))
