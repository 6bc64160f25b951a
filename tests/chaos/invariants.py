"""What must hold after a storm. Each check yields its violations.

The evidence is the agents' journal, the commands' output, git, and the log read as plain JSON.
"""

import signal
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from tests.chaos.agent import FAILURE, FATES, RETRY_AFTER
from tests.chaos.world import EDITS, needs_person, parse

_STARTS = "claimed", "resumed", "switched", "retried"


def _lines(file):
    """The whole lines of a file of JSON lines."""
    return [parse(line) for line in file.read_bytes().split(b"\n")[:-1]]


def _seconds(instant):
    return datetime.fromisoformat(instant).timestamp()


def _launch(entry):
    return entry["task"], entry["attempt"]


class Evidence:
    def __init__(self, world, harmed):
        self.world, self.git = world, world.repo.git
        self.journal = [entry for entry in _lines(world.top / "journal") if entry]
        self.log = _lines(world.repo.log)
        self.stories = defaultdict(list)
        for event in self.log:
            if "task" in event and event["type"] != "noted":
                self.stories[event["task"]].append(event)
        self.launches = [entry for entry in self.journal if entry["what"] == "started"]
        self.starts = {
            (event["task"], event["attempts"]): event
            for event in self.log
            if event.get("type") in _STARTS and event["agent"]
        }
        self._harmed = harmed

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
            elif entry["what"] == fate and _launch(entry) not in self._harmed:
                ending = self.ending(_launch(entry))
                own = ending.get("own_limit") or ending
                if own.get("kind") != "timeout":
                    last[entry["task"]] = entry


def one_agent_per_worktree(evidence):
    newest, reported = {}, set()
    for entry in evidence.journal:
        if entry["what"] == "started":
            newest[entry["task"]] = entry
        elif (other := newest[entry["task"]])["pid"] != entry["pid"] and entry["pid"] not in reported:
            reported.add(entry["pid"])
            yield f"{_launch(entry)} was still at work after {_launch(other)} had started"
    yield from (f"{_launch(e)} ran in {e['folder']}" for e in evidence.launches if e["folder"] != e["task"])


def one_launch_per_claim(evidence):
    for launch, times in Counter(map(_launch, evidence.launches)).items():
        if times > 1 or launch not in evidence.starts:
            yield f"{launch} was launched {times} times, on the claim {evidence.starts.get(launch)}"
    for story in evidence.stories.values():
        for before, event in pairwise(story):
            if event["type"] in ("claimed", "resumed") and before["type"] in _STARTS:
                yield f"{event} follows {before}"


def no_early_resume(evidence):
    for limited, again in evidence.relaunches_after("limited"):
        if again["agent"] == limited["agent"] and again["time"] < limited["time"] + RETRY_AFTER:
            yield f"{again} came too soon after {limited}"
    for story in evidence.stories.values():
        for before, event in pairwise(story):
            if before.get("due_at") and _seconds(event["at"]) < _seconds(before["due_at"]):
                yield f"{event} came before {before} was due"


def no_launch_on_a_held_account(evidence):
    ends = defaultdict(float)
    for event in evidence.log:
        if event.get("type") == "held":
            ends[event["scope"]] = _seconds(event["limit"]["ends_at"])
        elif event.get("type") in _STARTS and _seconds(event["at"]) < ends[f"account:{event['agent']}"]:
            yield f"{event} came while its account was held"


def no_finished_run_is_repeated(evidence):
    """Only a repair, at once or once an agent is free, sends finished work back."""
    for success, again in evidence.relaunches_after("succeeded"):
        first, last = (evidence.starts.get(_launch(entry), {"seq": 0})["seq"] for entry in (success, again))
        between = {event["type"] for event in evidence.stories[again["task"]] if first < event["seq"] <= last}
        if not between & {"retried", "postponed"}:
            yield f"{_launch(again)} repeated {_launch(success)}"


def dependencies_land_first(evidence):
    yield from (f"{_launch(e)} started without {e['missing']}" for e in evidence.launches if e["missing"])


