"""What the runner costs while tasks run."""

import shutil
import subprocess
import time
from functools import partial

import psutil

from specdojo import Project
from tests.benchmarks.logs import Writer
from tests.benchmarks.measure import SPECDOJO, Sample, interleave, process, specdojo
from tests.benchmarks.projects import WRITE, shell_agent, state
from tests.benchmarks.tables import Check, at_most, cell, faster, table, under_mib

_BARE_GIT = """
set -e
for task in $(seq "$1"); do
    git worktree add -q -b "exec/$task" "../$task"
    echo done >"../$task/$task.txt"
    git -C "../$task" add -A
    git -C "../$task" commit -qm "$task"
    git merge -q --ff-only "exec/$task"
    git worktree remove "../$task"
done
"""
_WAITING = 10_000


def queued(bench, script, tasks, waiting=0, files=0, **config):
    """Of the waiting tasks, half come after a person's, and half are ready for an agent that is disabled."""
    agents = {"shell": shell_agent(script), "off": shell_agent("false", enabled=False)}
    repo = bench.repo(files=files, agents=agents, **config)
    state(repo).mkdir()
    with (state(repo) / "events.jsonl").open("wb") as file:
        log = Writer(file)
        log.add("review", human=True)
        for number in range(waiting):
            log.add(f"other-{number}", **{"after": ("review",)} if number % 2 else {"agents": ("off",)})
        for number in range(tasks):
            log.add(f"task-{number}")
    specdojo(repo, "exec status --state todo")
    return repo


def assert_all(repo, state, tasks):
    with Project(repo) as project:
        assert len(project.status(state)) == tasks, f"not all tasks are {state} in {repo}"


def _run_tasks(bench, tasks, waiting=0, files=0, **config):
    """From the claim until the work is in the person's checkout, and the worktree is gone."""
    repo = queued(bench, WRITE, tasks, waiting, files, **config)
    night, morning = (
        specdojo(repo, "exec run --auto --loop --parallel 1"),
        specdojo(repo, "review accept --all"),
    )
    assert_all(repo, "done", tasks)
    shutil.rmtree(repo.parent)
    return Sample(night.seconds + morning.seconds, max(night.mib, morning.mib))


def bare_git(bench, tasks, files=0):
    repo = bench.repo(files=files)
    sample = Sample(process("sh", "-c", _BARE_GIT, "sh", str(tasks), cwd=repo).seconds)
    shutil.rmtree(repo.parent)
    return sample


def each(run, tasks, **options):
    sample = run(tasks, **options)
    return Sample(sample.seconds / tasks, sample.mib)


def overhead(bench):
    """Overhead per no-op task, with its accept"""
    tasks, few, peer_tasks, files = bench.pick((200, 8, 30, 30_000), (20, 3, 3, 3_000))
    ours, git = partial(each, partial(_run_tasks, bench)), partial(each, partial(bare_git, bench))
    bare, alone = f"The bare git commands, {tasks} tasks", f"specdojo, {tasks} tasks"
    crowded, verified = f"The same, with {_WAITING:,} other tasks waiting", 'The same, with `verify = "true"`'
    merged = 'The same, with `land = "merge"`'
    large_bare, large = f"The bare git commands, {files:,} files", f"specdojo, {files:,} files, with `verify`"
    peer = f"The TypeScript tool, {peer_tasks} tasks"
    samplers = {
        bare: partial(git, tasks),
        alone: partial(ours, tasks),
        crowded: partial(ours, tasks, waiting=_WAITING),
        verified: partial(ours, tasks, verify="true"),
        merged: partial(ours, tasks, land="merge"),
        large_bare: partial(git, few, files=files),
        large: partial(ours, few, files=files, verify="true"),
    }
    if bench.peer:
        samplers[peer] = partial(each, bench.peer.run_tasks, peer_tasks)
    found = interleave(samplers, bench.pick(2, 1))
    yield table(["Work", "Per task"], [[name, cell(sample)] for name, sample in found.items()])
    for work, name, baseline in (
        ("A no-op task", alone, bare),
        ("A no-op task, verified", verified, bare),
        ("A no-op task, merged at once", merged, bare),
        (f"A no-op task, verified, {files:,} files", large, large_bare),
    ):
        yield at_most(work, found[name], found[baseline], 4, "the bare git commands")
    work = f"A no-op task, {_WAITING:,} others waiting"
    yield at_most(work, found[crowded], found[alone], 1.1, "its time alone (no more, but for noise)")
    if bench.peer:
        yield faster("A no-op task", found[alone], found[peer], 8)


def sleepers(bench):
    """Many sleeping agents"""
    agents, seconds = 64, bench.pick(15, 3)
    script = f'{WRITE}; touch "../../$SPECDOJO_TASK.asleep"; while [ -e ../../night ]; do sleep 1; done'
    repo = queued(bench, script, agents)
    night = repo.with_name("night")
    night.touch()
    command = [SPECDOJO, "exec", "run", "--auto", "--parallel", str(agents)]
    with psutil.Popen(command, cwd=repo, stdout=subprocess.DEVNULL) as runner:
        try:
            while len(list(repo.parent.glob("*.asleep"))) < agents:
                assert runner.poll() is None, "the runner ended before all agents had started"
                time.sleep(0.2)
            time.sleep(0.5)
            runner.cpu_percent()
            mib = 0
            for _ in range(seconds * 2):
                time.sleep(0.5)
                mib = max(mib, runner.memory_info().rss / 2**20)
            percent = runner.cpu_percent()
        finally:
            night.unlink()
    assert_all(repo, "review", agents)
    work = f"The runner, over {seconds} s of {agents} sleeping agents"
    yield under_mib(work, mib, 80)
    yield Check(work, f"{percent:.1f}% CPU", "under 2% CPU", percent < 2)


def flood(bench):
    """An agent that prints without end"""
    megabytes = bench.pick(600, 100)
    outputs = {"in lines": "yes 'Compiling src/api.ts, please wait'", "in one line": "yes x | tr -d '\\n'"}
    for how, source in outputs.items():
        repo = queued(bench, f"{WRITE}; {source} | head -c {megabytes}000000", 1)
        sample = specdojo(repo, "exec run --auto")
        assert_all(repo, "review", 1)
        shutil.rmtree(repo.parent)
        yield under_mib(f"The runner, while an agent prints {megabytes} MB {how}", sample.mib, 80)
