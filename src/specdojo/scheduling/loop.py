"""The loop of `exec run`, `exec resume` and `exec cycle`: adopt, fill the slots, wait, and again."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from queue import Empty, SimpleQueue

from specdojo.core.decide import landing
from specdojo.core.decide.dispatch import RunRequest
from specdojo.core.decide.outlook import Outlook, outlook
from specdojo.core.events import Event, Finished, Held, Postponed
from specdojo.core.values import State
from specdojo.errors import RefusedError
from specdojo.execution.worker import Step, TaskWorker
from specdojo.landing.context import Context
from specdojo.landing.lander import Lander
from specdojo.scheduling.dispatcher import RECHECK_SECONDS, Dispatcher
from specdojo.scheduling.notify import Notifier, is_notable
from specdojo.scheduling.report import Listener, Report, problems_in
from specdojo.scheduling.routines.demand import is_needed_by_waiting
from specdojo.scheduling.standing import catch_up
from specdojo.store.projection import Projection
from specdojo.system import clock, locks
from specdojo.system.awake import Awake
from specdojo.workspace import Workspace

_POLL_SECONDS = 0.5
_STOP_SECONDS = 20
_PACK_SECONDS = 600


class Runner:
    """Each task has a thread of its own, and so has landing. They report to this one through the inbox."""

    def __init__(self, workspace: Workspace, request: RunRequest, listener: Listener) -> None:
        self._workspace = workspace
        self._request = request
        self._listener = listener
        self._inbox: SimpleQueue[Event | TaskWorker | Lander | BaseException | signal.Signals] = SimpleQueue()
        self._active: dict[str, TaskWorker] = {}
        self._lander: Lander | None = None
        self._landed_at: tuple[int, float] | None = None  # the log's position at the last pass, and the time
        self._has_finished_work = False
        self._packed_at = time.monotonic()
        self._report = Report()
        self._awake = Awake()
        self._error: BaseException | None = None
        self._signal: signal.Signals | None = None
        self._notifier = Notifier(workspace.layout.root, workspace.layout.notify_log)

        if not workspace.is_configured:
            raise RefusedError(f"There is no {workspace.layout.config}. Run `specdojo init` first.")
        self._context = Context(
            workspace=workspace, announce=self._inbox.put, heeds_pause=request.task is None
        )
        self._dispatcher = Dispatcher(self._context, request)

    def run(self) -> Report:
        with self._catching_signals(), self._awake:
            try:
                while self._round():
                    pass
            except Exception as error:
                self._error = error
            self._wind_down()
        if self._signal:
            signal.raise_signal(self._signal)
        if self._error:
            raise self._error
        self._report.problems += self._stalls()
        if self._has_finished_work:
            self._context.pack_objects()
        self._notify_if_finished()
        self._notifier.linger()
        return self._report

    def _round(self) -> bool:
        """Returns whether there is reason for another."""
        if self._context.config.base not in (None, self._context.base):
            self._context.base = self._workspace.existing_base()
        if time.monotonic() - self._packed_at > _PACK_SECONDS and self._has_finished_work:
            self._packed_at = time.monotonic()
            self._context.pack_objects()
        self._workspace.share()
        for event in catch_up(self._workspace, self._context.config):
            self._inbox.put(event)
        orphans = self._adopt()
        self._land()
        self._fill()
        if not self._inbox.empty():
            self._receive()
        else:
            ahead = self._workspace.store.read(
                lambda board: outlook(board, self._context.pool(board), self._request)
            )
            if not (self._busy or (self._request.wait and ahead.pending)):
                return False
            self._awake.set(self._busy or is_needed_by_waiting(self._workspace))
            self._sleep(ahead, 1 if orphans else RECHECK_SECONDS)
        return not (self._signal or self._error)

    def _adopt(self) -> bool:
        """Takes over the runs whose runner has died. Returns whether others have runs."""
        store, layout = self._workspace.store, self._workspace.layout
        others = [task.id for task in store.read(Projection.running) if task.id not in self._active]
        for task_id in others:
            if (lock := locks.try_lock(layout.task_lock(task_id))) is None:
                continue
            step = None
            try:
                task = self._workspace.task(task_id)
                if task.run:
                    worker = TaskWorker(self._context, task, lock)
                    if step := worker.take(worker.adopt):
                        self._start(worker, step)
            finally:
                if step is None:
                    locks.release(lock)
        return bool(others)

    @property
    def _busy(self) -> bool:
        return bool(self._active or self._lander)

    def _land(self) -> None:
        """Starts a pass of landing, if there is work for one and the last did not find all as it is now."""
        context, store = self._context, self._workspace.store
        if self._lander:
            if store.read(self._lander.is_pointless):
                self._lander.interrupt()
            return
        last, position = self._landed_at, store.position()
        if last and last[0] == position and not (self._request.wait and time.monotonic() - last[1] > 1):
            return
        refresh = self._request.restack and last is None
        self._landed_at = position, time.monotonic()
        if refresh or store.read(lambda board: landing.has_work(board, context.config, clock.now())):
            self._lander = lander = Lander(context, patient=self._has_finished_work, refresh=refresh)
            self._spawn(lander, lander.run)

    def _fill(self) -> None:
        while not self._context.stopping.is_set() and (claimed := self._dispatcher.claim()):
            event, task, lock = claimed
            self._inbox.put(event)
            worker = TaskWorker(self._context, task, lock)
            self._start(worker, worker.begin)
        self._dispatcher.end_round()

    def _start(self, worker: TaskWorker, step: Step) -> None:
        def work() -> None:
            try:
                worker.follow(step)
            finally:
                locks.release(worker.lock)

        self._active[worker.run.task.id] = worker
        self._spawn(worker, work)

    def _spawn(self, owner: TaskWorker | Lander, work: Callable[[], None]) -> None:
        def thread() -> None:
            try:
                work()
            except Exception as error:
                self._inbox.put(error)
            finally:
                self._inbox.put(owner)

        threading.Thread(target=thread, daemon=True).start()

    def _sleep(self, ahead: Outlook, most_seconds: float) -> None:
        """Until there is news, or the wall clock says so: a timer would stand still while a laptop sleeps."""
        store, began = self._workspace.store, clock.now()
        position, until = store.position(), began + timedelta(seconds=most_seconds)
        until = min(until, ahead.next_at or until)
        if self._request.wait:
            self._workspace.layout.waiting.touch()
        while began <= (now := clock.now()) < until and store.position() == position:
            if not self._busy:
                self._listener(ahead)
            if self._receive(min(_POLL_SECONDS, (until - now).total_seconds())):
                return

    def _receive(self, timeout: float = 0) -> bool:
        """Handles everything in the inbox. Returns whether there was anything."""
        try:
            message = self._inbox.get(timeout=timeout)
        except Empty:
            return False
        while True:
            match message:
                case Event():
                    self._report.events.append(message)
                    self._has_finished_work |= isinstance(message, Finished)
                    if isinstance(message, Finished) or (isinstance(message, Postponed) and message.cause):
                        self._dispatcher.allow_again(message.task)
                    if is_notable(message, self._context.config):
                        self._notifier.send(self._context.config.notify, message)
                    self._listener(message)
                case TaskWorker():
                    if self._active.get(task_id := message.run.task.id) is message:
                        del self._active[task_id]
                case Lander():
                    self._lander = None
                case BaseException():
                    self._error = self._error or message
                case _:
                    self._signal = message
                    for worker in self._active.values():
                        worker.run.interrupt()
                    if self._lander:
                        self._lander.interrupt()
            if self._inbox.empty():
                return True
            message = self._inbox.get()

    def _wind_down(self) -> None:
        """Lets the runs end. One that doesn't soon after a signal is left for the next tick to adopt."""
        while self._busy and (self._receive(_STOP_SECONDS) or not self._signal):
            pass
        self._receive()
        if self._request.wait:
            self._workspace.layout.waiting.unlink(missing_ok=True)

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        def on_signal(number: int, _: object) -> None:
            self._context.stopping.set()
            self._inbox.put(signal.Signals(number))

        in_main = threading.current_thread() is threading.main_thread()
        caught = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, on_signal) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _stalls(self) -> list[str]:
        """What this command found to be broken."""
        scopes = {event.scope for event in self._report.events if isinstance(event, Held)}
        return self._workspace.store.read(lambda board: problems_in(board, self._context.pool(board), scopes))

    def _notify_if_finished(self) -> None:
        """The queue is finished when all that is left needs a person."""

        def totals(board: Projection) -> dict[str, object] | None:
            if outlook(board, self._context.pool(board), RunRequest(resume=True, start=True)).pending:
                return None
            return {
                "type": "queue_finished",
                "at": clock.now(),
                **{state: board.count(state) for state in State},
            }

        notify = self._context.config.notify
        if notify and self._report.endings and (message := self._workspace.store.read(totals)):
            self._notifier.send(notify, message)
