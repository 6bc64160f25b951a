"""The library's calls, and its durable appends from many processes."""

import fcntl
import multiprocessing
import time
from contextlib import ExitStack
from functools import partial
from itertools import count

from specdojo import Project
from specdojo.store.log import sync
from tests.benchmarks.measure import Sample, call, interleave
from tests.benchmarks.tables import Check, cell, table

PROCESSES = 8
_numbers = count()


def _open_and_read(project):
    with Project(project.workspace.layout.root) as fresh:
        fresh.task("open-1")


def _add_and_cancel(project):
    project.add(task := f"call-{next(_numbers)}", "Benchmark")
    project.cancel(task)


CALLS = {
    "`Project(path).task(id)`": _open_and_read,
    "`task(id)`": lambda project: project.task("open-1"),
    '`status("deferred")`': lambda project: project.status("deferred"),
    "`due()`": Project.due,
    "`backlog()`": Project.backlog,
    "`agents()`": Project.agents,
    "`history(id)`": lambda project: project.history("task-1"),
    "`history(last=100)`": lambda project: project.history(last=100),
    "`resume_due()`, nothing due": Project.resume_due,
    "`claim_due()`, nothing due": Project.claim_due,
    "`note(id, msg)`": lambda project: project.note("open-2", "benchmark"),
    "`claim(id)` and `release(id)`": lambda project: (project.claim("open-1"), project.release("open-1")),
    "`add(id, prompt)` and `cancel(id)`": _add_and_cancel,
}


def library(bench):
    """The library's calls"""
    with ExitStack() as stack:
        projects = {size: stack.enter_context(Project(bench.history(size))) for size in bench.sizes}
        samplers = {
            (name, size): partial(call, partial(function, project))
            for name, function in CALLS.items()
            for size, project in projects.items()
        }
        found = interleave(samplers, bench.pick(21, 5))
    rows = [[name, *(cell(found[name, size]) for size in projects)] for name in CALLS]
    yield table(["Call", *(f"{size:,} events" for size in projects)], rows)


def _bare_append(repo):
    lock, log = (repo / "bare.lock").open("ab"), (repo / "bare.jsonl").open("ab", buffering=0)

    def append():
        fcntl.flock(lock, fcntl.LOCK_EX)
        log.write(b"x" * 119 + b"\n")  # as long as a note
        sync(log.fileno())
        fcntl.flock(lock, fcntl.LOCK_UN)

    return append


def _library_append(repo):
    return partial(Project(repo).note, "task", "benchmark")


def _worker(prepare, repo, seconds, barrier, counts):
    append = prepare(repo)
    append()  # loads whatever is loaded on first use
    barrier.wait()
    made, until = 0, time.monotonic() + seconds
    while time.monotonic() < until:
        append()
        made += 1
    counts.put(made)


def _seconds_per_append(prepare, repo, seconds):
    context = multiprocessing.get_context("spawn")
    barrier, counts = context.Barrier(PROCESSES + 1, timeout=120), context.Queue()
    arguments = prepare, repo, seconds, barrier, counts
    workers = [context.Process(target=_worker, args=arguments) for _ in range(PROCESSES)]
    for worker in workers:
        worker.start()
    barrier.wait()
    began = time.monotonic()
    made = sum(counts.get(timeout=120) for _ in workers)
    elapsed = time.monotonic() - began
    for worker in workers:
        worker.join()
    return Sample(elapsed / made)


def appends(bench):
    """Durable appends"""
    repo = bench.repo()
    with Project(repo) as project:
        project.add("task", "Benchmark")
    samplers = {
        prepare: partial(_seconds_per_append, prepare, repo, bench.pick(1, 0.3))
        for prepare in (_bare_append, _library_append)
    }
    bare, ours = (1 / sample.seconds for sample in interleave(samplers, bench.pick(5, 1)).values())
    yield Check(
        f"`note` from {PROCESSES} processes",
        f"{ours / bare:.2f}x ({ours:,.0f} a second against {bare:,.0f})",
        "at least 0.25x the rate of a bare lock, write and fsync",
        ours / bare >= 0.25,
    )
