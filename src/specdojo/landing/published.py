"""Tells that the review stack is up to date without starting git, so that an idle `exec cycle` stays cheap."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import json

from specdojo.system.layout import Layout

REVIEW = "refs/specdojo/review"


def saved_stack(layout: Layout) -> Path:
    """The review stack as it was last published. The file only saves work, and may be deleted."""
    return layout.state / "stack.json"


def is_current(layout: Layout, base: str, tasks_in_review: int) -> bool:
    """False if in any doubt, as where refs are not kept in files."""
    with suppress(OSError, ValueError, LookupError):
        stack = json.decode(saved_stack(layout).read_bytes())
        bottom, entries = stack["base"][0], stack["entries"]
        tip = entries[-1][-1][0] if entries else bottom
        refs = {f"refs/heads/{base}": bottom, REVIEW: tip}
        return len(entries) == tasks_in_review and all(_is_at(layout.common, *ref) for ref in refs.items())
    return False


def _is_at(common: Path, ref: str, commit: str) -> bool:
    try:
        return (common / ref).read_text().strip() == commit
    except FileNotFoundError:
        return os.fsencode(f"{commit} {ref}\n") in (common / "packed-refs").read_bytes()
