"""Several runners work through a graph of tasks while they, their agents and git are killed at random.
Meanwhile a person commits, amends, switches branches and accepts tasks, and those accepts are killed too.

pytest tests/chaos                                 a few seconds
CHAOS=long CHAOS_SEED=7 pytest tests/chaos -rP     1,000 kills, and the copies with a safeguard taken out
"""

import os
import shutil
from contextlib import closing
from pathlib import Path
from pprint import pformat

import pytest

import specdojo
from tests.chaos import invariants
from tests.chaos.agent import FATES
from tests.chaos.evidence import Evidence
from tests.chaos.storm import TARGETS, Storm
from tests.chaos.world import World

SEED = os.environ.get("CHAOS_SEED", "1")
long = pytest.mark.skipif(os.environ.get("CHAOS") != "long", reason="takes minutes; set CHAOS=long")

# What is taken out: the invariant that must notice, a module, and a line to append to it.
MUTANTS = {
    "the appender's lock": (
        invariants.no_acknowledged_event_is_lost,
        "store/store.py",
        "Store._exclusive = Store._guarded",
    ),
    "the liveness check": (
        invariants.one_agent_per_worktree,
        "system/process.py",
        # The sweep for what an agent left behind would end the agent too, and hide the fault.
        "DetachedProcess.live = False; DetachedProcess._sweep = lambda self: None",
    ),
    "the wait for a reset": (
        invariants.no_early_resume,
        "core/decide/endings.py",
        "limit_from = lambda *a, real=limit_from: replace(real(*a), ends_at=a[-1])",
    ),
    "the holds on accounts": (
        invariants.no_launch_on_a_held_account,
        "core/pool.py",
        "AgentPool.hold = lambda self, name: None",
    ),
    "the look at which branch is checked out": (
        invariants.the_checkout_is_untouched,
        "git/command.py",
        "Git.current_branch = lambda self: 'main'",
    ),
    "the undoing of a killed accept": (
        invariants.the_checkout_is_untouched,
        "git/fast_forward.py",
        "FastForward._put_files_back = lambda self: None",
    ),
    "the verify at accept": (
        invariants.each_accepted_tree_passed_verify,
        "landing/accept.py",
        "Accept._checks = lambda self, stack: []",
    ),
}


def weather(repo, kills):
    """Runs a storm and the calm after it, checks every invariant, and returns the figures."""
    world = World(repo, SEED)
    with closing(Storm(world, SEED)) as storm:
        storm.rage(kills)
        done_in_storm = len(world.tasks) - world.count_open()
        storm.calm()
        evidence = Evidence(storm)
        found = evidence.figures() | {
            "kills": storm.kills,
            "deleted projections": storm.deletions,
            "done in the storm": done_in_storm,
        }
        print(f"Seed {SEED}, {storm.kills.total()} kills:\n{pformat(found, width=110)}")
        broken = invariants.violations(evidence)
    assert not broken, pformat(broken, width=200)
    return found


def test_the_guarantees_hold_in_a_short_storm(repo):
    weather(repo, kills=20)


@long
def test_the_guarantees_hold_through_a_thousand_kills(repo):
    found = weather(repo, kills=1000)

    # A storm in which little happened would prove little.
    assert set(+found["kills"]) == set(TARGETS)
    assert set(found["fates"]) == set(FATES)
    assert set(found["events"]) >= {
        "resumed",
        "redeferred",
        "switched",
        "interrupted",
        "unblocked",
        "accepted",
        "aborted",
    }
    assert set(found["returned for"]) == {"verify", "conflict"}
    assert min(found["person"].values()) >= 5
    assert found["done in the storm"] >= 20


@long
@pytest.mark.parametrize("safeguard", MUTANTS)
def test_the_storm_exposes_a_copy_without(repo, safeguard):
    invariant, module, line = MUTANTS[safeguard]
    copy = shutil.copytree(Path(specdojo.__file__).parent, repo.top / "mutant" / "specdojo")
    (copy / module).write_text(f"{(copy / module).read_text()}\n{line}\n")
    world = World(repo, SEED, source=copy.parent)

    with closing(Storm(world, SEED)) as storm:
        for kills in range(20, 1001, 20):
            storm.rage(kills)
            storm.pause()
            if found := next(invariant(Evidence(storm)), None):
                print(f"Seed {SEED}, after {storm.kills.total()} kills, {invariant.__name__}: {found}")
                return
    pytest.fail(f"{invariant.__name__} did not notice. Has the code that the mutation replaces moved?")
