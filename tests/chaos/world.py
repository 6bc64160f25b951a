"""The project under test, and the person who queues its tasks and runs its commands."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import tomli_w

from tests.chaos.agent import FAILURE

MARK = "CHAOS_TOP"
AGENTS = "a", "b", "c"
EDITS = {"README.md": "an uncommitted edit\n", "staged.txt": "a staged file\n"}
_HERE = Path(__file__).parent
_PATIENCE = 240  # seconds, after which a command counts as stuck


class Command:
    """A process whose output goes to files, where a kill loses none of it."""

    def __init__(self, world, argv):
        self.words = " ".join(map(str, argv[1:]))
        stem = world.top / "output" / str(len(world.commands))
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
        self.env = os.environ | {MARK: str(self.top)} | ({"PYTHONPATH": str(source)} if source else {})
        self.commands = []
        self.tasks = []
        self._random = random.Random(f"{seed} graph")
        self._last = {}
        self._position = 0
        for folder in ("output", "plans"):
            (self.top / folder).mkdir()
        (self.top / "journal").touch()
        self._configure(seed)
        repo.commit({"shared.txt": "start\n"})
        for name, text in EDITS.items():
            (repo.path / name).write_text(text)
        repo.git("add", "staged.txt")

    def _configure(self, seed):
        agent = [sys.executable, "-I", "-S", str(_HERE / "agent.py"), str(self.top), str(seed)]
        self.repo.configure(
            parallel=4,
            timeout="2s",
            verify="sleep 0.02; touch verify.cache",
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
        self.commands.append(Command(self, [sys.executable, *argv]))
        return self.commands[-1]

    def specdojo(self, words):
        return self.start("-m", "specdojo", *words.split(), "--json")

    def scribe(self):
        return self.start("-P", _HERE / "scribe.py", self.tasks[0])

    def queue(self, count):
        """Some tasks come after recent ones, some have no agent to fall back on, and some conflict."""
        entries, chance = [], self._random
        for _ in range(count):
            task = f"t{len(self.tasks)}"
            after = [other for other in self.tasks[-8:] if chance.random() < 0.1]
            agents = chance.sample(AGENTS, chance.choice((1, 2, 3)))
            entries.append({"id": task, "prompt": f"Do {task}", "after": after, "agents": agents})
            (self.top / "plans" / task).write_text(
                json.dumps({"after": after, "shares": chance.random() < 0.3})
            )
            self.tasks.append(task)
        (self.top / "tasks.toml").write_text(tomli_w.dumps({"task": entries}))
        self.specdojo("task load ../tasks.toml").wait()

    def _last_events(self):
        """Each task's last event, by following the log. Damage to it is for the invariants to report."""
        with self.repo.log.open("rb") as log:
            log.seek(self._position)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._position += len(line)
                event = parse(line)
                if "task" in event and event["type"] != "noted":
                    self._last[event["task"]] = event
        return self._last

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
