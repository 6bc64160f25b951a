"""The project under test, its tasks, and the commands that run there."""

import json
import os
import random
import shlex
import subprocess
import sys
from itertools import count
from pathlib import Path
from threading import Lock

import tomli_w

from tests.chaos.agent import FAILURE

MARK = "CHAOS_TOP"
AGENTS = "a", "b", "c"
_HERE = Path(__file__).parent
_PATIENCE = 240  # seconds, after which a command counts as stuck


class Command:
    """A process whose output goes to files, where a kill loses none of it."""

    def __init__(self, world, argv):
        self.words = " ".join(map(str, argv[1:]))
        stem = world.top / "output" / str(next(world.numbers))
        self.stdout, self.stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.stdout.open("wb") as out, self.stderr.open("wb") as err:
            self.process = subprocess.Popen(
                argv, cwd=world.repo.path, env=world.env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )

    @property
    def running(self):
        return self.process.poll() is None

    def wait(self):
        self.process.wait(_PATIENCE)
        return self


class World:
    """`source` is a folder with another copy of the package, to run instead of the installed one."""

    def __init__(self, repo, seed, source=None):
        self.repo, self.top = repo, repo.top
        self.plain_env = dict(os.environ)
        self.env = self.plain_env | {MARK: str(self.top)} | ({"PYTHONPATH": str(source)} if source else {})
        self.commands, self.numbers = [], count()
        self.tasks = []
        self._random = random.Random(f"{seed} graph")
        self._last = {}
        self._accept_state = 0, False
        self._position = 0
        self._reading = Lock()
        for folder in ("output", "plans"):
            (self.top / folder).mkdir()
        for file in ("journal", "passed"):
            (self.top / file).touch()
        self._configure(seed)

    def _configure(self, seed):
        agent = [sys.executable, "-I", "-S", str(_HERE / "agent.py"), str(self.top), str(seed)]
        self.repo.configure(
            parallel=4,
            timeout="2s",
            land="review",
            verify=shlex.join(["sh", str(_HERE / "verify.sh"), str(self.top)]),
            # No task may be given up just because it was unlucky often.
            repair_rounds=1000,
            max_deferrals=1000,
            max_interruptions=1000,
            cooldown={"oom": "1s", "timeout": "1s"},
            agents={
                name: {"provider": "custom", "command": [*agent, name], "account": name} for name in AGENTS
            },
            routines={"night": {"action": "exec-cycle", "interval": "1s"}},
        )

    def start(self, *argv):
        self.commands.append(command := Command(self, [sys.executable, *argv]))
        return command

    def specdojo(self, words):
        return self.start("-m", "specdojo", *words.split(), "--json")

    def scribe(self):
        return self.start("-P", _HERE / "scribe.py", self.tasks[0])

    def queue(self, how_many):
        """Some tasks come after recent ones, have no agent to fall back on, conflict, or fail `verify`."""
        entries, chance = [], self._random
        for _ in range(how_many):
            task = f"t{len(self.tasks)}"
            after = [other for other in self.tasks[-8:] if chance.random() < 0.1]
            agents = chance.sample(AGENTS, chance.choice((1, 2, 3)))
            entries.append({"id": task, "prompt": f"Do {task}", "after": after, "agents": agents})
            plan = {"after": after, "shares": chance.random() < 0.3, "breaks": chance.random() < 0.15}
            (self.top / "plans" / task).write_text(json.dumps(plan))
            self.tasks.append(task)
        (self.top / "tasks.toml").write_text(tomli_w.dumps({"task": entries}))
        self.specdojo("task load ../tasks.toml").wait()

    def _last_events(self):
        """Each task's last event, by following the log. Damage to it is for the invariants to report."""
        with self._reading, self.repo.log.open("rb") as log:
            log.seek(self._position)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._position += len(line)
                event = parse(line)
                if "task" in event and event["type"] != "noted":
                    self._last[event["task"]] = event
                elif event.get("type") in ("accepting", "accepted", "aborted"):
                    self._accept_state = event["seq"], event["type"] == "accepting"
            return dict(self._last)

    def accept_state(self):
        """The last event of any accept, and whether that accept is yet to be finished or undone."""
        self._last_events()
        return self._accept_state

    def in_review(self):
        """Those that have waited longest come first."""
        events = sorted(self._last_events().values(), key=lambda event: event["seq"])
        return [event["task"] for event in events if event["type"] == "verified"]

    def count_open(self):
        return sum(event["type"] != "completed" for event in self._last_events().values())

    def is_stuck(self):
        """Whether a task waits for a person who will not come."""
        events = self._last_events().values()
        return any(needs_person(event) and FAILURE not in event["reason"] for event in events)

    def unblock_failures(self):
        """Only a task whose agent failed on purpose gets a person's help. Returns whether there was one."""
        events = self._last_events().values()
        failed = [event["task"] for event in events if needs_person(event) and FAILURE in event["reason"]]
        for task in failed:
            self.specdojo(f"exec unblock {task}").wait()
        return bool(failed)


def parse(line):
    """A line of JSON; empty if it is none."""
    try:
        value = json.loads(line)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def needs_person(event):
    return event["type"] == "blocked" and not event["due_at"]
