"""The source's events, one file each. They are called records here, to tell them from ours."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, json

from specdojo.core.values import Instant
from specdojo.importer.collation import collated
from specdojo.importer.documents import files_under, read_json
from specdojo.importer.source import Source

_Name = Annotated[str, Meta(min_length=1)]
# The order within one second, where the source has lost the order of writing.
_RANKS = {
    "claim": 1,
    "note": 2,
    **dict.fromkeys(("block", "complete", "estimate", "link"), 3),
    **dict.fromkeys(("unblock", "reopen"), 4),
    **dict.fromkeys(("release", "cancel"), 5),
}


class Record(Struct, frozen=True, kw_only=True, gc=False):
    v: Literal[1]
    ts: Instant
    type: Literal[
        "claim", "block", "unblock", "complete", "reopen", "release", "cancel", "note", "link", "estimate"
    ]
    task_id: _Name
    by: _Name
    msg: str
    refs: dict[str, object] = {}
    meta: dict[str, object] = {}


_decode = json.Decoder(Record).decode


def read_records(source: Source, progress: Callable[[int, int], None]) -> list[tuple[str, Record]]:
    """Each record with its path, in the order in which the source folds them."""
    paths = files_under(source.execution / "exec/events", r"(?is).+\.json")
    found = []
    for number, path in enumerate(paths):
        if not number % 1000:
            progress(number, len(paths))
        found.append((path, _read(path)))
    prefix = len(str(source.execution))
    return sorted(found, key=lambda item: (item[1].ts, _RANKS[item[1].type], collated(item[0][prefix:])))


def _read(path: str) -> Record:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as the reading)
            return _decode(file.read())
    except OSError, ValueError:
        return read_json(Path(path), Record)  # slower, but it forgives more and explains the rest
