"""Keeps the projection's critical-first order up to date, without going over finished history again."""

import sqlite3
from collections.abc import Container
from contextlib import closing

from specdojo.core.order import Node, critical_first

# The tasks whose place matters or whose finish is unknown, and all that come after them.
_IN_PLAY = """
CREATE TEMP TABLE in_play AS WITH RECURSIVE found (id) AS (
    SELECT id FROM tasks WHERE state IN ('todo', 'doing', 'verifying', 'review', 'deferred', 'blocked')
    UNION SELECT id FROM tasks WHERE finish IS NULL
    UNION SELECT task FROM edges JOIN found ON dependency = found.id
) SELECT id, estimate, earliest_start FROM found JOIN tasks USING (id) ORDER BY added
"""
_EDGES = """
SELECT task, dependency, (SELECT finish FROM tasks WHERE id = dependency)
FROM in_play CROSS JOIN edges ON task = in_play.id
"""


def rank(database: sqlite3.Connection) -> None:
    """The others count only by the finish that was worked out for them before, which gives the same order."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute(_IN_PLAY)
        nodes = _nodes(database)
        order = critical_first(nodes, _horizon(database, nodes))
        places = ((place, finish, name) for place, (name, finish) in enumerate(order.items()))
        database.executemany("UPDATE tasks SET rank = ?, finish = ? WHERE id = ?", places)
        database.execute("UPDATE head SET ranked = 1")
        database.execute("DROP TABLE in_play")


def _nodes(database: sqlite3.Connection) -> dict[str, Node]:
    tasks = database.execute("SELECT id, estimate, earliest_start FROM in_play").fetchall()
    after: dict[str, list[str]] = {name: [] for name, *_ in tasks}
    floor = {name: earliest_start for name, _, earliest_start in tasks}
    for task, dependency, finish in database.execute(_EDGES):
        if dependency in after:
            after[task].append(dependency)
        else:
            floor[task] = max(floor[task], finish or 0)
    return {name: Node(after[name], estimate, floor[name]) for name, estimate, _ in tasks}


def _horizon(database: sqlite3.Connection, in_play: Container[str]) -> float:
    query = "SELECT id, finish FROM tasks WHERE finish NOT NULL ORDER BY finish DESC"
    with closing(database.execute(query)) as latest_first:
        return next((finish for name, finish in latest_first if name not in in_play), 0.0)
