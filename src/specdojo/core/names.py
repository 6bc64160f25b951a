"""Task ids: which are allowed, which are the same, and what their folders and branches are called."""

import re
import unicodedata
import zlib
from collections.abc import Iterable

from specdojo.errors import InputError

MAX_ID_LENGTH = 200
_MAX_SLUG_BYTES = 180  # file names end at 255, and git appends to them


def check_id(task_id: str) -> None:
    if not task_id.strip():
        problem = "it is empty"
    elif len(task_id) > MAX_ID_LENGTH:
        problem = f"it is longer than {MAX_ID_LENGTH} characters"
    elif task_id != task_id.strip():
        problem = "it starts or ends with a space"
    elif task_id[0] in "-.":
        problem = f"it starts with '{task_id[0]}'"
    elif "/" in task_id or "\\" in task_id:
        problem = "it has a slash"
    elif not task_id.replace("\N{IDEOGRAPHIC SPACE}", " ").isprintable():
        problem = "it has an unprintable character"
    else:
        return
    raise InputError(f"{task_id[:80]!r} can't be a task id: {problem}. Use a name such as fix-login.")


def key_of(task_id: str) -> str:
    """Ids with one key would share a folder on macOS, so they are the same id."""
    return unicodedata.normalize("NFC", task_id).casefold().encode(errors="replace").decode()


def slug_of(task_id: str) -> str:
    """A name that is safe as a folder and in a git ref: the id itself where possible."""
    safe = (
        re.sub(r"[^\w.-]+|\.(?=\.|lock$|$)", "-", task_id).encode()[:_MAX_SLUG_BYTES].decode(errors="ignore")
    )
    if safe == task_id:
        return safe
    return f"{safe.strip('-.') or 'task'}-{zlib.crc32(task_id.encode()):08x}"


def branch_of(task_id: str) -> str:
    """The task's branch, inside its worktree."""
    return f"exec/{slug_of(task_id)}"


def ref_of(task_id: str) -> str:
    """Keeps the task's work, in the person's repository."""
    return f"refs/specdojo/tasks/{slug_of(task_id)}"


def agent_scope(name: str) -> str:
    return f"agent:{name}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the likely word, with a space before it; empty if none is close."""
    from difflib import get_close_matches

    close = get_close_matches(word[:MAX_ID_LENGTH], list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
