"""The source's strategy files: what each task needs of an agent, and which were complete from the start."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field

from specdojo.importer.documents import shaped
from specdojo.importer.records import Record
from specdojo.importer.schedule import Entry, Schedule
from specdojo.importer.source import Source
from specdojo.importer.workdays import day_of

_Times = Annotated[int, Meta(ge=1, le=1000)]
_CHOICES = {
    "mode": ("edit", "review"),
    "execution": ("agent", "human"),
    "proficiency": ("low", "normal", "high", "expert"),
}
_ALWAYS_SET = {"mode": "edit", "execution": "agent"}
_SUFFIX_IN_ID = re.compile(r"-(\d{3})(?:-C\d+)?(?:-I\d+)?$")


class Needs(Struct, frozen=True, kw_only=True):
    """What a task asks of whoever takes it."""

    mode: str = "edit"
    execution: str = "agent"
    proficiency: str | None = None
    capabilities: tuple[str, ...] = ()


class _Demands(Struct, kw_only=True):
    mode: object = None
    execution: object = None
    proficiency: object = None
    capabilities: tuple[str, ...] | None = None

    def stated(self) -> dict[str, Any]:
        """A value that the source does not know counts as absent."""
        valid = {key: value for key, known in _CHOICES.items() if (value := getattr(self, key)) in known}
        return valid if self.capabilities is None else valid | {"capabilities": self.capabilities}


class _Phase(_Demands, kw_only=True):
    id: str
    task_suffix: str | int


class _Override(_Demands, kw_only=True):
    phase: str


class _Repeated(Struct):
    phase_set: str
    iterations: _Times = 1


class _Cycles(Struct):
    sequence: list[str | _Repeated]
    cycles: _Times = 1


class _Rule(Struct):
    local_ids: list[str] = []
    phase_sets: list[str | _Repeated] | _Cycles | None = None
    phase_set: str = ""
    phase_overrides: list[_Override] = []


class _Point(Struct):
    phase: str
    phase_set: str = ""
    cycle: int | None = None
    iteration: int | None = None


class _Completion(Struct):
    local_id: str
    by: str = "unknown"
    completed_on: str = "1970-01-01"
    note: str = "initial state"
    completed_through: str | _Point | None = None


class _InitialState(Struct):
    completed_deliverables: list[_Completion] = []


class _Step(NamedTuple):
    phase: _Phase
    phase_set: str
    cycle: int
    iteration: int

    def is_in(self, place: _Point | Entry) -> bool:
        return (
            place.phase_set in ("", self.phase_set)
            and place.cycle in (None, self.cycle)
            and place.iteration in (None, self.iteration)
        )


class _File(Struct):
    track: str = ""
    phase_sets: dict[str, list[_Phase]] = {}
    default_phase_sets: list[str | _Repeated] | _Cycles | None = None
    default_phase_set: str = ""
    owner_rules: list[_Rule] = []
    cross_deliverable_passes: list[_Phase] = []
    initial_state: _InitialState = field(default_factory=_InitialState)

    def selection(self, rule: _Rule) -> tuple[int, list[_Repeated]]:
        """How many cycles a rule's deliverables go through, and of which phase sets."""
        chosen = rule.phase_sets or rule.phase_set or self.default_phase_sets or self.default_phase_set
        if isinstance(chosen, str):
            chosen = [chosen] if chosen else list(self.phase_sets)
        cycles, sequence = (chosen.cycles, chosen.sequence) if isinstance(chosen, _Cycles) else (1, chosen)
        return cycles, [_Repeated(item) if isinstance(item, str) else item for item in sequence]

    def steps(self, rule: _Rule) -> list[_Step]:
        cycles, sequence = self.selection(rule)
        return [
            _Step(phase, item.phase_set, cycle, iteration)
            for cycle in range(1, cycles + 1)
            for item in sequence
            for iteration in range(1, item.iterations + 1)
            for phase in self.phase_sets.get(item.phase_set, [])
        ]


