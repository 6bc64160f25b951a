"""Runs `setup` and `verify` on a commit, in a clean worktree. Callers hold the verify lock."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from msgspec import Struct

from specdojo.checkout.clean import CleanWorktree
from specdojo.checkout.environment import environment_in, stubborn_install
from specdojo.core.config import Config
from specdojo.core.state import Task
from specdojo.core.values import Cause, Fault
from specdojo.errors import GitError
from specdojo.git.command import Git, GitKilledError
from specdojo.git.replay import Commit
from specdojo.landing.context import Context, StopRequestedError
from specdojo.system.files import remove
from specdojo.system.layout import Layout
from specdojo.system.process import DetachedProcess, stop_all
from specdojo.system.secrets import failure_report


class Check(Struct, frozen=True):
    """`setup`, then `verify`. It is one `task`'s own, or else the project's."""

    setup: str | None
    verify: str | None
    task: str | None = None

    @classmethod
    def of_project(cls, config: Config) -> Check | None:
        """With no `verify` it still matters, since a change that breaks `setup` would stop every later task."""
        return cls(config.setup or None, config.verify or None) if config.setup or config.verify else None

    @classmethod
    def of_task(cls, config: Config, task: Task) -> Check | None:
        return cls(config.setup or None, task.spec.verify, task.id) if task.spec.verify else None


class Passes:
    """Which trees have passed which checks. The files only save work, and may be deleted."""

    def __init__(self, layout: Layout) -> None:
        self.folder = layout.state / "passed"

    def _file(self, check: Check, commit: Commit) -> Path:
        return (
            self.folder
            / sha256(repr([commit.tree, check.setup, check.verify, check.task]).encode()).hexdigest()
        )

    def has(self, check: Check | None, commit: Commit) -> bool:
        return check is None or self._file(check, commit).exists()

    def set(self, check: Check, commit: Commit, *, passed: bool) -> None:
        self.folder.mkdir(exist_ok=True)
        if passed:
            self._file(check, commit).touch()
        else:
            self._file(check, commit).unlink(missing_ok=True)


class Checker:
    """`concerned` has the tasks whose logs show the output."""

    def __init__(self, context: Context, git: Git, base: Commit) -> None:
        self._context = context
        self.config = context.config
        self.passes = Passes(context.layout)
        self.concerned: Sequence[Task] = ()
        self._base = base
        self._worktree = CleanWorktree(context.layout, git, self.config, context.base)
        self._output = context.layout.state / "verify"
        self._running: DetachedProcess | None = None
        self._dropped = False

    def drop(self) -> None:
        """From another thread: what is being checked is no longer wanted."""
        self._dropped = True
        if self._running:
            self._running.stop()

    def passes_for(self, tasks: Iterable[Task], check: Check | None, commit: Commit) -> bool:
        """If the commit passes now, these tasks' logs show that, in place of a failure that was not theirs."""
        if self.passes.has(check, commit):
            return True
        if passed := self.run(check, commit, reuse=True) is None:
            self._share(tasks)
        return passed

    def failure(self, check: Check | None, commit: Commit) -> Fault | None:
        """How the commit fails the check, unless it has passed before."""
        return None if self.passes.has(check, commit) else self.run(check, commit, reuse=True)

    def run(self, check: Check | None, commit: Commit, *, reuse: bool = False) -> Fault | None:
        """Whatever happened before, and by default with a `setup` of its own."""
        if check is None:
            return None
        fault = self._run(check, commit, reuse=reuse)
        self.passes.set(check, commit, passed=fault is None)
        return fault

    def _run(self, check: Check, commit: Commit, *, reuse: bool) -> Fault | None:
        if problem := stop_all(self._output):  # of a runner that has died
            raise GitError(problem)
        remove(self._output)
        if file := stubborn_install(self._context.layout.root, check.verify or ""):
            raise GitError(
                f"verify would test your checkout in place of the work, because of the editable install {file}. "
                "Have `setup` make an environment in the worktree, and `verify` use that."
            )
        if not self._reset(commit, reuse=reuse and check.setup is not None) and check.setup:
            if fault := self._shell(Cause.SETUP, check.setup, check):
                return fault
            self._worktree.note_set_up(commit)
        return self._shell(Cause.VERIFY, check.verify, check) if check.verify else None

    def _reset(self, commit: Commit, *, reuse: bool) -> bool:
        try:
            return self._worktree.reset(commit, self._base, reuse=reuse)
        except GitKilledError:
            raise
        except GitError:
            if not refill_lfs(self._context):
                raise
            return self._worktree.reset(commit, self._base, reuse=False)

    def _shell(self, step: Cause, command: str, check: Check) -> Fault | None:
        folder, layout = self._worktree.path, self._context.layout
        process = DetachedProcess(self._output / str(uuid4()), step)
        own = {"SPECDOJO_TASK": check.task} if check.task else {}
        env = environment_in(folder, layout.root, command) | own
        process.start(["/bin/sh", "-c", command], folder, env, timeout=self.config.timeout)
        self._running = process
        try:
            self._check_wanted()
            self._share(task for task in self.concerned if check.task in (None, task.id))
            process.wait(self.config.timeout)
        finally:
            process.stop()
        self._check_wanted()
        if (how := process.failure()) is None:
            return None
        return Fault(step, failure_report(f"{step} failed: `{command}` {how}", process.tail(), self.config))

    def _check_wanted(self) -> None:
        self._context.check()
        if self._dropped:
            raise StopRequestedError

    def _share(self, tasks: Iterable[Task]) -> None:
        """Links the latest output into each task's last run."""
        for task in tasks:
            if self._running and task.last_run:
                link = self._context.layout.runs(task.id) / task.last_run / "verify.log"
                with suppress(OSError):  # `gc` may have removed the run
                    link.unlink(missing_ok=True)
                    link.hardlink_to(self._running.stdout)


def refill_lfs(context: Context) -> bool:
    """`git lfs prune` deletes what only our refs hold. Reading the tasks' files again puts it back."""
    if not (context.layout.common / "lfs").is_dir():
        return False
    for task in context.store.read(lambda board: board.with_changes()):
        with suppress(GitError, OSError), context.idle_worktree(task) as worktree:
            if worktree and worktree.open():
                worktree.snapshot()
    return True
