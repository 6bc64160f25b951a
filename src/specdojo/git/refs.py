"""Our own refs in the person's repository. Each has one writer at a time, under one of our locks."""

from pathlib import Path

from specdojo.core.names import slug_of
from specdojo.git.command import Git

REVIEW = "refs/specdojo/review"


def set_ref(git: Git, common: Path, ref: str, commit: str, *, keep_earlier: bool = False) -> None:
    (common / f"{ref}.lock").unlink(missing_ok=True)  # of a git that was killed
    git("update-ref", *(["--create-reflog"] if keep_earlier else []), ref, commit)


def delete_refs(git: Git, refs: list[str]) -> None:
    """One that stays, as while the person's git packs its refs, does no harm: `gc` takes it."""
    if refs:
        git.attempt("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs))


def keep(git: Git, common: Path, task_id: str, commit: str) -> str:
    """Puts work that did not land under a ref that nothing overwrites or deletes."""
    ref = f"refs/specdojo/kept/{slug_of(task_id)}-{commit[:10]}"
    set_ref(git, common, ref, commit)
    return ref
