"""Moves a branch, and the checkout that has it, all the way or not at all, even if we are killed halfway.

`git merge --ff-only` won't do: it stops halfway when a filter fails, and may overwrite an ignored file.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import batched
from pathlib import Path

from specdojo.errors import GitError
from specdojo.git import obstacles
from specdojo.git.command import Git, nul_separated, unattended
from specdojo.git.paths import folders_of, status_of
from specdojo.system.files import remove
from specdojo.system.layout import Layout, linked_git_dir

_LOCK_POLLS, _WRITER_POLLS, _POLL_SECONDS = 20, 100, 0.05


class BusyError(GitError):
    """Something of the person's is in the way. Nothing was changed."""


class FastForward:
    """One move of `branch` from `old` to `new`. Callers hold the stack's lock, and have logged their intent."""

    def __init__(self, git: Git, layout: Layout, branch: str, old: str, new: str, checkout: Path) -> None:
        self._git = git.at(checkout)
        self._common = layout.common
        self._branch, self._old, self._new = branch, old, new
        self.checkout = checkout
        self._git_dir = git_dir = linked_git_dir(checkout) or layout.common
        self._index, self._lock = git_dir / "index", git_dir / "index.lock"
        self._token = git_dir / "specdojo-lock"  # the lock is a hard link to this, which proves it to be ours
        self._originals = git_dir / "specdojo-originals"  # copies, since a filter that failed may fail again
        self._draft = git_dir / "specdojo-index"
        self._written = git_dir / "specdojo-index-next"  # the draft's name once files may have been written

    @staticmethod
    def checkout_of(git: Git, layout: Layout, branch: str) -> Path:
        """Where the branch is checked out; if nowhere, where a person is likeliest to switch to it."""
        folder = git.checkouts().get(branch)
        # Git lists a submodule's own checkout by its git folder.
        return folder if folder and folder != layout.common and folder.exists() else layout.root

    @cached_property
    def _paths(self) -> list[str]:
        return self._git.differences(self._old, self._new)

    def check(self) -> None:
        """Raises if the move would be refused now."""
        self._await_lock()
        self._check_operations()
        if self._git.current_branch() == self._branch:
            self._check_files()

    def _await_lock(self) -> None:
        for _ in range(_LOCK_POLLS):  # an editor or a prompt takes it for a moment, often
            if not self._lock.exists():
                return
            time.sleep(_POLL_SECONDS)
        raise self._locked()

    def _locked(self) -> BusyError:
        return BusyError(f"git is busy in {self.checkout}; if none is running there, delete {self._lock}")

    def _check_operations(self) -> None:
        if reason := obstacles.rebase_of(self._common, self._branch) or obstacles.writer_in(self.checkout):
            raise BusyError(reason)

    def _check_files(self) -> None:
        operation = obstacles.operation_in(self.checkout, self._git_dir)
        if reason := operation or obstacles.overlap_in(self._git, self._paths):
            raise BusyError(reason)

    def run(self) -> None:
        """Whatever comes of it, `settle` must follow."""
        self._token.unlink(missing_ok=True)
        self._take_lock()
        self._check_operations()
        with self._transaction():
            if self._git.current_branch() == self._branch:  # only now can nobody switch
                self._write_files()
        # At once: with the old index, a person who deletes our lock after a crash would commit the work's undoing.
        with suppress(FileNotFoundError):
            self._written.replace(self._index)
        self._outlast_writers()

    def _write_files(self) -> None:
        self._check_files()
        draft = self._copy_index()
        draft.attempt("update-index", "-q", "--refresh")
        if not (trial := draft.attempt("read-tree", "-n", "-m", "-u", self._old, self._new)).ok:
            raise BusyError(f"{self.checkout} can't take this work: {trial.err}")
        self._copy_originals()
        self._draft.rename(self._written)
        self._git.with_variables(GIT_INDEX_FILE=self._written)("read-tree", "-m", "-u", self._old, self._new)

    def _copy_index(self) -> Git:
        shutil.copy2(self._index, self._draft)  # its time tells git which entries it can trust
        return self._git.with_variables(GIT_INDEX_FILE=self._draft)

    def _outlast_writers(self) -> None:
        """A `git switch` that has just begun may have read the old commit. It must find the index locked."""
        for _ in range(_WRITER_POLLS):
            if not obstacles.writer_in(self.checkout):
                return
            time.sleep(_POLL_SECONDS)

    def _copy_originals(self) -> None:
        remove(self._originals)
        self._originals.mkdir()
        for number, path in enumerate(self._paths):
            if status_of(self.checkout, path) and not (self.checkout / path).is_dir(follow_symlinks=False):
                shutil.copy2(self.checkout / path, self._originals / str(number), follow_symlinks=False)

    def _take_lock(self) -> None:
        self._await_lock()
        self._token.touch()
        try:
            self._lock.hardlink_to(self._token)
        except FileExistsError:
            raise self._locked() from None

    @property
    def _has_lock(self) -> bool:
        with suppress(FileNotFoundError):
            return self._lock.samefile(self._token)
        return False

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Locks the branch, and moves it if the block ends well. If we die, git sees its input end, and gives up."""
        with subprocess.Popen(
            self._git.command("update-ref", "-m", "specdojo: accept", "--stdin"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env=unattended(),
            pass_fds=[] if self._git.lock is None else [self._git.lock],
            start_new_session=True,
        ) as git:

            def send(*lines: str) -> None:
                assert git.stdin is not None
                assert git.stdout is not None
                with suppress(BrokenPipeError):
                    git.stdin.write(os.fsencode("".join(f"{line}\n" for line in lines)))
                while (answer := os.fsdecode(git.stdout.readline()).strip()) != f"{lines[-1]}: ok":
                    if not answer or answer.startswith("fatal"):
                        raise BusyError(f"{self._branch} could not be moved: {answer or 'git was killed'}")

            send("start", f"update refs/heads/{self._branch} {self._new} {self._old}", "prepare")
            yield
            try:
                send("commit")
            except BusyError:
                if not self._has_moved():  # git may have been killed before it could say so
                    raise

    def _has_moved(self) -> bool:
        return self._git.contains(f"refs/heads/{self._branch}", self._new)

    def settle(self) -> bool:
        """Finishes a move that got as far as the branch, and undoes any other. Returns whether the branch moved."""
        moved = self._has_moved()
        self._remove_stale_locks()
        if self._written.exists():
            if moved and self._has_lock and self._written.stat().st_size:
                self._written.replace(self._index)
            elif moved and self._git.contains("HEAD", self._new):
                self._update_index()
            else:
                self._put_files_back()
        for leftover in (self._draft, self._written, self._originals):
            remove(leftover)
        if self._has_lock:
            self._lock.unlink()
        self._token.unlink(missing_ok=True)
        return moved

    def _remove_stale_locks(self) -> None:
        """Those of a git of ours that was killed. Anyone else's are gone in a moment, or say something else."""
        for file in self._git_dir.glob("specdojo-index*.lock"):
            file.unlink()
        if not self._token.exists():
            return
        ref_locks = (
            self._common / f"refs/heads/{self._branch}.lock",
            self._git_dir / "HEAD.lock",
            *(folder / "reftable/tables.list.lock" for folder in {self._common, self._git_dir}),
        )
        began, suspects = self._token.stat().st_mtime_ns, {}
        for file in ref_locks:
            with suppress(FileNotFoundError, NotADirectoryError):
                if (found := file.stat()).st_mtime_ns >= began:
                    suspects[file] = found.st_ctime_ns
        if suspects:
            time.sleep(_LOCK_POLLS * _POLL_SECONDS)
        for file, changed in suspects.items():
            with suppress(FileNotFoundError):
                if file.stat().st_ctime_ns == changed and file.read_text().strip() in ("", self._new):
                    file.unlink()

    def _taken_over(self) -> set[str]:
        """The paths that the person has staged, committed or switched, if they deleted our lock after a crash."""
        return set(self._git.paths("diff-index", "--cached", "--name-only", "--no-renames", self._old, "--"))

    def _update_index(self) -> None:
        """The person has deleted our lock since the crash, and what they have staged meanwhile stays."""
        self._written.write_bytes(b"")  # it lacks that, and must not pass for the index under our new lock
        if not self._has_lock:
            self._take_lock()
        if owed := set(self._paths) - self._taken_over():
            reset = "--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"
            self._copy_index()(*reset, stdin=nul_separated(owed))
            self._draft.replace(self._index)

    def _put_files_back(self) -> None:
        """A file that is neither as it was nor as it was to be is the person's, and stays."""
        theirs = self._taken_over()
        for path in set(self._files_written()) - theirs:
            (self.checkout / path).unlink()
            with suppress(OSError):
                for folder in folders_of(path):
                    (self.checkout / folder).rmdir()
        for number, path in enumerate(self._paths):
            original = self._originals / str(number)
            is_missing = path not in theirs and not status_of(self.checkout, path)
            if is_missing and original.exists(follow_symlinks=False):
                (self.checkout / path).parent.mkdir(parents=True, exist_ok=True)
                original.move(self.checkout / path)

    def _files_written(self) -> list[str]:
        fields = self._git.paths("diff-tree", "-r", "--no-renames", "--diff-filter=d", self._old, self._new)
        entries = {}
        for about, path in batched(fields, 2, strict=True):
            _, mode, _, blob, _ = about.split()
            if status_of(self.checkout, path) and not (self.checkout / path).is_dir(follow_symlinks=False):
                entries[path] = f"{mode} {blob}\t{path}"
        self._draft.unlink(missing_ok=True)
        scratch = self._git.over(self._git_dir, self.checkout, self._draft)
        scratch("update-index", "-z", "--index-info", stdin=nul_separated(entries.values()))
        scratch.attempt("update-index", "-q", "--refresh")
        differing = set(scratch.paths("diff-files", "--name-only"))
        return [path for path in entries if path not in differing or self._is_cut_short(path)]

    def _is_cut_short(self, path: str) -> bool:
        if (file := self.checkout / path).is_symlink():
            return False
        whole = os.fsencode(self._git.attempt("cat-file", "--filters", f"{self._new}:{path}").out)
        # Git writes in whole blocks, which tells this from an old file that the new one only adds to.
        size = file.stat().st_size
        return size % 4096 == 0 and size < len(whole) and whole.startswith(file.read_bytes())
