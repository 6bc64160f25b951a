"""What must hold after a storm. Each check yields its violations."""

import re
import signal
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from tests.chaos.agent import FAILURE, RETRY_AFTER
from tests.chaos.evidence import STARTS, acknowledged, launch_of
from tests.chaos.person import NOTES, SHARED, as_text
from tests.chaos.world import needs_person

# What an accept may say in a storm.
_REFUSALS = re.compile(r"Nothing was accepted|moved each time while|so it can't be accepted")


def _seconds(instant):
    return datetime.fromisoformat(instant).timestamp()


def one_agent_per_worktree(evidence):
    newest, reported = {}, set()
    for entry in evidence.journal:
        if entry["what"] == "started":
            newest[entry["task"]] = entry
        elif (other := newest[entry["task"]])["pid"] != entry["pid"] and entry["pid"] not in reported:
            reported.add(entry["pid"])
            yield f"{launch_of(entry)} was still at work after {launch_of(other)} had started"
    yield from (f"{launch_of(e)} ran in {e['folder']}" for e in evidence.launches if e["folder"] != e["task"])


def one_launch_per_claim(evidence):
    for launch, times in Counter(map(launch_of, evidence.launches)).items():
        if times > 1 or launch not in evidence.starts:
            yield f"{launch} was launched {times} times, on the claim {evidence.starts.get(launch)}"
    for story in evidence.stories.values():
        for before, event in pairwise(story):
            if event["type"] in ("claimed", "resumed") and before["type"] in STARTS:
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
        if event.get("type") == "held" and event.get("limit"):
            ends[event["scope"]] = _seconds(event["limit"]["ends_at"])
        elif event.get("type") in STARTS and _seconds(event["at"]) < ends[f"account:{event['agent']}"]:
            yield f"{event} came while its account was held"


def no_finished_run_is_repeated(evidence):
    """Only a repair, at once or once an agent is free, sends finished work back."""
    for success, again in evidence.relaunches_after("succeeded"):
        first, last = (evidence.starts.get(launch_of(entry), {"seq": 0})["seq"] for entry in (success, again))
        between = {event["type"] for event in evidence.stories[again["task"]] if first < event["seq"] <= last}
        if not between & {"retried", "postponed", "returned"}:
            yield f"{launch_of(again)} repeated {launch_of(success)}"


def dependencies_land_first(evidence):
    yield from (f"{launch_of(e)} started without {e['missing']}" for e in evidence.launches if e["missing"])
    place = {commit.task: number for number, commit in enumerate(evidence.base)}
    for event in evidence.events("added"):
        for other in event["spec"].get("after", ()):
            if event["task"] in place and place.get(other, len(evidence.base)) > place[event["task"]]:
                yield f"{event['task']} landed without {other}"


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


def all_work_lands_once(evidence):
    """Every line that any agent wrote, even one that was killed next, is on the base once."""
    landed = Counter(evidence.git("grep", "", "main", "--", "*.txt").splitlines())
    written = {(entry["file"], entry["line"]) for entry in evidence.journal if entry["what"] == "wrote"}
    for task in (event["task"] for event in evidence.events("completed")):
        own = {(file, line) for file, line in written if line.split()[0] == task}
        for file, line in own | {(f"{task}.txt", f"{task} finished")}:
            if (times := landed[f"main:{file}:{line}"]) != 1:
                yield f"{line!r} is in {file} {times} times"


def the_checkout_is_untouched(evidence):
    """G6, for files and the index."""
    yield from evidence.person.surprises


def no_lock_is_left_in_the_persons_way(evidence):
    folder = evidence.world.repo.path / ".git"
    for pattern in ("*.lock", "refs/heads/*.lock", "specdojo-*"):
        yield from (f"{file} is left" for file in folder.glob(pattern))


def the_persons_history_stands(evidence):
    """G6, for branches: no commit of theirs is lost, and nothing that they amended away returns."""
    person, git = evidence.person, evidence.git
    listed = git("for-each-ref", "--format=%(refname:short) %(objectname)").splitlines()
    refs = {name: tip for name, tip in map(str.split, listed) if not name.startswith(("specdojo/", "main"))}
    if refs != person.tips:
        yield f"their branches differ by {refs.items() ^ person.tips.items()}"
    kept = {commit for commit, branch in person.commits.items() if branch == "main"} - person.amended
    if odd := kept ^ {commit.id for commit in evidence.base if not commit.task}:
        yield f"the base has lost, or should not have, {odd}"
    if (notes := git("show", f"main:{NOTES}") + "\n") != as_text(person.notes["main"]):
        yield f"{NOTES} on the base has {notes!r}"


