"""Where a project's things are."""

import os
from pathlib import Path
from threading import get_ident

from msgspec import Struct

from specdojo.core.names import slug_of
from specdojo.errors import GitError

POINTER = "specdojo-project"  # in the git folder of each of our worktrees


class Layout(Struct, frozen=True):
    """`root` is the main checkout, and `common` the git folder that all its worktrees share."""

    root: Path
    common: Path

    @property
    def config(self) -> Path:
        return self.root / ".specdojo" / "config.toml"

    @property
    def state(self) -> Path:
        return self.common / "specdojo"

    @property
    def worktrees(self) -> Path:
        return self.root.with_name(f"{self.root.name}.worktrees")

    def runs(self, task_id: str) -> Path:
        return self.state / "runs" / slug_of(task_id)

    def task_lock(self, task_id: str) -> Path:
        """Held by the runner that looks after the task's run, and by the git commands that it starts."""
        return self.state / "locks" / f"{slug_of(task_id)}.lock"

    @property
    def stack_lock(self) -> Path:
        """Held briefly, to change the review stack or the base, or to take a task out of either."""
        return self.state / "stack.lock"

    @property
    def verify_lock(self) -> Path:
        """Held by whoever uses the worktree for `verify`. Take it before the stack's lock, never after."""
        return self.state / "verify.lock"

    @property
    def notify_log(self) -> Path:
        return self.state / "notify.log"

    @property
    def ticked(self) -> Path:
        """Touched by every `routine run --due`."""
        return self.state / "ticked"

    @property
    def waiting(self) -> Path:
        """Touched every few seconds by a command that waits with `--wait`."""
        return self.state / "waiting"

    @property
    def unlisted(self) -> Path:
        """While it exists, the project is kept out of the user's list of repositories, and shares no holds."""
        return self.state / "unlisted"

    def worktree(self, task_id: str, recorded: str | None) -> Path:
        """Where a task's worktree is or will be. A recorded path may be of a moved or copied repository."""
        if recorded and (common := repository_of(Path(recorded))):
            was_moved = not common.exists()
            if was_moved or common == self.common:
                return Path(recorded)
        return self.worktrees / slug_of(task_id)


def write_whole(file: Path, content: bytes, *, durably: bool = False, mode: int = 0o644) -> None:
    """Nobody, and no crash, finds the file half written."""
    draft = file.with_name(f"{file.name}.{os.getpid()}-{get_ident()}.new")
    try:
        with draft.open("wb") as out:
            out.write(content)
            if durably:
                out.flush()
                os.fsync(out.fileno())
        draft.chmod(mode)  # launchd refuses a file that others can write
        draft.replace(file)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def project_of(worktree: Path) -> Layout | None:
    """The project that one of our worktrees points to."""
    try:
        root, common = os.fsdecode((worktree / ".git" / POINTER).read_bytes()).split("\0")
    except OSError, ValueError:
        return None
    return Layout(Path(root), Path(common))


def repository_of(worktree: Path) -> Path | None:
    """The git folder that a worktree belongs to, whether it is one of ours or linked."""
    if project := project_of(worktree):
        return project.common
    admin = linked_git_dir(worktree)
    return admin and admin.parent.parent


def linked_git_dir(checkout: Path) -> Path | None:
    """The folder that a checkout's `.git` file points to."""
    try:
        pointer = os.fsdecode((checkout / ".git").read_bytes())
    except OSError:
        return None
    return (checkout / pointer.removeprefix("gitdir: ").rstrip("\r\n")).resolve()


def find_layout(start: Path) -> Layout:
    """Finds the repository as git does, but without the cost of starting git."""
    try:
        start = start.resolve()
    except FileNotFoundError:
        raise GitError(
            "The working directory is gone, as a task's worktree is once it has landed. Change to the repository."
        ) from None
    if not start.is_dir():
        raise GitError(f"There is no folder {start}.")
    for folder in (start, *start.parents):
        if project := project_of(folder):
            if not project.common.is_dir():
                raise _moved(folder)
            return project
        if (folder / ".git").is_dir():
            return Layout(folder, (folder / ".git").resolve())
        if admin := linked_git_dir(folder):
            return _from_linked(folder, admin)
    raise GitError(f"{start} is not in a git repository. Change to one, or run `git init`.")


def _moved(worktree: Path) -> GitError:
    return GitError(f"The repository of {worktree} has moved. Run this command in its main checkout.")


def _from_linked(checkout: Path, admin: Path) -> Layout:
    if not admin.is_dir():
        raise _moved(checkout)
    if not (admin / "commondir").exists():  # a submodule, or a separate git folder
        return Layout(checkout, admin)
    common = (admin / os.fsdecode((admin / "commondir").read_bytes()).strip()).resolve()
    if common.name == ".git":
        return Layout(common.parent, common)
    # Git records no main checkout for these. One of our worktrees is named after it; any other stands in.
    ours = checkout.parent.suffix == ".worktrees" and checkout.parent.with_suffix("").is_dir()
    return Layout(checkout.parent.with_suffix("") if ours else checkout, common)
