"""Rebuilding the projection from the whole log."""

import sys
from functools import partial

from tests.benchmarks.measure import interleave, process, specdojo
from tests.benchmarks.projects import state
from tests.benchmarks.tables import at_most, cell, faster, linear, table, under_mib

_DECODE = """
import sys, msgspec
from specdojo.core.events import AnyEvent
decode = msgspec.json.Decoder(AnyEvent).decode
with open(sys.argv[1], "rb") as lines:
    for line in lines:
        decode(line)
"""
REBUILD, CHECK, DECODE = "`exec rebuild`", "`exec rebuild --check`", "A bare typed decode"
PEER = "The TypeScript tool's replay (`exec status`)"


def rebuild(bench):
    """Replaying the log"""
    samplers, sizes = {}, bench.sizes
    for size in sizes:
        repo = bench.history(size)
        samplers[DECODE, size] = partial(process, sys.executable, "-c", _DECODE, state(repo) / "events.jsonl")
        samplers[REBUILD, size] = partial(specdojo, repo, "exec rebuild")
        if bench.peer and size <= 100_000:
            samplers[PEER, size] = partial(bench.peer.run, bench.peer.history(size), "exec status")
    found = interleave(samplers, bench.pick(3, 1))
    found |= {(CHECK, size): specdojo(bench.history(size), "exec rebuild --check") for size in sizes}

    names = [DECODE, REBUILD, CHECK, *[PEER] * bool(bench.peer)]
    rows = [[name, *(cell(found.get((name, size))) for size in sizes)] for name in names]
    yield table(["Work", *(f"{size:,} events" for size in sizes)], rows)
    *_, smaller, largest = sizes
    work, sample = f"{REBUILD}, {largest:,} events", found[REBUILD, largest]
    yield at_most(work, sample, found[DECODE, largest], 10, "a bare typed decode")
    yield under_mib(work, sample.mib, 300)
    yield linear(work, found[REBUILD, smaller], sample, largest // smaller)
    if (PEER, 100_000) in found:
        yield faster(f"{REBUILD}, 100,000 events", found[REBUILD, 100_000], found[PEER, 100_000], 3)
