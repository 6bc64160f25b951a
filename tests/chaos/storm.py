"""Keeps several runners going, and kills at random. The seed fixes the choices, but not the timing."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

from tests.chaos.person import Person
from tests.chaos.victims import Victims

RUNNERS = (
    "exec cycle",
    "exec cycle --wait",
    "exec run --auto --loop",
    "exec resume --due",
    "routine run --due",
)
TARGETS = (
    "runner",
    "scribe",
    "agent",
    "wrapper",
    "agent's group",
    "verify",
    "git",
    "accept",
    "accept, moving the base",
    "git, moving the base",
)
_AT_ONCE = {"runner": 3, "scribe": 2}
_MEAN_PAUSE = 0.1
_WAVE = 8
# Files in the git folder that show how far an accept has got. It writes the person's files after the last.
_STEPS_OF_A_MOVE = "index.lock", "refs/heads/main.lock", "specdojo-index-next", "specdojo-index-next"


class Storm:
    """`kills` counts the live processes that were hit, and `harmed` has the launches among them."""

    def __init__(self, world, seed):
        self.world = world
        self.person = Person(world, seed)
        self.kills = Counter(dict.fromkeys(TARGETS, 0))  # no thread may add a key while another sums
        self.harmed = set()
        self.deletions = 0
        self._random = random.Random(f"{seed} storm")
        self._ambush_random = random.Random(f"{seed} ambush")
        self._victims = Victims(world)
        self._children = {role: [] for role in _AT_ONCE}
        self._blows = {
            partial(self._kill_child, "runner"): 8,
            partial(self._kill_child, "scribe"): 2,
            partial(self._kill_one, "agent"): 3,
            partial(self._kill_one, "wrapper"): 3,
            partial(self._kill_one, "wrapper", group=True): 3,
            partial(self._waylay, "verify", group=True): 3,
            partial(self._waylay, "git", group=False): 4,
            partial(self._waylay, "git", group=True): 4,
            partial(self._kill_accept, "accept"): 1,
            self._kill_everything: 0.5,
            self._delete_projection: 3,
        }

    def rage(self, kills):
        """Goes on for that many kills, with new tasks as the old ones get done."""
        world = self.world
        if not world.tasks:
            world.queue(_WAVE)
        stop = Event()
        with ThreadPoolExecutor() as pool:
            beside = [pool.submit(work, stop) for work in (self.person.work, self._ambush_accepts)]
            try:
                while self.kills.total() < kills and not world.is_stuck():
                    self._strike()
            finally:
                stop.set()
        for work in beside:
            work.result()

    def _strike(self):
        world = self.world
        world.unblock_failures()
        if world.count_open() - len(world.in_review()) < _WAVE - 2 and world.count_open() < 2 * _WAVE:
            world.queue(_WAVE // 2)
        self._replace_the_dead()
        time.sleep(self._random.uniform(0, 2 * _MEAN_PAUSE))
        self._random.choices(list(self._blows), self._blows.values())[0]()

    def _ambush_accepts(self, stop):
        """An accept has the checkout for a moment only, so this waits for one, and strikes at some point in it."""
        chance, victims = self._ambush_random, Victims(self.world)
        lock, seen = self.world.repo.path / ".git/specdojo-lock", None
        while not stop.wait(0.004):
            if not lock.exists() or seen is self.person.accepting:
                continue
            seen, target = self.person.accepting, chance.choice(("nobody", "accept", "git", "both"))
            self._await_step(chance.choice(_STEPS_OF_A_MOVE), lock)
            time.sleep(chance.uniform(0, 0.01))
            # Git first, or it would see specdojo die, and tidy up.
            for victim in victims.find("git") if target in ("git", "both") else ():
                if lock.exists() and victim.is_in(self.world.repo.path):
                    hit = victim.kill(group=True)
                    self.kills["git, moving the base"] += hit
            if target in ("accept", "both") and lock.exists():
                self._kill_accept("accept, moving the base")

    def _await_step(self, name, lock):
        give_up = time.monotonic() + 1
        while lock.exists() and not (lock.parent / name).exists() and time.monotonic() < give_up:
            time.sleep(0.001)

    def calm(self):
        """All runners die once more. From then on, one `cycle` has to finish whatever needs no person, and
        one `accept --all` has to land it.
        """
        (self.world.top / "calm").touch()
        self.pause()
        self.world.unblock_failures()
        self.world.specdojo("exec cycle --wait").wait()
        while self.world.unblock_failures():
            self.world.specdojo("exec cycle --wait").wait()
        self.person.get_out_of_the_way()
        self.person.accept().wait()
        self.person.look()

    def close(self):
        self.pause()
        while victims := self._victims.find():
            for victim in victims:
                victim.kill(group=True)

    def pause(self):
        """Kills the commands, so that the log stands still. Their agents work on."""
        for command in self.world.commands:
            command.process.kill()
            command.process.wait()

    def _replace_the_dead(self):
        for role, children in self._children.items():
            children[:] = [child for child in children if child.running]
            if len(children) < _AT_ONCE[role]:
                words = self._random.choice(RUNNERS)
                children.append(self.world.specdojo(words) if role == "runner" else self.world.scribe())

    def _kill_child(self, role):
        if children := [child for child in self._children[role] if child.running]:
            self._hit_child(role, self._random.choice(children))

    def _kill_accept(self, role):
        if (child := self.person.accepting) and child.running:
            self._hit_child(role, child)

    def _hit_child(self, role, child):
        child.process.kill()
        killed = child.process.wait() == -signal.SIGKILL
        self.kills[role] += killed

    def _hit(self, victim, *, group):
        if victim.kill(group=group):
            self.kills["agent's group" if group and victim.launch else victim.role] += 1
            self.harmed.add(victim.launch)

    def _kill_one(self, role, *, group=False):
        if found := self._victims.find(role):
            self._hit(self._random.choice(found), group=group)

    def _waylay(self, role, *, group):
        """These live for milliseconds, so this lies in wait, and then lets one get some way into its work."""
        give_up = time.monotonic() + 3 * _MEAN_PAUSE
        before = self.kills[role]
        while self.kills[role] == before and time.monotonic() < give_up:
            found = self._victims.find(role)
            time.sleep(self._random.uniform(0, 0.005))
            if found:
                self._hit(self._random.choice(found), group=group)

    def _kill_everything(self):
        """As a restart would."""
        for role, children in self._children.items():
            for child in children:
                if child.running:
                    self._hit_child(role, child)
        self._kill_accept("accept")
        for victim in self._victims.find("wrapper", "verify", "git"):
            self._hit(victim, group=True)

    def _delete_projection(self):
        for file in self.world.repo.state.glob(self._random.choice(("projection.db", "projection.db*"))):
            file.unlink(missing_ok=True)
        self.deletions += 1
