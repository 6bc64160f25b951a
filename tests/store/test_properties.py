"""For any sequence of commands, the incremental projection equals a replay, and any cut of the log opens."""

import random
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from specdojo import InputError, Kind, Project, RefusedError, TaskSpec
from specdojo.core.decide import dispatch, endings, landing, tasks
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.events import SPECDOJO, Completed, Verified
from specdojo.core.order import Node, critical_first
from specdojo.core.outcome import Outcome
from specdojo.core.values import Cause, Change, Fault, Stage, State
from specdojo.store.store import Store
from specdojo.system import clock
from tests.contract.golden import GOLDEN

CONFIG = """
parallel = 3
agents.a = { provider = "custom", command = ["true"], account = "a" }
agents.b = { provider = "custom", command = ["true"], account = "b" }
"""
IDS = st.sampled_from(["a", "b", "c", "長"])
TIMES = st.sampled_from([None, datetime(2020, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)])
LIMITS = st.sampled_from([kind for kind in Kind if kind.is_limit])


def opened_with(folder, content):
    (folder / "events.jsonl").write_bytes(content)
    store = Store(folder, lambda _: None)
    try:
        return store.read(lambda board: board.stamp.seq)
    finally:
        store.close()


def whole_events(content, cut):
    return content[: cut + 1].count(b"\n")  # a line that lacks only its newline is whole


class Commands(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.root = Path(self.scratch.name)
        for folder in (".git", ".specdojo", "cut"):
            (self.root / folder).mkdir()
        (self.root / ".specdojo" / "config.toml").write_text(CONFIG)
        self.project = Project(self.root)
        self.workspace = self.project.workspace
        self.project.add("a", "first")
        self.project.add("b", "second")

    def teardown(self):
        self.project.close()
        self.scratch.cleanup()

    def append(self, decide):
        with suppress(RefusedError, InputError):
            self.workspace.store.append(decide)

    @rule(task=IDS, after=st.lists(IDS, max_size=2), estimate=st.sampled_from([0.0, 1.0, 2.5]))
    def load(self, task, after, estimate):
        specs = {task: TaskSpec(prompt="x", after=tuple(after), estimate=estimate)}
        self.append(lambda board: tasks.load(board, self.workspace.config, specs, "me", clock.now()))

    @rule(
        task=IDS, verb=st.sampled_from(["claim", "block", "unblock", "release", "cancel", "reopen", "note"])
    )
    def by_hand(self, task, verb):
        with suppress(RefusedError, InputError):
            getattr(self.project, verb)(task, msg="why")

    @rule(task=IDS, kind=LIMITS, at=TIMES)
    def record_a_limit(self, task, kind, at):
        with suppress(RefusedError, InputError):
            self.project.block(task, kind=kind, resume_at=at, agent="a")

    @rule(agent=st.sampled_from("ab"))
    def clear(self, agent):
        self.project.clear(agent)

    @rule()
    def start(self):
        def decide(board):
            pool = self.workspace.pool(board)
            pick = next(dispatch.picks(board, pool, RunRequest(resume=True, start=True)), None)
            return (
                [dispatch.start(pick, pool, run=str(board.stamp.seq), worktree="/w", via="")] if pick else []
            )

        self.append(decide)

    @rule(
        how=st.sampled_from(["done", "finished", "limit", "failed", "interrupted", "repair", "postponed"]),
        kind=LIMITS,
        at=TIMES,
    )
    def end(self, how, kind, at):
        def decide(board):
            pool, next_run = self.workspace.pool(board), str(board.stamp.seq)
            if not pool.running:
                return []
            task, config = pool.running[0], pool.config
            end = endings.Ending(task=task, by=task.actor, at=pool.now, stage=Stage.AGENT, run=task.run)
            limit = endings.limit_from(Outcome(kind=kind, reset_at=at), config, task.actor, task, pool.now)
            return {
                "done": lambda: [Completed(at=pool.now, task=task.id, by=task.actor, run=task.run)],
                "limit": lambda: [*endings.hold(pool, limit), end.limited(pool, limit, next_run)],
                "finished": lambda: [end.finished(Change(commit=next_run))],
                "failed": lambda: [end.failed(Fault(Cause.FAILURE, "no"))],
                "interrupted": lambda: [end.interrupted(config, "killed", requested=False)],
                "repair": lambda: [end.refused(pool, Fault(Cause.HOOK, "fix it"), next_run)],
                "postponed": lambda: [end.postponed(config, "busy")],
            }[how]()

        self.workspace.store.append(decide)  # a run's own ending is never refused

    @rule(how=st.sampled_from(["verified", "returned", "displaced", "accepted"]))
    def land(self, how):
        def decide(board):
            pool = self.workspace.pool(board)
            task = next(board.in_state(State.REVIEW if how == "accepted" else State.VERIFYING), None)
            if task is None:
                return []
            about = {"at": pool.now, "task": task.id, "by": SPECDOJO}
            end = endings.Ending(task=task, by=SPECDOJO, at=pool.now, stage=Stage.INTEGRATION)
            return {
                "verified": lambda: [Verified(**about, commit=task.change.commit)],
                "returned": lambda: [end.returned(pool, Fault(Cause.VERIFY, "fix it"))],
                "displaced": lambda: landing.displaced(task, ("a",), pool.now),
                "accepted": lambda: [Completed(**about, commit=task.change.commit)],
            }[how]()

        self.workspace.store.append(decide)

    @rule(where=st.floats(0, 1))
    def cut(self, where):
        content = (self.workspace.layout.state / "events.jsonl").read_bytes()
        cut = round(where * len(content))
        assert opened_with(self.root / "cut", content[:cut]) == whole_events(content, cut)

    @invariant()
    def the_projection_equals_a_replay(self):
        assert not self.project.rebuild(check=True).differences

    @invariant()
    def a_task_is_ready_exactly_when_all_that_it_comes_after_is_in_review_or_done(self):
        tasks = {task.id: task for task in self.project.status()}
        ready = {
            t.id
            for t in tasks.values()
            if t.state == "todo" and all(tasks[d].state in ("review", "done") for d in t.after)
        }
        assert ready == self.workspace.store.read(lambda board: {task.id for task in board.all_ready("fifo")})


TestCommands = Commands.TestCase
TestCommands.settings = settings(max_examples=30, stateful_step_count=40)


def test_a_log_cut_at_any_byte_opens_with_every_whole_event(tmp_path):
    content = b"".join(GOLDEN.read_bytes().splitlines(keepends=True)[:4])
    for cut in range(len(content) + 1):
        assert opened_with(tmp_path, content[:cut]) == whole_events(content, cut)


@pytest.mark.parametrize("seed", range(3))
def test_ranking_only_what_is_in_play_gives_the_order_of_the_whole_graph(repo, seed):
    chance, project, nodes = random.Random(seed), repo.project, {}
    for number in range(60):
        after = chance.sample(list(nodes), min(len(nodes), chance.choice([0, 0, 1, 2])))
        nodes[f"t{number}"] = node = Node(after, chance.choice([0.008, 1 / 3, 1, 2.7]), 0)
        project.add(f"t{number}", "x", after=after, estimate=node.estimate)
        task = chance.choice(list(nodes))
        for verb in chance.choice([["claim", "complete"], ["claim", "complete"], ["cancel"], ["reopen"]]):
            with suppress(RefusedError):
                getattr(project, verb)(task)
        ready = [task.id for task in project.status("todo") if task.ready]
        assert ready == [task for task in critical_first(nodes) if task in ready]
