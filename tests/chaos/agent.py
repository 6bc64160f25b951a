"""An agent that succeeds, fails, hangs or gets limited, and writes all that it does in a journal of its own.

Usage: agent.py TOP SEED NAME
"""

import json
import os
import random
import sys
import time
from pathlib import Path

FATES = {"succeeded": 10, "limited": 4, "failed": 2, "hung": 1}
RETRY_AFTER = 1
FAILURE = "the agent gave up on purpose"
_BEAT_SECONDS = 0.025
_LONGEST_HANG = 600  # in case the test itself is killed


class Launch:
    def __init__(self, top, seed, name):
        self.top, self.name = Path(top), name
        self.task, self.attempt = os.environ["SPECDOJO_TASK"], int(os.environ["SPECDOJO_ATTEMPT"])
        self.random = random.Random(f"{seed} {self.task} {self.attempt}")
        self._journal = os.open(self.top / "journal", os.O_WRONLY | os.O_APPEND)

    def record(self, what, **more):
        who = {"task": self.task, "attempt": self.attempt, "agent": self.name, "pid": os.getpid()}
        os.write(
            self._journal, json.dumps({"what": what, "time": time.time(), **who, **more}).encode() + b"\n"
        )

    def stay(self, seconds):
        """Two agents in one worktree show as beats that alternate in the journal."""
        for _ in range(round(seconds / _BEAT_SECONDS)):
            time.sleep(_BEAT_SECONDS)
            self.record("beat")

    def write(self, name, lines):
        draft = self.top / f"draft-{os.getpid()}"
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.replace(name)

    def add_line(self, name, line):
        """Also resolves a conflict in the file: it keeps the other side, and its own lines from this one."""
        kept, on_its_side = [], False
        for old in Path(name).read_text().splitlines() if Path(name).exists() else []:
            if old[0] in "<=>":
                on_its_side = old[0] == "="
            elif not on_its_side or old.split()[0] == self.task:
                kept.append(old)
        self.write(name, dict.fromkeys([*kept, line]))
        self.record("wrote", file=name, line=line)

    def break_until_told(self):
        """`verify` prints the file, and fails. Only a prompt with that output brings the repair."""
        name, complaint = f"{self.task}.broken", f"{self.task} is broken"
        told = self.top / "plans" / f"{self.task}.told"
        if complaint in sys.stdin.read():
            told.touch()
        if told.exists():
            Path(name).unlink(missing_ok=True)
        else:
            self.write(name, [complaint])

    def work(self):
        plan = json.loads((self.top / "plans" / self.task).read_text())
        files = [Path(f"{task}.txt") for task in plan["after"]]
        missing = [file.stem for file in files if not (file.exists() and "finished" in file.read_text())]
        self.record("started", missing=missing, folder=Path.cwd().name)
        self.add_line(f"{self.task}.txt", f"{self.task} attempt {self.attempt}")
        if plan["shares"]:
            self.add_line("shared.txt", f"{self.task} shares")
        if plan["breaks"]:
            self.break_until_told()
        self.stay(self.random.uniform(0, 0.4))

        calm = (self.top / "calm").exists()
        fate = "succeeded" if calm else self.random.choices(list(FATES), FATES.values())[0]
        if fate == "succeeded":
            self.add_line(f"{self.task}.txt", f"{self.task} finished")
        self.record(fate)
        if fate == "hung":
            self.stay(_LONGEST_HANG)
        elif fate == "limited":
            sys.exit(f"429 Too Many Requests; retry-after: {RETRY_AFTER}")
        elif fate == "failed":
            sys.exit(FAILURE)


if __name__ == "__main__":
    Launch(*sys.argv[1:]).work()
