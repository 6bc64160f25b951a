"""`projection.db`: the state that the log adds up to, indexed so that no everyday command reads the log."""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import Any, Self

from msgspec import Struct, json

from specdojo.core.names import key_of
from specdojo.core.state import ProjectState, Strategy, Task
from specdojo.core.values import State
from specdojo.store.log import Stamp

# Raise this whenever the tables, the state types or `evolve` change: an older projection is then rebuilt.
VERSION = 4

_TABLES = """
CREATE TABLE head (version INTEGER, stamp BLOB, project BLOB, ranked INTEGER);
CREATE TABLE tasks (
    added INTEGER PRIMARY KEY, id TEXT UNIQUE, key TEXT UNIQUE, estimate REAL, earliest_start REAL,
    allowed_agents BLOB, state TEXT, running INTEGER, due REAL, since REAL, ready INTEGER DEFAULT 0,
    changed INTEGER, rank INTEGER, finish REAL
);
CREATE TABLE bodies (added INTEGER PRIMARY KEY, body BLOB);
CREATE TABLE edges (task TEXT, dependency TEXT, PRIMARY KEY (task, dependency)) WITHOUT ROWID;
CREATE TABLE offsets (added INTEGER, first INTEGER, run BLOB, PRIMARY KEY (added, first)) WITHOUT ROWID;
CREATE INDEX dependents ON edges (dependency);
CREATE INDEX by_state ON tasks (state, since);
CREATE INDEX by_finish ON tasks (finish);
CREATE INDEX running ON tasks (added) WHERE running;
CREATE INDEX changed ON tasks (added) WHERE changed;
CREATE INDEX due ON tasks (due, added) WHERE due IS NOT NULL;
CREATE INDEX agent_lists ON tasks (allowed_agents) WHERE ready;
CREATE INDEX ready_by_rank ON tasks (rank, allowed_agents) WHERE ready;
CREATE INDEX ready_by_added ON tasks (added, allowed_agents) WHERE ready;
CREATE VIEW unmet AS
    SELECT task, dependency FROM edges
    WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE id = dependency AND state IN ('review', 'done'));
"""
_UPSERT = """
INSERT INTO tasks (added, id, key, estimate, earliest_start, allowed_agents, state, running, due, since, changed)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (added) DO UPDATE SET
    (estimate, earliest_start, allowed_agents, state, running, due, since, changed) = (excluded.estimate,
    excluded.earliest_start, excluded.allowed_agents, excluded.state, excluded.running, excluded.due, excluded.since,
    excluded.changed)
"""
_SET_READY = (
    "UPDATE tasks SET ready = state = 'todo' AND NOT EXISTS (SELECT 1 FROM unmet WHERE task = tasks.id)"
)


class Changes(Struct):
    """What a batch of events did. `before` has the earlier state of each task that is not new."""

    project: ProjectState
    tasks: dict[str, Task] = {}
    before: dict[str, Task] = {}
    offsets: dict[str, array[int]] = {}


@cache
def _task_decoder() -> json.Decoder[Task]:
    return json.Decoder(Task)


def _row(task: Task) -> tuple[object, ...]:
    spec, stop = task.spec, task.stop
    due = None
    if stop and stop.due_at:
        due = 0 if stop.at_once else stop.due_at.timestamp()
    allowed_agents = None if spec.human else json.encode(spec.agents)
    identity = task.added, task.id, key_of(task.id)
    progress = task.state.value, task.run is not None, due, task.since.timestamp(), task.change is not None
    return *identity, spec.estimate, spec.earliest_start, allowed_agents, *progress


