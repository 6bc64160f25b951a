"""What a storm leaves to judge it by: the agents' journal, `verify`'s notes, git, and the log as plain JSON."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from tests.chaos.agent import FATES
from tests.chaos.world import parse

STARTS = "claimed", "resumed", "switched", "retried"


class Commit(NamedTuple):
    """`added` and `removed` count each (file, line). A line that only moves is in neither."""

    id: str
    parents: list[str]
    task: str
    added: Counter
    removed: Counter


def json_lines(file):
    """The whole lines of a file of JSON lines."""
    return [parse(line) for line in file.read_bytes().split(b"\n")[:-1]]


def launch_of(entry):
    return entry["task"], entry["attempt"]


def acknowledged(command):
    whole = parse(command.stdout.read_bytes())
    answers = [whole] if whole else json_lines(command.stdout)
    return [event for answer in answers for event in answer.get("events", ())]


class Evidence:
    def __init__(self, storm):
        self.world, self.person, self.git = storm.world, storm.person, storm.world.repo.git
        self.journal = [entry for entry in json_lines(self.world.top / "journal") if entry]
        self.log = json_lines(self.world.repo.log)
        self.stories = defaultdict(list)
        for event in self.log:
            if "task" in event and event["type"] != "noted":
                self.stories[event["task"]].append(event)
        self.launches = [entry for entry in self.journal if entry["what"] == "started"]
        self.starts = {
            (event["task"], event["attempts"]): event for event in self.events(*STARTS) if event["agent"]
        }
        self._harmed = storm.harmed

    def events(self, *types):
        return [event for event in self.log if event.get("type") in types]

    def ending(self, launch):
        """The event that follows a launch's start."""
        seq = self.starts[launch]["seq"] if launch in self.starts else 0
        return next((event for event in self.stories[launch[0]] if event["seq"] > seq), {})

    def relaunches_after(self, fate):
        """Each journal entry of that fate which specdojo must have learnt of, with the task's next launch."""
        last = {}
        for entry in self.journal:
            if entry["what"] == "started" and (ended := last.pop(entry["task"], None)):
                yield ended, entry
            elif entry["what"] == fate and launch_of(entry) not in self._harmed:
                ending = self.ending(launch_of(entry))
                own = ending.get("own_limit") or ending
                if own.get("kind") != "timeout":
                    last[entry["task"]] = entry

    @cached_property
    def base(self):
        """The commits of the base, oldest first."""
        heading = "--format=%x00%H %P%n%(trailers:key=Specdojo-Task,valueonly,separator=%x20)"
        log = self.git("log", "--reverse", "--patch", "--no-renames", heading, "main")
        return [_commit(text) for text in log.split("\0")[1:]]

    @cached_property
    def moves(self):
        """(old, new) for each time that anyone but the person moved the base, by git's own record."""
        reflog = (self.world.repo.path / ".git/logs/refs/heads/main").read_text()
        moves = (tuple(line.split()[:2]) for line in reflog.splitlines())
        return [move for move in moves if move[1] not in self.person.commits]

    @cached_property
    def passes(self):
        """For each tree that passed `verify`, how many events there were when it first did."""
        lines = (self.world.top / "passed").read_text().splitlines()
        return {tree: int(events) for tree, events in map(str.split, reversed(lines))}

    def figures(self):
        person = self.person
        return {
            "tasks": len(self.world.tasks),
            "launches": len(self.launches),
            "fates": Counter(entry["what"] for entry in self.journal if entry["what"] in FATES),
            "events": Counter(event.get("type") for event in self.log),
            "returned for": Counter(event["cause"] for event in self.events("returned")),
            "acknowledged": sum(len(acknowledged(command)) for command in self.world.commands),
            "verified trees": len(self.passes),
            "person": {
                "accepts": len(person.accepts),
                "commits": len(person.commits),
                "amends": len(person.amended),
                "switches": person.switches,
                "looks": person.looks,
            },
        }


def _commit(text):
    ids, task, *patch = [*text.split("\n"), ""]
    lines, file = {"+": Counter(), "-": Counter()}, None
    for line in patch:
        if line.startswith("diff --git "):
            file = line.rpartition(" b/")[2]
        elif line[:1] in lines and not line.startswith(("+++ ", "--- ")):
            lines[line[0]][file, line[1:]] += 1
    commit, *parents = ids.split()
    return Commit(commit, parents, task, lines["+"] - lines["-"], lines["-"] - lines["+"])
