"""Writes event logs directly, which is far faster than appending. Replay still checks every event."""

import random
import uuid
from datetime import UTC, datetime, timedelta

import msgspec

from specdojo.core import events as e
from specdojo.core.kinds import Kind, ResumeSource
from specdojo.core.values import Limit, Stage, TaskSpec

PROMPT = (
    "Move the {0} handlers to the new session API.\n\nKeep the public names, update the tests under "
    "tests/{0}/, and add a line to the changelog. Do not touch the migrations."
)
BANNER = "You've hit your session limit · resets 3am (Asia/Tokyo)"
_FAR_AHEAD = datetime(2100, 1, 1, tzinfo=UTC)
_LONGEST_STORY = 60


class Writer:
    def __init__(self, file):
        self.seq = 0
        self.random = random.Random(0)
        self._file = file
        self._at = datetime(2024, 1, 1, microsecond=1, tzinfo=UTC)
        self.put(e.Opened)

    def put(self, event, **fields):
        self.seq += 1
        self._at += timedelta(seconds=30)
        self._file.write(msgspec.json.encode(event(seq=self.seq, at=self._at, **fields)) + b"\n")

    def add(self, task, **spec):
        self.put(e.Added, task=task, by="dev", spec=TaskSpec(prompt=PROMPT.format(task), **spec))

    def start(self, event, task, agent, attempts, **more):
        """Returns the fields that the run's last event repeats."""
        run = str(uuid.UUID(int=self.random.getrandbits(128)))
        fields = {"task": task, "by": agent, "run": run}
        place = {"provider": agent, "attempts": attempts, "worktree": f"/srv/app.worktrees/{task}"}
        self.put(event, **fields, **place, agent=agent, via="routine night", **more)
        return fields, place

    def defer(self, event, fields, place, until=None):
        until = until or self._at.replace(microsecond=0) + timedelta(seconds=80)
        agent = fields["by"]
        limit = {
            "kind": Kind.SESSION_LIMIT,
            "actor": agent,
            "scope": f"account:{agent}",
            "resume_at": until,
            "resume_source": ResumeSource.PROVIDER_RESET,
        }
        self.put(e.Held, scope=limit["scope"], limit=Limit(**limit, message=BANNER, ends_at=until))
        stop = {"stage": Stage.AGENT, "reason": BANNER, "conversation": fields["run"], "due_at": until}
        self.put(event, **fields, **place, **limit, **stop, retryable=True, auto_resume=True)

    def story(self, task, after):
        """A finished task: 20 events on average, of limits, hand-overs, repairs and notes."""
        self.add(task, after=after)
        agent, resumed = "claude", False
        fields, place = self.start(e.Claimed, task, agent, 1)
        for attempts in range(2, 2 + self.random.randrange(13)):
            luck = self.random.random()
            if luck < 0.6:
                self.defer(e.Redeferred if resumed else e.Blocked, fields, place)
                self.put(e.Fired, routine="night", slot=self._at, result="1 deferred")
                fields, place = self.start(e.Resumed, task, agent, attempts)
                resumed = True
            elif luck < 0.75:
                limit = Limit(kind=Kind.SESSION_LIMIT, message=BANNER, actor=agent)
                agent = "codex" if agent == "claude" else "claude"
                more = {"previous_run": fields["run"], "limit": limit}
                fields, place = self.start(e.Switched, task, agent, attempts, **more)
            elif luck < 0.9:
                more = {"previous_run": fields["run"], "reason": "verify failed: `pytest -q` exited 1"}
                fields, place = self.start(e.Retried, task, agent, attempts, cause="repair", **more)
            else:
                self.put(e.Noted, task=task, by="dev", msg="see the ticket for screenshots")
        self.put(e.Completed, **fields, commit=f"{self.random.getrandbits(160):040x}")


def write_history(file, events):
    """Exactly that many events. All tasks are done but a few, `open-1` to `open-5`; nothing is due."""
    log, done = Writer(file), 0
    while log.seq < events - _LONGEST_STORY - 20:
        log.story(f"task-{done}", (f"task-{done - 1}",) if done % 4 else ())
        done += 1
    for number in (1, 2, 3):
        log.add(f"open-{number}")
    log.add("open-4", after=("open-3",))
    log.add("open-5")
    log.defer(e.Blocked, *log.start(e.Claimed, "open-5", "claude", 1), until=_FAR_AHEAD)
    while log.seq < events:
        log.put(e.Noted, task=f"task-{done - 1}", by="dev", msg="reviewed")


def dependencies(shape, number):
    """Of `task-NUMBER`, in a graph that starts at `task-0`."""
    return () if number == 0 else (f"task-{number - 1 if shape == 'chain' else 0}",)


def write_graph(file, shape, tasks):
    """A chain or a fan whose first task is done. A task `aside` gives even the chain a choice of order."""
    log = Writer(file)
    log.story("task-0", ())
    log.add("aside")
    for number in range(1, tasks - 1):
        log.add(f"task-{number}", after=dependencies(shape, number))
