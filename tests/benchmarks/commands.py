"""The everyday commands as whole processes, on ever longer histories."""

import sys
from functools import partial
from itertools import count

from specdojo import Project
from tests.benchmarks.measure import interleave, process, specdojo
from tests.benchmarks.peer import MOST_TASKS
from tests.benchmarks.projects import state
from tests.benchmarks.tables import at_most, cell, faster, table, under_mib

IMPORTS = "import click, msgspec, sqlite3"
RESUME = "`exec resume --due`, nothing due"
NO_SLOT = "`routine run --due`, no routine due"
FIRE = "`routine run --due`, a routine fires, no task due"
HISTORY, NOTE, CLAIM, STATUS = "`exec history TASK`", "`exec note`", "`exec claim`", "`exec status`"
TICKS = RESUME, NO_SLOT, FIRE
_numbers = count()


def _plain(words):
    return partial(specdojo, words=words)


def _between(before, words, after):
    """Times a command on a task. Library calls before and after it, untimed, leave the task as it was."""

    def untimed(repo, verbs):
        with Project(repo) as project:
            for verb in verbs.split():
                getattr(project, verb)("open-1")

    def sample(repo):
        untimed(repo, before)
        timed = specdojo(repo, f"exec {words} open-1")
        untimed(repo, after)
        return timed

    return sample


def _fire(repo):
    (state(repo) / "routines.json").unlink()
    return specdojo(repo, "routine run --due")


def _add(repo):
    task = f"new-{next(_numbers)}"
    sample = specdojo(repo, f"task add {task} --prompt Benchmark")
    with Project(repo) as project:
        project.cancel(task)
    return sample


TARGETED = {
    RESUME: _plain("exec resume --due"),
    NO_SLOT: _plain("routine run --due"),
    FIRE: _fire,
    HISTORY: _plain("exec history task-1"),
    NOTE: _plain("exec note open-2 --msg benchmark"),
    CLAIM: _between("", "claim", "release"),
    STATUS: _plain("exec status"),
}
OTHERS = {
    "`--help`": _plain("--help"),
    "`exec status --json` (every task)": _plain("exec status --json"),
    "`exec status --state deferred --json`": _plain("exec status --state deferred --json"),
    "`exec history`": _plain("exec history"),
    "`exec run --auto --dry-run`": _plain("exec run --auto --dry-run"),
    "`exec block`": _between("claim", "block", "release"),
    "`exec unblock`": _between("claim block", "unblock", "release"),
    "`exec complete`": _between("claim", "complete", "reopen"),
    "`exec release`": _between("claim", "release", ""),
    "`exec cancel`": _between("", "cancel", "reopen"),
    "`exec reopen`": _between("cancel", "reopen", ""),
    "`task show`": _plain("task show task-1"),
    "`agent list`": _plain("agent list"),
    "`routine list`": _plain("routine list"),
    "`gc --dry-run`": _plain("gc --dry-run"),
    "`report`": _plain("report -o ../report.html"),
    "`task add`": _add,
}


def _peer_samplers(peer):
    return {
        RESUME: partial(peer.run, words="exec resume --due"),
        NO_SLOT: partial(peer.run, words="routine run --due"),
        FIRE: peer.fire,
        NOTE: peer.note,
        CLAIM: peer.claim,
        STATUS: partial(peer.run, words="exec status"),
    }


def _ours(bench, commands):
    for size in bench.sizes:
        specdojo(bench.history(size), "routine run --due")  # uses up the routine's slot
    return {
        (name, size): partial(sample, bench.history(size))
        for name, sample in commands.items()
        for size in bench.sizes
    }


def _by_size(names, sizes, found):
    rows = [[name, *(cell(found[name, size]) for size in sizes)] for name in names]
    return table(["Command", *(f"{size:,} events" for size in sizes)], rows)


def ticks(bench):
    """Idle ticks and the commonest commands"""
    smallest, largest = bench.sizes[0], bench.sizes[-1]
    baseline = partial(process, sys.executable, "-c", IMPORTS)
    found = interleave({IMPORTS: baseline} | _ours(bench, TARGETED), bench.pick(15, 3))
    yield _by_size(TARGETED, bench.sizes, found)
    yield f'The baseline, `python -c "{IMPORTS}"`: {cell(found[IMPORTS])}.'
    for name in TICKS:
        yield at_most(name, found[name, smallest], found[IMPORTS], 1.5, "the baseline")
        yield under_mib(name, max(found[name, size].mib for size in bench.sizes), 30)
    for name in TARGETED:
        work = f"{name}, {largest:,} events"
        yield at_most(work, found[name, largest], found[name, smallest], 1.2, f"its time at {smallest}")
    if bench.peer:
        yield from _against_peer(bench)


def _against_peer(bench):
    theirs, sizes = _peer_samplers(bench.peer), [size for size in bench.sizes if size <= 100_000]
    samplers = {}
    for name, sample in theirs.items():
        for size in sizes:
            samplers[name, size] = partial(sample, bench.peer.history(size))
            samplers[name, size, "ours"] = partial(TARGETED[name], bench.history(size))
    found = interleave(samplers, bench.pick(3, 1))
    yield f"The TypeScript tool, which has no `history`, on the same events in at most {MOST_TASKS} tasks:"
    yield _by_size(theirs, sizes, found)
    for name in theirs:
        for size, times in ({400: 2, 100_000: 20} if name in TICKS else {100_000: 10}).items():
            if size in sizes:
                yield faster(f"{name}, {size:,} events", found[name, size, "ours"], found[name, size], times)


def commands(bench):
    """The other everyday commands"""
    yield _by_size(OTHERS, bench.sizes, interleave(_ours(bench, OTHERS), bench.pick(3, 1)))
