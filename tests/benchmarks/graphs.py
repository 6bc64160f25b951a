"""Wide and deep graphs of waiting tasks."""

from functools import partial
from itertools import count

import tomli_w

from tests.benchmarks.logs import PROMPT, dependencies
from tests.benchmarks.measure import Sample, interleave, specdojo
from tests.benchmarks.tables import Check, cell, duration, linear, table

SHAPES = "chain", "fan"
_numbers = count()


def _task_file(bench, shape, tasks):
    entries = [
        {"id": f"task-{number}", "prompt": PROMPT.format(number), "after": dependencies(shape, number)}
        for number in range(tasks)
    ]
    file = bench.folder / f"{shape}-{tasks}.toml"
    file.write_text(tomli_w.dumps({"task": entries}))
    return file


def _load(bench, file):
    repo = bench.repo()
    (repo / "tasks.toml").symlink_to(file)
    return specdojo(repo, "task load tasks.toml")


def load(bench):
    """Loading a task file"""
    sizes = bench.pick((1000, 10_000, 50_000), (1000, 10_000))
    samplers = {
        (shape, size): partial(_load, bench, _task_file(bench, shape, size))
        for shape in SHAPES
        for size in sizes
    }
    found = interleave(samplers, bench.pick(3, 1))
    rows = [[f"One {shape}", *(cell(found[shape, size]) for size in sizes)] for shape in SHAPES]
    yield table(["`task load`", *(f"{size:,} tasks" for size in sizes)], rows)
    *_, smaller, largest = sizes
    for shape in SHAPES:
        seconds = found[shape, 10_000].seconds
        yield Check(f"`task load`, a {shape} of 10,000", duration(seconds), "under 2 s", seconds < 2)
        work = f"`task load`, a {shape} of {largest:,}"
        yield linear(work, found[shape, smaller], found[shape, largest], largest // smaller)


def _add_then_status(repo):
    """A new task changes the order, which `status` then has to work out."""
    add = specdojo(repo, f"task add new-{next(_numbers)} --prompt Benchmark --after task-1")
    status = specdojo(repo, "exec status")
    return Sample(add.seconds + status.seconds, max(add.mib, status.mib))


def graphs(bench):
    """Commands on big graphs of waiting tasks"""
    plain = "exec resume --due", "exec status", "exec status --json", "exec run --auto --dry-run"
    work = {f"`{words}`": partial(specdojo, words=words) for words in (*plain, "task show task-1")}
    work["`task add`, then `exec status`"] = _add_then_status
    repos = {
        f"A {shape} of {size:,}": bench.graph(shape, size)
        for shape in SHAPES
        for size in bench.pick((10_000, 50_000), (2000,))
    }
    samplers = {(name, graph): partial(work[name], repo) for name in work for graph, repo in repos.items()}
    found = interleave(samplers, bench.pick(3, 1))
    yield table(
        ["Command", *repos], [[name, *(cell(found[name, graph]) for graph in repos)] for name in work]
    )
