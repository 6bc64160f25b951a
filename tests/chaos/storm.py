"""Keeps several runners going, and kills at random. The seed fixes the choices, but not the timing."""

import random
import signal
import time
from collections import Counter
from functools import partial

from tests.chaos.victims import Victims

RUNNERS = (
    "exec cycle",
    "exec cycle --wait",
    "exec run --auto --loop",
    "exec resume --due",
    "routine run --due",
)
_AT_ONCE = {"runner": 3, "scribe": 2}
_MEAN_PAUSE = 0.1
_WAVE = 8


class Storm:
    """`kills` counts the live processes that were hit, and `harmed` has the launches among them."""

    def __init__(self, world, seed):
        self.world = world
        self.kills = Counter()
        self.harmed = set()
        self.deletions = 0
        self._random = random.Random(f"{seed} storm")
        self._victims = Victims(world)
        self._children = {role: [] for role in _AT_ONCE}
        self._blows = {
            partial(self._kill_child, "runner"): 10,
            partial(self._kill_child, "scribe"): 2,
            partial(self._kill_one, "agent"): 3,
            partial(self._kill_one, "wrapper"): 3,
            partial(self._kill_one, "wrapper", group=True): 3,
            partial(self._kill_one, "verify", group=True): 2,
            partial(self._kill_git, group=False): 4,
            partial(self._kill_git, group=True): 4,
            self._kill_everything: 0.5,
            self._delete_projection: 3,
        }

    def rage(self, kills):
        """Goes on for that many kills, with new tasks as the old ones get done."""
        world = self.world
        if not world.tasks:
            world.queue(_WAVE)
        while self.kills.total() < kills and not world.is_stuck():
            world.unblock_failures()
            if world.count_open() < _WAVE - 2:
                world.queue(_WAVE // 2)
            self._replace_the_dead()
            time.sleep(self._random.uniform(0, 2 * _MEAN_PAUSE))
            self._random.choices(list(self._blows), self._blows.values())[0]()

    def calm(self):
        """All runners die once more. From then on, one `cycle` has to finish whatever needs no person."""
        (self.world.top / "calm").touch()
        self.pause()
        self.world.unblock_failures()
        self.world.specdojo("exec cycle --wait").wait()
        while self.world.unblock_failures():
            self.world.specdojo("exec cycle --wait").wait()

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

    def _hit_child(self, role, child):
        child.process.kill()
        self.kills[role] += child.process.wait() == -signal.SIGKILL

    def _hit(self, victim, *, group):
        if victim.kill(group=group):
            self.kills["agent's group" if group and victim.launch else victim.role] += 1
            self.harmed.add(victim.launch)

    def _kill_one(self, role, *, group=False):
        if found := self._victims.find(role):
            self._hit(self._random.choice(found), group=group)

    def _kill_git(self, *, group):
        """Git lives for milliseconds, so this lies in wait, and then lets it get some way into its work."""
        give_up = time.monotonic() + 2 * _MEAN_PAUSE
        before = self.kills["git"]
        while self.kills["git"] == before and time.monotonic() < give_up:
            found = self._victims.find("git")
            time.sleep(self._random.uniform(0, 0.005))
            if found:
                self._hit(self._random.choice(found), group=group)

    def _kill_everything(self):
        """As a restart would."""
        for role, children in self._children.items():
            for child in children:
                if child.running:
                    self._hit_child(role, child)
        for victim in self._victims.find("wrapper", "verify", "git"):
            self._hit(victim, group=True)

    def _delete_projection(self):
        for file in self.world.repo.state.glob(self._random.choice(("projection.db", "projection.db*"))):
            file.unlink(missing_ok=True)
        self.deletions += 1