class Strategies:
    """The tables are shared by all strategy files, so a later file wins."""

    def __init__(self, source: Source, schedule: Schedule) -> None:
        self._source = source
        self._tasks = schedule.tasks
        files = {path: shaped(path, document, _File) for path, document in schedule.strategies.items()}
        self._files = {path: file for path, file in files.items() if file.phase_sets}
        self._of_task: dict[str, dict[str, Any]] = {}
        self._of_deliverable: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        self._of_phase: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        self._of_suffix: dict[str, dict[str, Any]] = {}
        self._suffixes: dict[tuple[str, str], str] = {}
        self._phase_sets: dict[str, list[str]] = {}
        for file in self._files.values():
            self._index(file)

    def _index(self, file: _File) -> None:
        for name, phases in file.phase_sets.items():
            for phase in phases:
                suffix, demands = str(phase.task_suffix), _ALWAYS_SET | phase.stated()
                self._suffixes[name, phase.id] = suffix
                self._of_phase[name, suffix] |= demands
                self._of_suffix[suffix] = {"execution": demands["execution"]}
        for rule in file.owner_rules:
            names = [item.phase_set for item in file.selection(rule)[1]]
            self._phase_sets |= dict.fromkeys(rule.local_ids, names)
            for override in rule.phase_overrides:
                for suffix in filter(None, (self._suffixes.get((name, override.phase)) for name in names)):
                    for local_id in rule.local_ids:
                        self._of_deliverable[local_id, suffix] |= override.stated()
        for phase in file.cross_deliverable_passes:
            self._of_task[f"T-{file.track.upper()}-{phase.id}-{phase.task_suffix}"] = (
                _ALWAYS_SET | phase.stated()
            )

    def needs(self, task: str) -> Needs:
        """Each attribute comes from the most specific table that has it."""
        entry = self._tasks[task].entry
        in_id = _SUFFIX_IN_ID.search(task)
        suffix = entry.phase_suffix if isinstance(entry.phase_suffix, str) else ""
        suffix = suffix or (in_id[1] if in_id else "")
        tables = [self._of_task.get(task)]
        if entry.local_id:
            names = [entry.phase_set] if entry.phase_set else self._phase_sets.get(entry.local_id, [])
            tables.append(self._of_deliverable.get((entry.local_id, suffix)))
            tables += [self._of_phase.get((name, suffix)) for name in names]
        return Needs(**ChainMap(*filter(None, [*tables, self._of_suffix.get(suffix)])))

    def completions(self) -> list[Record]:
        """An event for each task that was complete from the start."""
        return list({record.task_id: record for record in self._completions()}.values())

    def _completions(self) -> Iterator[Record]:
        deliverables: dict[str, dict[str, Entry]] = defaultdict(dict)
        for name, task in self._tasks.items():
            deliverables[task.entry.local_id][name] = task.entry
        for path, file in self._files.items():
            rules = {local_id: rule for rule in file.owner_rules for local_id in rule.local_ids}
            for done in file.initial_state.completed_deliverables:
                steps = file.steps(rules.get(done.local_id, _Rule()))
                at = datetime.combine(day_of(path, done.completed_on), time(), UTC)
                for name in self._covered(path, done, steps, deliverables[done.local_id]):
                    yield Record(v=1, ts=at, type="complete", task_id=name, by=done.by, msg=done.note)

    def _covered(
        self, path: Path, done: _Completion, steps: list[_Step], tasks: dict[str, Entry]
    ) -> list[str]:
        through = (
            _Point(done.completed_through)
            if isinstance(done.completed_through, str)
            else done.completed_through
        )
        if through is None:
            names = list(tasks) if steps else []
        else:
            ends = (
                n for n, step in enumerate(steps, 1) if step.phase.id == through.phase and step.is_in(through)
            )
            passed = steps[: next(ends, 0)]
            names = [name for name, entry in tasks.items() if any(_is_step(entry, step) for step in passed)]
        if not names:
            self._source.left_out.append(
                f"The initial state of {done.local_id} in {path.name}: no task matches it."
            )
        return names


def _is_step(entry: Entry, step: _Step) -> bool:
    phase = step.phase
    same = phase.id == entry.phase_id if entry.phase_id else phase.task_suffix == entry.phase_suffix
    return same and step.is_in(entry)
