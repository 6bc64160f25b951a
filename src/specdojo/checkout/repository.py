"""A worktree's own `.git`, which borrows the person's objects and has copies of their branches and settings.

It is only for the programs that run there. Whatever they do to it leaves the person's repository alone.
"""

import os
import re
import shutil
from pathlib import Path

from specdojo.git.command import Git
from specdojo.system.files import remove
from specdojo.system.layout import POINTER, Layout, linked_git_dir

_NOT_COPIED = re.compile(
    r"extensions\.|include|lfs\.storage|index\.sparse|maintenance\."
    r"|core\.(repositoryformatversion|bare|worktree|hookspath|sparse|splitindex|ignorestat|fsmonitor)"
)
_OWN_SETTINGS = {
    "core.repositoryformatversion": "1",
    "core.bare": "false",
    "core.hookspath": ".git/hooks",  # or `setup` would install hooks in a folder that the person has set
    "core.logallrefupdates": "true",
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Commits made here never land, and signing could ask for a passphrase.
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
}
_BARE = re.compile(rb"^\tbare = true\n", re.MULTILINE)
_COPIED = "shallow", "info/exclude", "info/attributes", "git-crypt"
_OPERATIONS = (
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
)
_SHARED_REFS = "refs/heads", "refs/remotes", "refs/tags"
_REMOTE_HEAD = re.compile(r" (refs/remotes/[^ ]+/HEAD) ([^ \n]+)")
_RELATIVE_URL = re.compile(r"^remote\..+\.(push)?url\n(?=\.\./)")
_BRANCH = re.compile(r"refs/(?:heads|remotes/[^/]+)/(.+)")
_CONFIGURED_HOOKS = "specdojo-configured-hooks"
_SHA_256_DIGITS = 64


