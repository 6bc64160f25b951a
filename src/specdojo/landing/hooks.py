"""Runs the person's commit hooks on a change, in the task's worktree."""

import os
from collections.abc import Callable
from pathlib import Path

from specdojo.checkout.snapshot import Snapshot
from specdojo.checkout.worktree import Worktree
from specdojo.core.values import Cause, Fault

# Runs a program in the worktree, and says how it failed.
type Execute = Callable[[str, list[str]], str | None]

_NAMES = "pre-commit", "prepare-commit-msg", "commit-msg"
_RUN_CONFIGURED = "git", "-c", f"core.hooksPath={os.devnull}", "hook", "run", "--ignore-missing"
_REFORMATS = 2


class Hooks:
    def __init__(self, worktree: Worktree, execute: Execute) -> None:
        self._worktree = worktree
        self._execute = execute
        # As the person's checkout has them: a relative `core.hooksPath` is often a folder that git doesn't track.
        folder = worktree.theirs.hooks_folder()
        self._commands: list[tuple[str, list[str]]] = []
        for name in _NAMES:
            if worktree.repository.has_configured_hooks:
                self._commands.append((name, [*_RUN_CONFIGURED, name, "--"]))
            if (file := folder / name).is_file() and os.access(file, os.X_OK):
                self._commands.append((name, [str(self._copy_of(file))]))

    def _copy_of(self, hook: Path) -> Path:
        """A tracked hook may find its checkout by its own path, so the worktree's copy runs, if that is the same."""
        worktree, real = self._worktree, hook.resolve()
        if real.name != hook.name or not real.is_relative_to(worktree.layout.root):
            return hook
        path = real.relative_to(worktree.layout.root)
        copy = worktree.path / path
        same = copy.is_file() and os.access(copy, os.X_OK) and copy.read_bytes() == real.read_bytes()
        return copy if same and worktree.theirs.resolve(f"{worktree.baseline.start}:{path}") else hook

    def run(self, snapshot: Snapshot, message: str) -> tuple[Snapshot, str] | Fault:
        """The work and the message as the hooks leave them. One that fails but edits the work gets another go."""
        if not self._commands:
            return snapshot, message
        worktree = self._worktree
        worktree.reset_head()
        worktree.ready_for_commands()
        draft = worktree.repository.folder / "COMMIT_EDITMSG"
        reruns = _REFORMATS
        while True:
            draft.write_bytes(message.encode())
            failure, before, snapshot = self._once(snapshot, draft), snapshot, worktree.snapshot()
            if failure is None:
                return snapshot, draft.read_bytes().decode(errors="replace") if draft.exists() else message
            if snapshot.tree == before.tree or (reruns := reruns - 1) < 0:
                return Fault(Cause.HOOK, failure)

    def _once(self, snapshot: Snapshot, draft: Path) -> str | None:
        worktree = self._worktree
        worktree.repository.set_index(snapshot.index)
        arguments = {"prepare-commit-msg": [str(draft), "message"], "commit-msg": [str(draft)]}
        with worktree.running("hook"):
            runs = (self._execute(name, argv + arguments.get(name, [])) for name, argv in self._commands)
            return next(filter(None, runs), None)
