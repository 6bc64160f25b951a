"""The source's schedule: its tasks, with gates and milestones dissolved into their dependencies."""

from collections.abc import Iterator
from datetime import date
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from specdojo.core.names import check_id, did_you_mean
from specdojo.core.order import find_cycle
from specdojo.errors import InputError
from specdojo.importer.collation import collated
from specdojo.importer.documents import files_under, read_yaml, shaped
from specdojo.importer.source import Source
from specdojo.importer.workdays import Calendar, Workdays, day_of

MOST_LINKS = 2_000_000


class Node(Struct, kw_only=True):
    """A task or a milestone, as its file gives it."""

    id: str | int = ""
    depends_on: list[str | int] = []


class Entry(Node, kw_only=True):
    """A task, as its file gives it."""

    local_id: str = ""
    phase_suffix: str | int = ""
    phase_set: str = ""
    phase_id: str = ""
    cycle: int | None = None
    iteration: int | None = None
    name: str | int = ""
    description: str = ""
    duration_days: Annotated[float, Meta(ge=0, le=1e9)] = 0
    target_local_ids: list[str] = []


class _Settings(Struct):
    start_date: str = ""
    default_start_date: str = ""


class _File(Struct):
    kind: Literal["track", "milestones", "strategy", "defaults"]
    track: str = ""
    start_date: str = ""
    settings: _Settings = field(default_factory=_Settings)
    calendar: Calendar = field(default_factory=Calendar)
    tasks: list[Entry] = []
    milestones: list[Node] = []


class Planned(Struct, frozen=True):
    """`after` names only tasks. `floor` is the first working day on which the task can start."""

    entry: Entry
    after: tuple[str, ...]
    floor: int


class Schedule(Struct, frozen=True):
    """`tasks` are in collated order, which breaks ties between ready tasks."""

    tasks: dict[str, Planned]
    strategies: dict[Path, dict[str, Any]]


class _Placed(Struct, frozen=True):
    node: Node
    path: Path
    start: date | None


def read_schedule(source: Source) -> Schedule:
    paths = map(Path, files_under(source.schedule, r"sch-.*\.ya?ml"))
    documents = {path: read_yaml(path, dict[str, Any]) for path in paths}
    workdays = Workdays()
    if defaults := documents.pop(path := source.schedule / "sch-defaults.yaml", None):
        workdays.apply(path, shaped(path, {"kind": "defaults"} | defaults, _File).calendar)

    nodes: dict[str, _Placed] = {}
    starts = []
    for path, document in documents.items():
        file = shaped(path, document, _File)
        if file.kind in ("strategy", "defaults"):
            continue
        workdays.apply(path, file.calendar)
        written = file.settings.start_date or file.settings.default_start_date or file.start_date
        starts.append(start := day_of(path, written) if written else None)
        for name, node in _named(path, file):
            if name in nodes:
                source.left_out.append(
                    f"The first {name}, in {nodes[name].path.name}: {path.name} has another."
                )
            nodes[name] = _Placed(node, path, start)

    first = min(filter(None, starts), default=date.min)
    floors = {start: workdays.between(first, start or first) for start in starts}
    tasks = _flatten(source, nodes, floors)
    if not tasks:
        raise InputError(
            f"No sch-*.yaml file in {source.schedule} has a task, so there is nothing to import."
        )
    if (gates := len(nodes) - len(tasks)) > 0:
        source.left_out.append(f"Gates and milestones ({gates:,}): tasks wait for what those wait for.")
    strategies = {path: found for path, found in documents.items() if path.name.startswith("sch-strategy-")}
    return Schedule({name: tasks[name] for name in sorted(tasks, key=collated)}, strategies)


def _named(path: Path, file: _File) -> Iterator[tuple[str, Node]]:
    for index, entry in enumerate(file.tasks):
        try:
            check_id(name := str(entry.id).strip() or _derived_id(file.track.strip(), entry))
        except InputError as error:
            raise InputError(f"{path}: tasks[{index}]: {error}") from None
        yield name, entry
    for index, milestone in enumerate(file.milestones):
        if not (name := str(milestone.id).strip()):
            raise InputError(f"{path}: milestones[{index}] has no `id`.")
        yield name, milestone


def _derived_id(track: str, entry: Entry) -> str:
    if isinstance(entry.phase_suffix, int):
        raise InputError(f'its `phase_suffix` is a number. Put it in quotes: "{entry.phase_suffix:03}".')
    if not (track and entry.local_id and entry.phase_suffix):
        raise InputError("it needs an `id`, or else `local_id`, `phase_suffix` and the file's `track`.")
    cycle = "" if entry.cycle is None else f"-C{entry.cycle:02}"
    iteration = "" if entry.iteration is None else f"-I{entry.iteration:02}"
    return f"T-{track.upper()}-{entry.local_id}-{entry.phase_suffix}{cycle}{iteration}"


def _flatten(source: Source, nodes: dict[str, _Placed], floors: dict[date | None, int]) -> dict[str, Planned]:
    """Each gate is resolved once, so a chain of gates costs no more than the links that come out of it."""
    graph = _checked_graph(nodes)
    gates: dict[str, tuple[tuple[str, ...], int]] = {}
    tasks: dict[str, Planned] = {}
    links = 0
    for name in TopologicalSorter(graph).static_order():
        placed = nodes[name]
        through = [gates.get(dependency, ((dependency,), 0)) for dependency in graph[name]]
        after = tuple(dict.fromkeys(task for behind, _ in through for task in behind))
        floor = max([floors[placed.start], *(floor for _, floor in through)])
        if not isinstance(placed.node, Entry):
            gates[name] = after, floor
            continue
        tasks[name] = Planned(placed.node, after, floor)
        if (links := links + len(after)) > MOST_LINKS:
            raise InputError(
                f"Without their gates, the tasks in {source.schedule} have over {MOST_LINKS:,} dependencies. "
                f"Make the widest gates into tasks, starting with those that {name} waits for."
            )
    return tasks


def _checked_graph(nodes: dict[str, _Placed]) -> dict[str, list[str]]:
    graph = {name: list(map(str, placed.node.depends_on)) for name, placed in nodes.items()}
    for name, dependencies in graph.items():
        for unknown in (dependency for dependency in dependencies if dependency not in nodes):
            raise InputError(
                f"{nodes[name].path}: {name} depends on {unknown}, which is in no schedule file."
                f"{did_you_mean(unknown, nodes)}"
            )
    if cycle := find_cycle(graph):
        shown = " -> ".join(cycle if len(cycle) <= 12 else [*cycle[:11], "..."])
        raise InputError(
            f"{nodes[cycle[0]].path}: these wait for each other: {shown}. Remove one dependency."
        )
    return graph
