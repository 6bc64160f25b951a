"""The dependency graph: cycles, and the critical-first order."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple


class Node(NamedTuple):
    after: Sequence[str]
    estimate: float
    earliest_start: float


def find_cycle(after: Mapping[str, Sequence[str]]) -> list[str] | None:
    """Tasks that wait for each other, each for the next; the first is also the last."""
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None


def critical_first(nodes: Mapping[str, Node], horizon: float = 0) -> dict[str, float]:
    """The ids by slack, then by earliest start, then as given, each with its earliest finish.

    This is the critical path method. `horizon` is the latest finish of any tasks that are left out.
    """
    after = {name: [dep for dep in node.after if dep in nodes] for name, node in nodes.items()}
    order = list(TopologicalSorter(after).static_order())

    start: dict[str, float] = {}
    finish: dict[str, float] = {}
    for name in order:
        node = nodes[name]
        start[name] = max([node.earliest_start, *(finish[dep] for dep in after[name])])
        finish[name] = start[name] + node.estimate

    latest_finish = dict.fromkeys(order, max([horizon, *finish.values()]))
    slack: dict[str, float] = {}
    for name in reversed(order):
        latest_start = latest_finish[name] - nodes[name].estimate
        slack[name] = latest_start - start[name]
        for dep in after[name]:
            latest_finish[dep] = min(latest_finish[dep], latest_start)

    return {name: finish[name] for name in sorted(nodes, key=lambda name: (slack[name], start[name]))}
