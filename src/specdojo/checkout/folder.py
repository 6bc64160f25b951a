"""A worktree's files. They are read and written through the person's git folder, never the worktree's own."""

import os
import shutil
import stat
from os.path import normpath
from pathlib import Path
from uuid import uuid4

from specdojo.checkout.repository import Repository
from specdojo.git.command import Git, nul_separated
from specdojo.git.paths import folders_of, status_of
from specdojo.system.files import remove
from specdojo.system.layout import Layout

TRASH = "@trash-"  # no task's folder has an @


class Folder:
    """`admin` is our own folder for it, with an index that has the commit that it was checked out at."""

    def __init__(self, layout: Layout, git: Git, path: Path, admin: Path) -> None:
        self.layout = layout
        self.path = path
        self.admin = admin
        self.index = admin / "index"
        self.theirs = git
        self.git = git.over(layout.common, path, self.index)
        self.repository = Repository(layout, git, path)

    def with_index(self, index: Path) -> Git:
        return self.git.with_variables(GIT_INDEX_FILE=index)

    def clear_locks(self) -> None:
        """Those of a git that was killed. The caller's own lock shows that none is left."""
        for lock in self.admin.glob("*.lock"):
            lock.unlink()

    def check_out(self, commit: str) -> None:
        self.admin.mkdir(parents=True, exist_ok=True)
        self.path.mkdir(parents=True, exist_ok=True)
        self._hide_from_outer_repository()
        self.clear_locks()
        self.git("read-tree", "--reset", "-u", commit)

    def _hide_from_outer_repository(self) -> None:
        """The worktrees of a submodule lie in the checkout of its superproject."""
        worktrees = self.layout.worktrees
        if worktrees.is_dir() and any((folder / ".git").exists() for folder in worktrees.parents):
            (worktrees / ".gitignore").write_text("/*\n")

    def mixed(self, tree: str, other: str, paths: list[str]) -> str:
        """`tree`, with these paths as `other` has them, or without them if it has not."""
        if not paths:
            return tree
        scratch, wanted = self.with_index(self.admin / "snapshot"), set(paths)
        entries = [x for x in scratch.paths("ls-tree", "-r", other) if x.partition("\t")[2] in wanted]
        scratch("read-tree", tree)
        scratch("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(paths))
        scratch("update-index", "-z", "--index-info", stdin=nul_separated(entries))
        return scratch("write-tree")

    def make_writable(self) -> None:
        """All its folders, which a build or an agent may have closed."""
        self.path.chmod(self.path.stat().st_mode | stat.S_IRWXU)
        for parent, folders, _ in self.path.walk():
            for name in folders:
                if not os.access(parent / name, os.R_OK | os.W_OK | os.X_OK):
                    (parent / name).chmod((parent / name).stat().st_mode | stat.S_IRWXU)

    def untracked(self, *options: str) -> list[str]:
        """With a folder in place of its files, where none of those is tracked."""
        return self.git.paths("ls-files", "--others", "--directory", *options)

    def ignored(self) -> list[str]:
        """Git also lists a folder that merely has nothing else in it so far, which is not ignored itself."""
        paths = self.untracked("--ignored", "--exclude-standard")
        around = {f"{folder}/" for path in paths for folder in folders_of(path)}
        return [path for path in paths if path not in around]

    def submodules(self) -> dict[str, str]:
        """The commit that each is to have."""
        if not (self.path / ".gitmodules").exists():
            return {}
        entries = (entry.partition("\t") for entry in self.git.paths("ls-files", "--stage"))
        return {path: about.split()[1] for about, _, path in entries if about.startswith("160000")}

    def bring_along(self) -> list[str]:
        """Copies in the person's ignored files that `.worktreeinclude` names."""
        paths = included_files(self.layout, self.theirs)
        brought = set(paths)
        for path in paths:
            source, target = self.layout.root / path, self.path / path
            beyond_a_link = any((self.path / folder).is_symlink() for folder in folders_of(path))
            if not (beyond_a_link or status_of(self.path, path)):
                target.parent.mkdir(parents=True, exist_ok=True)
                # A link among them stays one, as in node_modules/.bin. Any other would lead out of the worktree.
                inner = source.is_symlink() and normpath(Path(path).parent / source.readlink()) in brought
                shutil.copy2(source, target, follow_symlinks=source.is_file() and not inner)
        return paths

    def discard(self) -> None:
        """The folder goes in one step, so that a crash leaves no half of it to be taken for work."""
        trash = self.path.with_name(f"{TRASH}{uuid4().hex[:8]}")
        if self.path.exists():
            self.path.rename(trash)
        self.index.unlink(missing_ok=True)
        remove(trash)


def included_files(layout: Layout, git: Git) -> list[str]:
    if not (patterns := layout.root / ".worktreeinclude").is_file():
        return []
    named = git.paths("ls-files", "--others", "--ignored", f"--exclude-from={patterns}")
    files = nul_separated(
        f"./{path}" for path in named if not path.endswith("/")
    )  # a leading : would be magic
    ignored = git.attempt("check-ignore", "-z", "--stdin", stdin=files).out.split("\0")[:-1] if files else []
    return [path.removeprefix("./") for path in ignored]