def every_task_gets_done(evidence):
    for task in evidence.world.tasks:
        story = evidence.stories[task]
        yield from (f"blocked: {e}" for e in story if needs_person(e) and FAILURE not in e["reason"])
        types = [event["type"] for event in story]
        if types.count("completed") != 1 or types[-1] != "completed":
            yield f"{task} ends with {types[-3:]}"


def no_acknowledged_event_is_lost(evidence):
    log = evidence.log
    if wrong := next((number for number, event in enumerate(log, 1) if event.get("seq") != number), None):
        yield f"line {wrong} of the log is {log[wrong - 1]}"
    for command in evidence.world.commands:
        for event in acknowledged(command):
            if log[event["seq"] - 1 : event["seq"]] != [event]:
                yield f"`{command.words}` acknowledged {event}"


def acknowledged(command):
    whole = parse(command.stdout.read_bytes())
    return [
        event
        for answer in ([whole] if whole else _lines(command.stdout))
        for event in answer.get("events", ())
    ]


def all_work_lands_once(evidence):
    """Every line that any agent wrote, even one that was killed next, is on the base once."""
    git = evidence.git
    landed = Counter(git("grep", "", "main", "--", "*.txt").splitlines())
    added = Counter(git("log", "--no-merges", "--patch", "--format=", "main").splitlines())
    written = {(entry["file"], entry["line"]) for entry in evidence.journal if entry["what"] == "wrote"}
    commits = set(git("rev-list", "main").split())
    for task, story in evidence.stories.items():
        if story[-1]["type"] != "completed":
            continue
        if story[-1]["commit"] not in commits:
            yield f"the commit of {story[-1]} is not on the base"
        own = {(file, line) for file, line in written if line.split()[0] == task}
        for file, line in own | {(f"{task}.txt", f"{task} finished")}:
            times, additions = landed[f"main:{file}:{line}"], added[f"+{line}"]
            if times != 1 or additions > 1:  # what is written while resolving a conflict is in the merge
                yield f"{line!r} is in {file} {times} times, and was added by {additions} commits"
    yield from (f"a commit has {line!r}" for line in added if line.startswith(("+<<<<<<<", "+>>>>>>>")))
    expected = {"README.md", "shared.txt", *(f"{task}.txt" for task in evidence.world.tasks)}
    if strays := set(git("ls-tree", "--name-only", "main").split()) - expected:
        yield f"{strays} landed, which no agent wrote"


def the_checkout_is_untouched(evidence):
    status = evidence.git("status", "--porcelain", "--branch").splitlines()
    if status != ["## main", " M README.md", "A  staged.txt", "?? .specdojo/"]:
        yield f"its status is {status}"
    for name, text in EDITS.items():
        if (evidence.world.repo.path / name).read_text() != text:
            yield f"{name} was changed"


def no_command_breaks(evidence):
    """A command may report a task's failure or a killed git, and nothing else."""
    for command in evidence.world.commands:
        code, said = command.process.poll(), command.stderr.read_text()
        unexpected = "Error" in said and "git was killed" not in said
        if unexpected or "Traceback" in said or code not in (None, 0, 1, -signal.SIGKILL):
            yield f"`{command.words}` exited {code}: {said[-1500:]}"


def the_projection_matches_the_log(evidence):
    check = evidence.world.specdojo("exec rebuild --check").wait()
    if check.process.returncode:
        yield check.stderr.read_text()


INVARIANTS = (
    one_agent_per_worktree,
    one_launch_per_claim,
    no_early_resume,
    no_launch_on_a_held_account,
    no_finished_run_is_repeated,
    dependencies_land_first,
    every_task_gets_done,
    no_acknowledged_event_is_lost,
    all_work_lands_once,
    the_checkout_is_untouched,
    no_command_breaks,
    the_projection_matches_the_log,
)


def violations(evidence):
    """The first few of each invariant."""
    return {check.__name__: found[:5] for check in INVARIANTS if (found := list(check(evidence)))}


def figures(evidence):
    return {
        "tasks": len(evidence.world.tasks),
        "launches": len(evidence.launches),
        "fates": Counter(entry["what"] for entry in evidence.journal if entry["what"] in FATES),
        "events": Counter(event.get("type") for event in evidence.log),
        "acknowledged": sum(len(acknowledged(command)) for command in evidence.world.commands),
    }
