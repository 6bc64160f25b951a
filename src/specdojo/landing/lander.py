"""Landing as a runner does it: one pass after another, in which every failure is a logged wait."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Thread

from specdojo.core import events as e
from specdojo.core import faults
from specdojo.core.decide import landing
from specdojo.core.values import Cause, Fault, State
from specdojo.errors import GitError, LogError, RefusedError
from specdojo.git.command import GitKilledError
from specdojo.git.fast_forward import BusyError
from specdojo.landing.accept import Accept, SentBackError, clear_of_the_checkout
from specdojo.landing.checks import Checker
from specdojo.landing.context import Context, StopRequestedError
from specdojo.landing.stacker import stacking
from specdojo.landing.verify import Round
from specdojo.store.projection import Projection
from specdojo.system import clock, locks

_POLL_SECONDS = 0.05


class Lander:
    """`patient` waits for another command's verify to end. `refresh` looks at the base even if nothing is due."""

    def __init__(self, context: Context, *, patient: bool, refresh: bool) -> None:
        self._context = context
        self._patient = patient
        self._refresh = refresh
        self._checker: Checker | None = None
        self._batch: list[str] = []

    def run(self) -> None:
        with suppress(StopRequestedError):
            self._step(faults.VERIFY, self._verify)
            self._step(faults.ACCEPT, self._accept)

    def interrupt(self) -> None:
        if self._checker:
            Thread(target=self._checker.drop, daemon=True).start()

    def is_pointless(self, board: Projection) -> bool:
        """Whether people have taken away every task that is being verified."""
        tasks = filter(None, map(board.find, self._batch))
        return bool(self._batch) and not any(task.state in (State.VERIFYING, State.REVIEW) for task in tasks)

    def _step(self, scope: str, work: Callable[[], None]) -> None:
        context = self._context
        try:
            work()
        except LogError, StopRequestedError:
            raise
        except Exception as error:  # even a bug only stalls the step, instead of failing every later tick
            cause = Cause.BUSY if isinstance(error, BusyError | GitKilledError) else Cause.ERROR
            expected = isinstance(error, GitError | RefusedError | OSError)
            fault = Fault(cause, context.reason(error if expected else repr(error)))

            def stall(board: Projection) -> list[e.Held]:
                tried = max((task.finished for task in board.in_state(State.VERIFYING)), default=0)
                return faults.held(board.project, context.config, clock.now(), scope, fault, tried=tried)

            context.append(stall)

    def _is_due(self, decide: Callable[..., bool]) -> bool:
        return self._context.store.read(lambda board: decide(board, self._context.config, clock.now()))

    def _verify(self) -> None:
        context, moved = self._context, False
        project = context.store.read(lambda board: board.project)
        if self._refresh:
            with stacking(context) as stacker:
                tip = stacker.restack().tip.id
            moved = faults.VERIFY in project.stalls and project.stalls[faults.VERIFY].base not in (None, tip)
        if not (moved or self._is_due(landing.verify_is_due)):
            return
        while (lock := locks.try_lock(context.layout.verify_lock)) is None:
            if not self._patient or context.stopping.wait(_POLL_SECONDS):
                return
        try:
            again = moved or self._is_due(landing.verify_is_due)
            while again:
                again = Round(context, context.git(lock), self._started).run()
        finally:
            self._batch = []
            locks.release(lock)

    def _started(self, checker: Checker, batch: list[str]) -> None:
        self._checker, self._batch = checker, batch

    def _accept(self) -> None:
        context = self._context
        if not self._is_due(landing.accept_is_due):
            return
        if context.config.land == "merge":
            with suppress(SentBackError):  # the next pass lands the others
                accept = partial(Accept, context, by=e.SPECDOJO, attended=False, started=self._started)
                try:
                    accept(None).run()
                except BusyError:
                    accept(
                        clear_of_the_checkout(context)
                    ).run()  # one file of the person's holds up no more than it must
                    raise
        else:
            with stacking(context) as stacker:
                stacker.settle_accept()
                stacker.restack()
        context.append(lambda board: faults.cleared(board.project, clock.now(), faults.ACCEPT))
