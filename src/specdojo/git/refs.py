"""Our own refs in the person's repository. Each has one writer at a time, under one of our locks."""

import os
from contextlib import suppress
from pathlib import Path

from specdojo.core.names import slug_of
from specdojo.git.command import Git


def set_ref(git: Git, common: Path, ref: str, commit: str, *, keep_earlier: bool = False) -> None:
    (common / f"{ref}.lock").unlink(missing_ok=True)  # of a git that was killed
    git("update-ref", *(["--create-reflog"] if keep_earlier else []), ref, commit)


def delete_refs(git: Git, refs: list[str]) -> None:
    """One that stays, as while the person's git packs its refs, does no harm: `gc` takes it.

    Git deletes under `packed-refs.lock`, which a kill would leave in the person's way. So it gets only the
    refs that are not plain files of ours.
    """
    if not refs:
        return
    common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
    packed: set[str] = set()
    with suppress(FileNotFoundError):
        packed = set(os.fsdecode((common / "packed-refs").read_bytes()).split())
    loose = {ref for ref in refs if ref.startswith("refs/specdojo/") and (common / ref).is_file()} - packed
    for ref in loose:
        for file in (common / "logs" / ref, common / ref):
            file.unlink(missing_ok=True)
    if others := [ref for ref in refs if ref not in loose]:
        git.attempt("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in others))


def keep(git: Git, common: Path, task_id: str, commit: str) -> str:
    """Puts work that did not land under a ref that nothing overwrites or deletes."""
    ref = f"refs/specdojo/kept/{slug_of(task_id)}-{commit[:10]}"
    set_ref(git, common, ref, commit)
    return ref