def only_accept_moves_the_base(evidence):
    """G6: forward only, and by no more than the person asked for."""
    intents = evidence.events("accepting")
    for old, new in evidence.moves:
        if not any((intent["old"], intent["new"]) == (old, new) for intent in intents):
            yield f"no accept moved it from {old} to {new}"
        if evidence.git("merge-base", old, new) != old:
            yield f"{new} lacks {old}"
    for intent in intents:
        command, tasks = evidence.person.accepts.get(intent["by"], (None, ()))
        if command is None or (tasks and set(tasks) != set(intent["commits"])):
            yield f"nobody asked for {intent}"


def each_commit_is_one_finished_task(evidence):
    """G7: its own change and nothing else, as a run that succeeded left it, and once."""
    commits = [commit for commit in evidence.base if commit.id not in evidence.person.commits]
    succeeded = {launch_of(entry) for entry in evidence.journal if entry["what"] == "succeeded"}
    last = {entry["task"]: launch_of(entry) for entry in evidence.launches}
    for commit in commits:
        task = commit.task
        own = all(
            file in (f"{task}.txt", SHARED) and line.startswith(f"{task} ") for file, line in commit.added
        )
        if len(commit.parents) != 1 or commit.removed or not own:
            yield f"{commit} is not that task's own change"
        elif (
            last[task] not in succeeded
            or (f"{task}.txt", f"{task} attempt {last[task][1]}") not in commit.added
        ):
            yield f"{commit} is not what a successful last run left: {last[task]}"
    landed = Counter((commit.task, commit.id) for commit in commits)
    logged = Counter((event["task"], event["commit"]) for event in evidence.events("completed"))
    if odd := (landed - logged) + (logged - landed):
        yield f"the base and the log differ by {list(odd)}"
    yield from (f"{task} landed {n} times" for task, n in Counter(c.task for c in commits).items() if n > 1)


def each_accepted_tree_passed_verify(evidence):
    """G7: by `verify`'s own notes, and before the base moved."""
    began = {intent["new"]: intent["seq"] for intent in evidence.events("accepting")}
    for _, new in evidence.moves:
        passed = evidence.passes.get(evidence.git("rev-parse", f"{new}^{{tree}}"))
        if passed is None or passed >= began.get(new, 0):
            yield f"the base moved to {new} at event {began.get(new)}, and its tree passed at {passed}"


def a_refused_accept_lands_nothing(evidence):
    for event in evidence.events("completed"):
        command, _ = evidence.person.accepts.get(event["by"], (None, ()))
        if command and "Nothing was accepted" in (said := command.stderr.read_text()):
            yield f"`{command.words}` landed {event['task']}, but said: {said}"


def no_command_breaks(evidence):
    """A command may report a task's failure, a killed git or `verify`, or a refused accept, and nothing else."""
    for command in evidence.world.commands:
        code, said = command.process.poll(), command.stderr.read_text()
        refused = "review accept" in command.words and _REFUSALS.search(said)
        unexpected = "Error" in said and "git was killed" not in said and not refused
        if unexpected or "Traceback" in said or code not in (None, 0, 1, -signal.SIGKILL):
            yield f"`{command.words}` exited {code}: {said[-1500:]}"
    for event in evidence.events("held"):
        stall = event.get("stall")
        if stall and not re.search("was killed|ran out of time|exited 137", stall["fault"]["reason"]):
            yield f"{event} has no cause in the storm"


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
    no_lock_is_left_in_the_persons_way,
    the_persons_history_stands,
    only_accept_moves_the_base,
    each_commit_is_one_finished_task,
    each_accepted_tree_passed_verify,
    a_refused_accept_lands_nothing,
    no_command_breaks,
    the_projection_matches_the_log,
)


def violations(evidence):
    """The first few of each invariant."""
    return {check.__name__: found[:5] for check in INVARIANTS if (found := list(check(evidence)))}
