"""What landing costs: in runs of `verify`, and in time while many tasks wait in review."""

import subprocess
import sys
from functools import partial
from itertools import count

from specdojo import Project
from tests.benchmarks.commands import IMPORTS
from tests.benchmarks.measure import call, interleave, process, specdojo
from tests.benchmarks.projects import WRITE
from tests.benchmarks.running import assert_all, bare_git, each, queued
from tests.benchmarks.tables import Check, at_most, cell, table

_TASKS = 16
# The culprit's first try fails verify, and its repair passes.
_ONE_CULPRIT = f'{WRITE}; rm -f broken; [ "$SPECDOJO_TASK $SPECDOJO_ATTEMPT" != "task-9 1" ] || touch broken'


def _verifies_for(bench, script):
    """How many the night takes, and how many the morning."""
    verify = f"echo >> ../../verifies; sleep {bench.pick(3, 1)}; test ! -e broken"
    repo, counts = queued(bench, script, _TASKS, verify=verify, parallel=2), []
    for words in ("exec cycle", "review accept --all"):
        specdojo(repo, words)
        counts.append(len(repo.with_name("verifies").read_text()) - sum(counts))
    assert_all(repo, "done", _TASKS)
    return counts


def _at_most(work, number, most):
    return Check(work, f"{number} verifies", f"at most {most}", number <= most)


def verifies(bench):
    """Runs of a slow verify"""
    night, morning = _verifies_for(bench, WRITE)
    yield _at_most(f"{_TASKS} quick tasks", night, 5)
    yield _at_most("Accepting them", morning, 0)
    yield _at_most("One culprit among them, beyond that", sum(_verifies_for(bench, _ONE_CULPRIT)) - night, 10)


def review(bench):
    """With many tasks in review"""
    tasks, numbers = bench.pick(200, 30), count()
    repo = queued(bench, WRITE, tasks, routines={"night": {"action": "exec-cycle", "interval": "1s"}})
    specdojo(repo, "exec cycle --parallel 2")
    assert_all(repo, "review", tasks)

    def restack(_):
        (repo / "mine").write_text(str(next(numbers)))
        subprocess.run("git add mine && git commit -qm Mine", shell=True, cwd=repo, check=True)
        with Project(repo) as project:
            return call(project.review)

    imports, git, moved = (
        f"`python -c '{IMPORTS}'`",
        "The bare git commands, for a task",
        "Restacking, for a task",
    )
    ticks = "exec resume --due", "routine run --due", "exec cycle"
    commands = *ticks, "exec status", "review", "review diff task-1"
    samplers = {f"`{words}`": partial(specdojo, repo, words) for words in commands}
    found = interleave(
        samplers | {imports: partial(process, sys.executable, "-c", IMPORTS)}, bench.pick(15, 3)
    )
    found |= interleave(
        {moved: partial(each, restack, tasks), git: partial(each, partial(bare_git, bench), tasks)}, 2
    )
    found["`review accept --all`, for a task"] = each(lambda _: specdojo(repo, "review accept --all"), tasks)
    yield table(
        [f"With {tasks} tasks in review", "Time"], [[name, cell(sample)] for name, sample in found.items()]
    )
    for words in ticks:
        yield at_most(f"An idle `{words}`", found[f"`{words}`"], found[imports], 1.3, "its imports")
    yield at_most(moved, found[moved], found[git], 1, "the bare git commands")