class Projection:
    """A `TaskQueries` on SQLite."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database

    @classmethod
    def create(cls, database: sqlite3.Connection) -> Self:
        database.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {_TABLES}")
        head = VERSION, json.encode(Stamp()), json.encode(ProjectState())
        database.execute("INSERT INTO head VALUES (?, ?, ?, 0)", head)
        database.commit()
        return cls(database)

    def copy(self) -> Projection:
        """A copy in memory."""
        database = sqlite3.connect(":memory:")
        self._db.backup(database)
        return Projection(database)

    def close(self) -> None:
        self._db.close()

    def _one(self, query: str, *values: object) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None

    def _tasks(self, source: str, *values: object) -> Iterator[Task]:
        rows = self._db.execute(
            f"SELECT (SELECT body FROM bodies WHERE added = t.added) FROM {source}", values
        )
        return (_task_decoder().decode(body) for (body,) in rows)

    @property
    def stamp(self) -> Stamp:
        return json.decode(self._one("SELECT stamp FROM head WHERE version = ?", VERSION) or b"", type=Stamp)

    @property
    def project(self) -> ProjectState:
        return json.decode(self._one("SELECT project FROM head"), type=ProjectState)

    def find(self, task_id: str) -> Task | None:
        return next(self._tasks("tasks t WHERE key = ?", key_of(task_id)), None)

    def size(self) -> int:
        return int(self._one("SELECT count(*) FROM tasks"))

    def count(self, state: State) -> int:
        return int(self._one("SELECT count(*) FROM tasks WHERE state = ?", state.value))

    def ids(self) -> list[str]:
        return [task_id for (task_id,) in self._db.execute("SELECT id FROM tasks ORDER BY added")]

    def in_state(self, state: State) -> Iterator[Task]:
        return self._tasks("tasks t WHERE state = ? ORDER BY added", state.value)

    def not_ready(self) -> Iterator[Task]:
        """The tasks that wait for others."""
        return self._tasks("tasks t WHERE state = 'todo' AND NOT ready ORDER BY added")

    def latest(self, state: State, most: int) -> Iterator[Task]:
        """The tasks that came into a state last, newest first."""
        return self._tasks("tasks t WHERE state = ? ORDER BY since DESC LIMIT ?", state.value, most)

    def running(self) -> list[Task]:
        return list(self._tasks("tasks t INDEXED BY running WHERE running"))

    def has_changes(self) -> bool:
        return bool(self._one("SELECT 1 FROM tasks INDEXED BY changed WHERE changed"))

    def with_changes(self) -> list[Task]:
        return list(self._tasks("tasks t INDEXED BY changed WHERE changed"))

    def due(self, now: datetime) -> Iterator[Task]:
        return self._tasks("tasks t INDEXED BY due WHERE due <= ? ORDER BY due, added", now.timestamp())

    def next_due(self) -> Task | None:
        return next(
            self._tasks("tasks t INDEXED BY due WHERE due NOT NULL ORDER BY due, added LIMIT 1"), None
        )

    def count_ready(self) -> int:
        """How many agent tasks are ready."""
        return int(self._one("SELECT count(allowed_agents) FROM tasks INDEXED BY agent_lists WHERE ready"))

    def count_ready_for(self, wanted: tuple[str, ...]) -> int:
        query = "SELECT count(*) FROM tasks INDEXED BY agent_lists WHERE ready AND allowed_agents = ?"
        return int(self._one(query, json.encode(wanted)))

    def agent_lists(self) -> list[tuple[str, ...]]:
        """The distinct `agents` lists of the ready agent tasks."""
        rows = self._db.execute(
            "SELECT DISTINCT allowed_agents FROM tasks INDEXED BY agent_lists WHERE ready AND allowed_agents NOT NULL"
        )
        return [tuple(json.decode(allowed_agents)) for (allowed_agents,) in rows]

    def ready(self, strategy: Strategy, takeable: Callable[[tuple[str, ...]], bool]) -> Iterator[Task]:
        agent_lists = [
            json.encode(allowed_agents) for allowed_agents in self.agent_lists() if takeable(allowed_agents)
        ]
        if not agent_lists:
            return iter(())
        return self._ready(strategy, f"allowed_agents IN ({', '.join('?' * len(agent_lists))})", *agent_lists)

    def all_ready(self, strategy: Strategy) -> Iterator[Task]:
        """Every task whose dependencies are met, in order, those for people included."""
        return self._ready(strategy, "TRUE")

    def ready_for_people(self) -> Iterator[Task]:
        return self._tasks(
            "tasks t INDEXED BY agent_lists WHERE ready AND allowed_agents IS NULL ORDER BY added"
        )

    def held_up_by(self, *states: State) -> dict[str, list[str]]:
        """The tasks in these states that others wait for, each with those others."""
        # CROSS JOIN starts from the open tasks, however many finished ones there are.
        rows = self._db.execute(
            "SELECT d.id, t.id FROM tasks t CROSS JOIN edges ON task = t.id CROSS JOIN tasks d ON d.id = dependency "
            f"WHERE t.state = 'todo' AND d.state IN ({', '.join('?' * len(states))})",
            [state.value for state in states],
        )
        waiting = defaultdict(list)
        for dependency, task in rows:
            waiting[dependency].append(task)
        return dict(waiting)

    def _ready(self, strategy: Strategy, condition: str, *values: object) -> Iterator[Task]:
        column = "added" if strategy == "fifo" else "rank"
        if column == "rank":
            self._rank()
        source = f"tasks t INDEXED BY ready_by_{column} WHERE ready AND {condition} ORDER BY {column}"
        return self._tasks(source, *values)

    def _rank(self) -> None:
        """Works out the critical-first order, if the graph has changed and there is a choice to make."""
        if self._one("SELECT ranked FROM head") or not self._one(
            "SELECT 1 FROM tasks WHERE ready LIMIT 1, 1"
        ):
            return
        from specdojo.store.ranking import rank

        rank(self._db)

    def unmet(self, task_id: str) -> list[str]:
        return [
            name for (name,) in self._db.execute("SELECT dependency FROM unmet WHERE task = ?", [task_id])
        ]

    def offsets(self, task: Task) -> array[int]:
        """Where the task's events are in the log."""
        rows = self._db.execute("SELECT run FROM offsets WHERE added = ? ORDER BY first", [task.added])
        return array("q", b"".join(run for (run,) in rows))

    def save(self, changes: Changes, stamp: Stamp) -> None:
        tasks, before = changes.tasks, changes.before
        changed = [task for task in tasks.values() if task is not before.get(task.id)]
        planned = [task for task in changed if task.id not in before or task.spec is not before[task.id].spec]
        # Only a task's coming to meet a dependency, or ceasing to, matters to those that wait for it.
        met = {task.id for task in before.values() if task.state.meets_dependency}
        crossed = [task for task in changed if task.state.meets_dependency != (task.id in met)]
        reopened = any(t.id in before and before[t.id].state.closed and not t.state.closed for t in changed)
        offsets = ((tasks[name].added, run[0], run.tobytes()) for name, run in changes.offsets.items())

        with self._db:
            self._each(_UPSERT, map(_row, changed))
            self._each("REPLACE INTO bodies VALUES (?, ?)", ((t.added, json.encode(t)) for t in changed))
            self._each("INSERT INTO offsets VALUES (?, ?, ?)", offsets)
            revised = [[task.id] for task in planned if task.id in before]
            self._each("DELETE FROM edges WHERE task = ?", revised)
            self._each("UPDATE tasks SET finish = NULL WHERE id = ?", revised)
            self._each("REPLACE INTO edges VALUES (?, ?)", ((t.id, d) for t in planned for d in t.spec.after))
            if len(changed) + len(crossed) > 1000:
                self._db.execute(_SET_READY)
            elif changed:
                self._each(f"{_SET_READY} WHERE added = ?", ([task.added] for task in changed))
                dependents = "WHERE id IN (SELECT task FROM edges WHERE dependency = ?)"
                self._each(f"{_SET_READY} {dependents}", ([task.id] for task in crossed))
            head = json.encode(stamp), json.encode(changes.project), not (planned or reopened)
            self._db.execute("UPDATE head SET stamp = ?, project = ?, ranked = ranked AND ?", head)

    def _each(self, statement: str, rows: Iterable[Any]) -> None:
        self._db.executemany(statement, rows)

    def contents(self) -> Iterator[tuple[str, object]]:
        """Everything that a command could see, by name, for comparing two projections."""
        self._rank()
        yield "the log position", self.stamp.seq
        yield "holds and routines", self.project
        yield "the order of ready tasks", [task.id for task in self.all_ready("critical-first")]
        columns = (
            "id, key, estimate, earliest_start, allowed_agents, state, running, due, since, changed, ready"
        )
        for body, *row in self._db.execute(f"SELECT body, {columns} FROM tasks JOIN bodies USING (added)"):
            task = _task_decoder().decode(body)
            yield f"task {row[0]}", hash((body, *row, self.offsets(task).tobytes(), *self.unmet(task.id)))
