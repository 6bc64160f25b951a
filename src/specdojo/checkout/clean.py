"""The one worktree in which `verify` runs, made clean for each commit. Callers hold the verify lock."""

import json
import os
from contextlib import suppress
from hashlib import sha256

from specdojo.checkout.folder import Folder
from specdojo.core.config import Config
from specdojo.errors import GitError
from specdojo.git.command import Git
from specdojo.git.replay import Commit
from specdojo.system.files import remove
from specdojo.system.layout import Layout, write_whole

NAME = "@verify"


class CleanWorktree(Folder):
    """Checking out another commit writes only the files that differ."""

    def __init__(self, layout: Layout, git: Git, config: Config, base: str) -> None:
        super().__init__(layout, git, layout.worktrees / NAME, layout.state / "worktrees" / NAME)
        self._config = config
        self._base = base
        self._brought: list[str] = []
        self._set_up = self.admin / "set-up.json"  # what `setup` was run on, and what it made

    def reset(self, commit: Commit, base: Commit, *, reuse: bool) -> bool:
        """Leaves exactly the commit there. Returns whether what `setup` made before could be kept as well."""
        try:
            kept = self._reset(commit, reuse=reuse)
        except GitError, OSError:  # as on a read-only folder that the last command left
            self.discard()
            kept = self._reset(commit, reuse=False)
        if kept:
            self.repository.connect()
            self.repository.git("update-ref", "--no-deref", "HEAD", commit.id)
        else:
            self.repository.create(commit.id, None)
        self.repository.set_index(self.index)
        self.repository.copy_refs(self._base, base.id)
        self._brought = self.bring_along()
        return kept

    def _reset(self, commit: Commit, *, reuse: bool) -> bool:
        inputs, made = None, []
        with suppress(FileNotFoundError, ValueError):
            inputs, made = json.loads(self._set_up.read_bytes())
        self._set_up.unlink(missing_ok=True)
        self.check_out(commit.id)
        untracked = self.untracked()
        reuse = reuse and self.repository.is_whole
        kept = reuse and inputs == self._inputs(commit) and set(made) <= set(untracked)
        for path in set(untracked) - set(made if kept else ()):
            remove(self.path / path)
        if kept:
            self._record(commit, made)
            return True
        for path in self.submodules():
            remove(self.path / path)
            (self.path / path).mkdir()
        return False

    def note_set_up(self, commit: Commit) -> None:
        """A `setup` that edits tracked files has to run every time, since a checkout undoes that."""
        if not self.git.paths("diff-files", "--name-only", "--ignore-submodules=all"):
            self._record(commit, [path for path in self.untracked() if path not in self._brought])

    def _record(self, commit: Commit, made: list[str]) -> None:
        write_whole(self._set_up, json.dumps([self._inputs(commit), made]).encode())

    def _inputs(self, commit: Commit) -> str:
        patterns = self._config.setup_inputs
        files = commit.tree
        if patterns:
            # As in .gitignore, so that a bare name matches in any folder.
            excludes = (
                f"--exclude={pattern.replace('./', '/', pattern.startswith('./'))}" for pattern in patterns
            )
            files = self.git("ls-files", "-z", "--cached", "--stage", "--ignored", *excludes) or commit.tree
        return sha256(os.fsencode(repr([self._config.setup, files, self.submodules()]))).hexdigest()
