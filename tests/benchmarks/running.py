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


def _queued(bench, script, tasks, waiting=0):
    """Of the waiting tasks, half come after a person's, and half are ready for an agent that is disabled."""
    repo = bench.repo(agents={"shell": shell_agent(script), "off": shell_agent("false", enabled=False)})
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


def _assert_done(repo, tasks):
    with Project(repo) as project:
        assert len(project.status("done")) == tasks, f"tasks are left undone in {repo}"


def _run_tasks(bench, tasks, waiting):
    repo = _queued(bench, WRITE, tasks, waiting)
    sample = specdojo(repo, "exec run --auto --loop --parallel 1")
    _assert_done(repo, tasks)
    return sample


def _each(run, tasks):
    sample = run(tasks)
    return Sample(sample.seconds / tasks, sample.mib)


def overhead(bench):
    """Overhead per no-op task"""
    tasks, peer_tasks = bench.pick((200, 30), (20, 3))
    bare, alone = f"The bare git commands, {tasks} tasks", f"`exec run --auto --loop`, {tasks} tasks"
    crowded = f"The same, with {_WAITING:,} other tasks waiting"
    peer = f"The TypeScript tool, {peer_tasks} tasks"

    def bare_git(tasks):
        return Sample(process("sh", "-c", _BARE_GIT, "sh", str(tasks), cwd=bench.repo()).seconds)

    samplers = {
        bare: partial(_each, bare_git, tasks),
        alone: partial(_each, partial(_run_tasks, bench, waiting=0), tasks),
        crowded: partial(_each, partial(_run_tasks, bench, waiting=_WAITING), tasks),
    }
    if bench.peer:
        samplers[peer] = partial(_each, bench.peer.run_tasks, peer_tasks)
    found = interleave(samplers, bench.pick(2, 1))
    yield table(["Work", "Per task"], [[name, cell(sample)] for name, sample in found.items()])
    yield at_most("A no-op task", found[alone], found[bare], 4, "the bare git commands")
    work = f"A no-op task, {_WAITING:,} others waiting"
    yield at_most(work, found[crowded], found[alone], 1.1, "its time alone (no more, but for noise)")
    if bench.peer:
        yield faster("A no-op task", found[alone], found[peer], 8)


def sleepers(bench):
    """Many sleeping agents"""
    agents, seconds = 64, bench.pick(15, 3)
    script = f'{WRITE}; touch "../../$SPECDOJO_TASK.asleep"; while [ -e ../../night ]; do sleep 1; done'
    repo = _queued(bench, script, agents)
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
    _assert_done(repo, agents)
    work = f"The runner, over {seconds} s of {agents} sleeping agents"
    yield under_mib(work, mib, 80)
    yield Check(work, f"{percent:.1f}% CPU", "under 2% CPU", percent < 2)


def flood(bench):
    """An agent that prints without end"""
    megabytes = bench.pick(600, 100)
    outputs = {"in lines": "yes 'Compiling src/api.ts, please wait'", "in one line": "yes x | tr -d '\\n'"}
    for how, source in outputs.items():
        repo = _queued(bench, f"{WRITE}; {source} | head -c {megabytes}000000", 1)
        sample = specdojo(repo, "exec run --auto")
        _assert_done(repo, 1)
        shutil.rmtree(repo.parent)
        yield under_mib(f"The runner, while an agent prints {megabytes} MB {how}", sample.mib, 80)
