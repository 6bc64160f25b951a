"""An idle tick, while tasks wait and for a user with many repositories."""

import os
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from unittest.mock import patch

from specdojo import Project
from specdojo.system import clock
from tests.benchmarks.measure import interleave, specdojo
from tests.benchmarks.tables import at_most, cell, table

MANY, TASKS = 20, 200
ALONE, AMONG = "nothing to do, 1 repository", f"nothing to do, {MANY} repositories"
OWN = f"{TASKS} tasks wait on its own hold, 1 repository"
OTHERS = f"{TASKS} tasks wait on the holds of {MANY - 1} other repositories"
ASIDE = f"{TASKS} tasks wait for an agent that is set aside, 1 repository"


@contextmanager
def _as_user(bench, name):
    with patch.dict(os.environ, XDG_STATE_HOME=str(bench.folder / "users" / name)):
        yield


def _project(bench, *, tasks=0, limited=False, program="false"):
    repo = bench.repo(agents={"claude": {"provider": "claude", "command": [program]}})
    with Project(repo) as project:
        project.add("first", "Benchmark")
        project.claim("first")
        if limited:
            reset = clock.now() + timedelta(hours=4)
            project.block("first", kind="session_limit", resume_at=reset, agent="claude")
        else:
            project.complete("first")
        for number in range(tasks):
            project.add(f"task-{number}", "Benchmark")
        project.cycle()
    return repo


def repositories(bench):
    """An idle tick among many repositories"""

    def sample(user, repo, words):
        with _as_user(bench, user):
            return specdojo(repo, words)

    cases = {
        ALONE: (0, {}),
        AMONG: (MANY - 1, {}),
        OWN: (0, {"tasks": TASKS, "limited": True}),
        ASIDE: (0, {"tasks": TASKS, "program": "no-such-program"}),
        OTHERS: (MANY - 1, {"tasks": TASKS}),
    }
    repos = {}
    for name, (others, settings) in cases.items():
        with _as_user(bench, name):
            for _ in range(others):
                _project(bench, limited=True)
            repos[name] = _project(bench, **settings)
    ticks = {name: partial(sample, name, repo, "exec cycle") for name, repo in repos.items()}
    found = interleave(ticks, bench.pick(21, 3))
    with Project(repos[OTHERS]) as project:
        assert project.history(last=1)[0].type == "added", "the tick was not idle"
    yield table(["`exec cycle`", "Time"], [[name, cell(found[name])] for name in cases])
    everything = interleave({0: partial(sample, OTHERS, repos[OTHERS], "status --all")}, bench.pick(5, 1))
    yield f"`status --all` for those {MANY}: {cell(everything[0])}."
    for name, baseline in ((AMONG, ALONE), (OTHERS, OWN), (ASIDE, ALONE)):
        yield at_most(f"`exec cycle`, {name}", found[name], found[baseline], 1.1, f"that for {baseline}")
