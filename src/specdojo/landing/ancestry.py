"""What an agent's own git commands have done to the history of its worktree."""

import re
from collections.abc import Iterable

from specdojo.checkout import reflog
from specdojo.checkout.worktree import Worktree
from specdojo.core.values import Cause, Fault
from specdojo.git.command import Git
from specdojo.git.replay import Commit, Replayer

_CONFLICT = re.compile(
    r"^<{7} [^\n]*\n(?P<ours>.*?)^(?:\|{7} |={7}\r?\n).*?^>{7} [^\n]*\n", re.MULTILINE | re.DOTALL
)


def set_history_aside(worktree: Worktree) -> Fault | None:
    """Takes whatever the agent pulled in from the base out of the files, so that only its own work is left."""
    repository, start, base = worktree.repository, worktree.baseline.start, worktree.base
    if not repository.has_history:
        return None
    heads = list(filter(None, map(repository.git.resolve, ("HEAD", "MERGE_HEAD"))))
    if heads in ([], [start]):
        return None
    git = repository.with_its_objects()
    own, fetched = reflog.made_here(repository.folder), reflog.fetched(repository.folder)
    for name, commit in repository.copied_branches():
        fetched.setdefault(name, set()).add(commit)
    listed = git("for-each-ref", "--format=%(objectname)", f"refs/heads/{base}", f"refs/remotes/*/{base}")
    tips = set(listed.split())
    earlier = {
        tip for tip in fetched.pop(base, set()) - {start, *tips} if git.attempt("cat-file", "-e", tip).ok
    }
    bases = sorted((tips | earlier) - own)

    if not repository.is_linked and (branch := _other_branch(git, heads, [start, *bases], own, fetched)):
        return _strayed(f"it ended on commits of {branch}, which are not on {base}", worktree)
    replayer = Replayer(worktree.theirs, worktree.layout)
    began, fork = replayer.source(start).commit, git.merge_base(start, *heads)
    went_back = fork != start and not reflog.only_committed(repository.folder)
    if fork and went_back and _lacks(worktree, replayer, fork, began):
        return _strayed("it went back to an older commit, and its files would undo later work", worktree)

    pulled = [git.merge_base(head, *bases) for head in reversed(heads) if bases]
    if newest := next((x for x in pulled if x and x not in own and not git.contains(start, x)), None):
        if not worktree.theirs.attempt("rev-list", "--quiet", "--objects", newest, f"^{start}").ok:
            packs = worktree.layout.common / "objects/pack/pack"
            if not git.attempt("pack-objects", "--quiet", "--revs", packs, stdin=f"{newest}\n^{start}\n").ok:
                return _strayed(f"it ended on commits of {base} that were fetched only in part", worktree)
        _take_out(worktree, replayer, began, replayer.source(newest).commit)
    return None


def _other_branch(
    git: Git, heads: list[str], known: list[str], own: set[str], fetched: dict[str, set[str]]
) -> str | None:
    def beyond(tips: Iterable[str] = (), *options: str) -> set[str]:
        excluded = "".join(f"^{tip}\n" for tip in (*known, *tips))
        return set(git("rev-list", "--ignore-missing", "--stdin", *heads, *options, stdin=excluded).split())

    if not (commits := beyond() - own):
        return None
    if foreign := commits - beyond((), "--not", "--branches", "--remotes", "--tags"):
        holders = "refs/heads", "refs/remotes", "refs/tags"
        return git(
            "for-each-ref", "--count=1", "--format=%(refname:short)", f"--contains={min(foreign)}", *holders
        )
    if not commits - beyond(set().union(*fetched.values())):
        return None
    return next(branch for branch, tips in sorted(fetched.items()) if commits - beyond(tips))


def _strayed(how: str, worktree: Worktree) -> Fault:
    way_out = f"Put the work on {worktree.baseline.start[:10]} in its worktree, and unblock the task"
    return Fault(Cause.OTHER_BRANCH, f"{how}. {way_out}")


def _lacks(worktree: Worktree, replayer: Replayer, fork: str, began: Commit) -> bool:
    """Whether the files lack what came between `fork` and the start. After a squash they have it all."""
    work, git = worktree.save(), worktree.theirs
    merge = replayer.merge(work, fork, began)

    def lacks_other_lines(path: str) -> bool:
        """Than those that the agent has rewritten."""
        ours, merged = (git.attempt("cat-file", "blob", f"{x}:{path}").out for x in (work.tree, merge.tree))
        resolved, conflicts = _CONFLICT.subn(r"\g<ours>", merged)
        return conflicts > 0 and resolved.rstrip() != ours.rstrip()

    differing = git.differences(work.tree, merge.tree)
    return any(path not in merge.conflicts or lacks_other_lines(path) for path in differing)


def _take_out(worktree: Worktree, replayer: Replayer, began: Commit, pulled: Commit) -> None:
    git = worktree.theirs
    if (fork := git.merge_base(began.id, pulled.id)) is None:
        return
    work = worktree.save()
    reverted = replayer.merge(work, pulled.id, replayer.stand_in(replayer.source(fork).commit.tree, pulled))
    tree, start = worktree.mixed(reverted.tree, work.tree, reverted.conflicts), began
    # As after `reset --soft`, which moves HEAD and leaves the files.
    never_had_it = tree == work.tree and set(git.differences(fork, pulled.id)) - set(reverted.conflicts)
    if reverted.conflicts and not never_had_it:
        # The work builds on the very lines that were pulled in, so those files become part of its start.
        both = replayer.merge(began, fork, pulled)
        shared = [path for path in reverted.conflicts if path not in both.conflicts]
        start = replayer.stand_in(worktree.mixed(began.tree, both.tree, shared), began)
    worktree.replace_files(work, tree, start)
