"""The store's whole interface: read the present state, or decide on it and append."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import accumulate
from pathlib import Path
from threading import Lock, get_ident
from typing import TYPE_CHECKING, cast

from msgspec import DecodeError, Struct
from msgspec.structs import replace

from specdojo.core.events import FORMAT, Event, Opened
from specdojo.core.state import Task
from specdojo.errors import LogError
from specdojo.store.log import Log, round_trip
from specdojo.store.projection import Projection
from specdojo.system import locks

if TYPE_CHECKING:
    from specdojo.store.replay import Progress

_BROKEN_PROJECTION = sqlite3.DatabaseError, DecodeError


class Rebuilt(Struct, frozen=True):
    """What a replay of the whole log found.

    Attributes:
        events: how many events the log has.
        tasks: how many tasks they describe.
        differences: where the projection disagreed with the replay, if that was checked.
        repairs: what was changed in the log, if it was repaired.
        original: where the log as it was before the repair is kept.
    """

    events: int
    tasks: int
    differences: list[str] = []
    repairs: list[str] = []
    original: str | None = None


class Store:
    """Safe to share between threads, and to use from many processes at once."""

    def __init__(
        self,
        folder: Path,
        warn: Callable[[str], None],
        appended: Callable[[Sequence[Event]], None] = lambda _: None,
    ) -> None:
        self._log = Log(folder / "events.jsonl")
        self._lock = folder / "events.lock"
        self._database = folder / "projection.db"
        self._warn = warn
        self._appended = appended
        self._connection_in_use = Lock()
        self._in_use_by: int | None = None
        self._board: Projection | None = None
        self._opened_as: tuple[int, int] | None = None

    def read[T](self, query: Callable[[Projection], T]) -> T:
        """Answers a query on the present state. The answer must not be lazy."""
        if self._in_use_by == get_ident() and self._board:  # a query or a decision asks something in turn
            return query(self._board)
        with self._guarded(), locks.holding(self._lock, shared=True):
            try:
                board = self._open()
                if self._log.ends_at(board.stamp):
                    return query(board)
            except _BROKEN_PROJECTION:
                pass
        with self._exclusive():
            return self._on_present(query)

    def append[E: Event](self, decide: Callable[[Projection], Sequence[E]], *, past: bool = False) -> list[E]:
        """Appends what `decide` makes of the present state. Once this returns, the events are on disk.

        `past` is for an imported history, which has happened whether or not it met our conditions.
        """
        from specdojo.store.replay import validate

        def draft(board: Projection) -> tuple[list[E], list[bytes], Callable[[], None]]:
            stamp, events = board.stamp, decide(board)
            # An older release stops at this line, and asks to be upgraded.
            header: list[Event] = (
                [Opened(at=events[0].at)] if events and board.project.format < FORMAT else []
            )
            numbered = enumerate(header + list(events), stamp.seq + 1)
            written = [round_trip(replace(event, seq=seq)) for seq, event in numbered]
            lines, stored = [line for line, _ in written], [event for _, event in written]
            offsets = accumulate(map(len, lines), initial=stamp.position)
            changes = validate(board, zip(offsets, stored, strict=False), past=past)
            events = cast(list[E], stored[len(header) :])
            return events, lines, lambda: board.save(changes, self._log.stamp(events[-1].seq))

        with self._exclusive():
            events, lines, save = self._on_present(draft)
            if events:
                self._log.append(lines)
                try:
                    save()
                except _BROKEN_PROJECTION:
                    self._discard()  # the events stand, and the next command rebuilds the projection
        if events:
            self._appended(events)
        return events

    def events_of(self, select: Callable[[Projection], Task], last: int | None = None) -> list[Event]:
        """One task's events, or its last ones, without reading any others."""
        return self.read(lambda board: self._log.read_at(board.offsets(select(board))[-(last or 0) :]))

    def events(self, last: int | None = None) -> list[Event]:
        return self.read(lambda _: self._log.last(last))

    def position(self) -> int:
        """Changes with every append, and takes no lock."""
        return self._log.size()

    def rebuild(self, *, repair: bool = False, progress: Progress | None = None) -> Rebuilt:
        with self._exclusive():
            repairs: list[str] = []
            original = None
            if repair:
                from specdojo.store.repair import repair_log

                self._mend_tail()
                repairs, original = repair_log(self._log)
            board = self._replay(progress)
            return Rebuilt(board.stamp.seq, board.size(), [], repairs, str(original) if original else None)

    def check(self, progress: Progress | None = None) -> Rebuilt:
        """Compares the projection with a fresh replay, and changes neither."""
        from specdojo.store.replay import catch_up

        with self._exclusive(), closing(Projection.create(sqlite3.connect(":memory:"))) as fresh:
            found = self._on_present(lambda board: dict(board.contents()))
            catch_up(fresh, self._log, progress)
            expected = dict(fresh.contents())
            differences = [name for name in expected | found if expected.get(name) != found.get(name)]
            return Rebuilt(fresh.stamp.seq, fresh.size(), differences)

    def close(self) -> None:
        if self._board:
            self._board.close()
        self._board = self._opened_as = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._connection_in_use:
            self._in_use_by = get_ident()
            try:
                yield
            except OSError as error:
                cause = f"{error.strerror}: {error.filename or self._log.path}"
                raise LogError(f"{cause}. Nothing was recorded; try again once that is put right.") from error
            finally:
                self._in_use_by = None

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        import portalocker  # slow to import, and an idle tick only reads

        with self._guarded(), self._lock.open("ab") as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            try:
                yield
            finally:
                portalocker.unlock(file)

    def _on_present[T](self, query: Callable[[Projection], T]) -> T:
        """Runs a query on a projection that has caught up, or that was rebuilt if it could not."""
        try:
            board = self._open()
            if self._log.ends_at(stamp := board.stamp):
                return query(board)
            if self._log.continues(stamp):
                from specdojo.store.replay import catch_up

                self._mend_tail()
                catch_up(board, self._log)
                return query(board)
        except _BROKEN_PROJECTION:
            pass
        return query(self._replay())

    def _open(self) -> Projection:
        """The projection on disk. A connection is kept only for as long as its file and its process are the same."""
        try:
            identity = os.getpid(), self._database.stat().st_ino
        except FileNotFoundError:
            raise sqlite3.DatabaseError("there is no projection") from None
        if self._board is None or identity != self._opened_as:
            self.close()
            self._board, self._opened_as = Projection(self._connect()), identity
        return self._board

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._database, timeout=600, check_same_thread=False)
        try:
            # With WAL this can lose the last changes in a power cut, but never half of one; the log has them.
            database.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.DatabaseError:
            database.close()
            raise
        return database

    def _discard(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{self._database}{suffix}").unlink(missing_ok=True)

    def _replay(self, progress: Progress | None = None) -> Projection:
        from specdojo.store.replay import catch_up

        self._mend_tail()
        self._discard()
        try:
            self._board = Projection.create(self._connect())
            self._opened_as = os.getpid(), self._database.stat().st_ino
            catch_up(self._board, self._log, progress)
        except sqlite3.OperationalError, FileNotFoundError:
            self._discard()  # as on a full disk, where commands can still answer from memory
            self._board = Projection.create(sqlite3.connect(":memory:", check_same_thread=False))
            catch_up(self._board, self._log, progress)
        return self._board

    def _mend_tail(self) -> None:
        if aside := self._log.mend_tail():
            self._warn(
                f"The log's end was torn, as by a crash in mid-write. That part was set aside in {aside}."
            )