class Repository:
    """`git` is the person's. A linked worktree, as 0.1.0 or an import left it, shares their repository instead."""

    def __init__(self, layout: Layout, git: Git, worktree: Path) -> None:
        self._layout = layout
        self._theirs = git
        self._worktree = worktree
        # Without its `.git`, git would take a repository further up for this one.
        self.git = git.at(worktree).with_variables(GIT_CEILING_DIRECTORIES=worktree.parent)

    @property
    def is_linked(self) -> bool:
        return linked_git_dir(self._worktree) is not None

    @property
    def folder(self) -> Path:
        return linked_git_dir(self._worktree) or self._worktree / ".git"

    @property
    def has_history(self) -> bool:
        """Whether any git command may have moved a ref here. We write them as files, which leaves no reflog."""
        return self.is_linked or any((self.folder / name).exists() for name in ("logs", "MERGE_HEAD"))

    @property
    def is_whole(self) -> bool:
        return all((self.folder / name).exists() for name in (POINTER, "HEAD", "config", "objects", "refs"))

    @property
    def has_configured_hooks(self) -> bool:
        """Whether the person's settings name any hook, which newer versions of git run without a file."""
        return (self.folder / _CONFIGURED_HOOKS).exists()

    def with_its_objects(self) -> Git:
        """The person's git, able to read what was committed or fetched here too."""
        if self.is_linked:
            return self._theirs
        return self._theirs.with_variables(GIT_ALTERNATE_OBJECT_DIRECTORIES=_quoted(f"{self.folder}/objects"))

    def create(self, commit: str, branch: str | None) -> None:
        """With HEAD at `commit`: on that branch, or detached."""
        folder = self._worktree / ".git"
        remove(folder)
        for name in ("objects/info", "refs/heads/exec", "refs/tags", "info", "hooks"):
            (folder / name).mkdir(parents=True)
        (folder / "config").touch(0o600)  # it may hold a credential
        fields = self._theirs("config", "--list", "-z", "--show-scope").split("\0")
        entries = list(zip(fields[::2], fields[1::2], strict=False))
        config = self._config(entries, sha256=len(commit) == _SHA_256_DIGITS)
        (folder / "config").write_bytes(os.fsencode(config))
        if any(entry.startswith("hook.") for _, entry in entries):
            (folder / _CONFIGURED_HOOKS).touch()
        if branch:
            (folder / "refs/heads" / branch).write_text(f"{commit}\n")
        (folder / "HEAD").write_bytes(os.fsencode(f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n"))
        self.connect()

    def _config(self, entries: list[tuple[str, str]], *, sha256: bool) -> str:
        # What is global applies here by itself, unless it depends on where the repository is.
        conditional = any(entry.startswith("includeif.") for _, entry in entries)
        has = set(self._theirs.at(Path("/"))("config", "--list", "-z").split("\0")) if conditional else None
        wanted = [
            _RELATIVE_URL.sub(lambda found: f"{found[0]}{self._layout.root}/", entry)
            for scope, entry in entries
            if (scope in ("local", "worktree") or (has is not None and entry not in has))
            and not _NOT_COPIED.match(entry)
        ]
        own = _OWN_SETTINGS | ({"extensions.objectformat": "sha256"} if sha256 else {})
        return "".join(map(_config_text, [*wanted, *(f"{key}\n{value}" for key, value in own.items())]))

    def connect(self) -> None:
        """Points it at the person's repository, which may have moved, and clears the locks of a killed git."""
        folder, common = self.folder, self._layout.common
        for pattern in ("*.lock", "refs/**/*.lock"):
            for lock in folder.glob(pattern):
                lock.unlink(missing_ok=True)
        if self.is_linked:
            return
        # A test suite that a hook runs is known to leave it bare, and then no git command works here.
        if (mended := _BARE.sub(b"", config := (folder / "config").read_bytes())) != config:
            (folder / "config").write_bytes(mended)
        (folder / "objects/info").mkdir(exist_ok=True)
        (folder / "objects/info/alternates").write_bytes(os.fsencode(f"{common / 'objects'}\n"))
        (folder / POINTER).write_bytes(os.fsencode(f"{self._layout.root}\0{common}"))
        for name in _COPIED:
            if (common / name).is_dir():
                shutil.copytree(common / name, folder / name, dirs_exist_ok=True)
            elif (common / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(common / name, folder / name)

    def copy_refs(self, base: str, commit: str) -> None:
        """The person's branches and tags as they are now, but for `base`, which names `commit`."""
        if self.is_linked:
            return
        packed, copied = self.folder / "packed-refs", self.folder / "specdojo-copied-refs"
        own = _read_refs(packed).items() - _read_refs(copied).items()
        listed = self._theirs("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *_SHARED_REFS)
        theirs = _parse_refs(listed) | {f"refs/heads/{base}": commit}
        for ref, target in _REMOTE_HEAD.findall(listed):  # scripts learn the default branch from it
            (self.folder / ref).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / ref).write_bytes(os.fsencode(f"ref: {target}\n"))
            del theirs[ref]
        theirs.pop("refs/heads/exec", None)  # it can't stand beside exec/TASK
        for file, refs in ((packed, theirs | dict(own)), (copied, theirs)):
            file.write_bytes(os.fsencode("".join(f"{target} {ref}\n" for ref, target in refs.items())))
        remove(self.folder / "refs/heads" / base)

    def set_index(self, index: Path) -> None:
        shutil.copy2(index, self.folder / "index")

    def set_head(self, commit: str) -> bool:
        """Ends any merge or rebase that was left under way. Returns whether git could do it."""
        for name in _OPERATIONS:
            remove(self.folder / name)
        return self.git.attempt("update-ref", *(["--no-deref"] if self.is_linked else []), "HEAD", commit).ok

    def copied_branches(self) -> list[tuple[str, str]]:
        """Each branch's name, less its remote's, and its commit. The person may have moved or deleted it since."""
        copied = _read_refs(self.folder / "specdojo-copied-refs").items()
        return [(name[1], commit) for ref, commit in copied if (name := _BRANCH.fullmatch(ref))]

    def own_refs(self) -> list[str]:
        """The stash and the branches that were made here, and that HEAD doesn't contain."""
        if self.is_linked or not self.has_history:
            return []
        # From the files: git lists nothing once the person's gc has taken the commit of a copied branch.
        loose = (file for file in self.folder.glob("refs/**/*") if file.is_file())
        found = _read_refs(self.folder / "packed-refs") | {
            str(file.relative_to(self.folder)): os.fsdecode(file.read_bytes()).strip() for file in loose
        }
        made = found.items() - _read_refs(self.folder / "specdojo-copied-refs").items()
        return [
            ref
            for ref, _ in made
            if ref.startswith(("refs/heads/", "refs/stash")) and not self.git.contains("HEAD", ref)
        ]


def _read_refs(file: Path) -> dict[str, str]:
    return _parse_refs(os.fsdecode(file.read_bytes())) if file.exists() else {}


def _parse_refs(text: str) -> dict[str, str]:
    lines = (line.split(" ") for line in text.split("\n") if line and line[0] not in "#^")
    return {ref: target for target, ref, *_ in lines}


def _config_text(entry: str) -> str:
    """One entry of `git config --list -z`, as a file spells it."""
    key, has_value, value = entry.partition("\n")
    section, _, rest = key.partition(".")
    subsection, has_subsection, name = rest.rpartition(".")
    heading = f"{section} {_quoted(subsection)}" if has_subsection else section
    return f"[{heading}]\n\t{name}{f' = {_quoted(value)}' if has_value else ''}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
