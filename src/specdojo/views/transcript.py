"""Everything that a task's runs have printed, in order, with the events that began and ended them."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Literal

from msgspec import Struct

from specdojo import providers
from specdojo.core import faults
from specdojo.core.events import Finished, Returned, TaskEvent
from specdojo.core.values import State
from specdojo.execution.runs import RecordedRun, runs_of
from specdojo.providers.base import Provider
from specdojo.providers.output import events_in
from specdojo.providers.verdicts import LONGEST_VERDICT, with_verdict_in_words
from specdojo.store.projection import Projection
from specdojo.system import locks
from specdojo.system.process import DetachedProcess
from specdojo.views.tail import Follower, LineBuffer
from specdojo.workspace import Workspace, has_runner, require

Part = Literal["setup", "agent", "stderr", "hook", "verify"]
PARTS: tuple[Part, ...] = "setup", "agent", "stderr", "hook", "verify"

_POLL_SECONDS = 0.2
_HAND_OVER_SECONDS = 5.0  # for a runner to go from one step of landing to the next, when it holds no lock


class Block(Struct, frozen=True):
    """Some output as it was written. An empty block ends its part."""

    run: RecordedRun
    part: Part
    data: bytes


class Passage(Struct, frozen=True):
    """Some whole lines of output. They may hold anything, escape sequences included."""

    run: RecordedRun
    part: Part
    lines: list[str]


class Transcript(Struct, frozen=True, kw_only=True):
    """Reads the `parts` of runs: whole, or the `last` lines of each. `follow` waits for more."""

    workspace: Workspace
    parts: Sequence[Part]
    last: int | None = None
    follow: bool = False

    def read(self, runs: Sequence[RecordedRun]) -> Iterator[Block | TaskEvent]:
        """The runs' output between their events. Following goes on through later runs, until the task rests."""
        queue, ending, last = list(runs), None, self.last
        while queue:
            run = queue.pop(0)
            if run.start != ending:  # a hand-over ends one run and begins the next
                yield run.start
            own = [part for part in self.parts if part != "verify"]
            yield from self._output(run, own, last, partial(self._is_running, run))
            run = self._present(run)
            ending = run.ending
            if isinstance(ending, Finished):
                yield ending
                yield from self._landing(run, last)
            else:
                yield from self._verify_output(run, last, lambda: False)  # 0.1.0 verified within the run
                if ending:
                    yield ending
                elif self.follow:
                    self.workspace.warn(
                        "Its runner is gone. The next tick, or `specdojo exec resume --due`, collects it."
                    )
            if self.follow and not queue:
                queue, last = runs_of(self.workspace, run.start.task)[run.number :], None

    def _present(self, run: RecordedRun) -> RecordedRun:
        return runs_of(self.workspace, run.start.task)[run.number - 1] if self.follow else run

    def _landing(self, run: RecordedRun, last: int | None) -> Iterator[Block | TaskEvent]:
        watch = _LandingWatch(self.workspace, run)
        yield from self._verify_output(run, last, watch.goes_on)
        yield from self._present(run).sequel
        if watch.remark:
            self.workspace.warn(watch.remark)

    def _verify_output(
        self, run: RecordedRun, last: int | None, goes_on: Callable[[], bool]
    ) -> Iterator[Block]:
        return self._output(run, [part for part in self.parts if part == "verify"], last, goes_on)

    def _output(
        self, run: RecordedRun, parts: Sequence[Part], last: int | None, goes_on: Callable[[], bool]
    ) -> Iterator[Block]:
        with ExitStack() as stack:
            files = {part: stack.enter_context(closing(Follower(run.file(part), last))) for part in parts}
            while True:
                # Asked first, so that the final pass finds all that was written.
                more = self.follow and goes_on()
                for part, file in files.items():
                    yield from (Block(run, part, data) for data in file.news())
                    if not more:
                        yield Block(run, part, b"")
                if not more:
                    return
                time.sleep(_POLL_SECONDS)

    def _is_running(self, run: RecordedRun) -> bool:
        def look(board: Projection) -> bool:
            task = require(board, run.start.task)
            return task.run == run.start.run and (
                has_runner(self.workspace.layout, task)
                or any(job.live for job in DetachedProcess.all_in(run.folder))
            )

        return self.workspace.store.read(look)


class _LandingWatch:
    """Tells whether a run's change is still being seen to. `remark` says why not, if no event does."""

    def __init__(self, workspace: Workspace, run: RecordedRun) -> None:
        self._workspace = workspace
        self._run = run
        self._merges = workspace.config.land == "merge"
        self._seen: tuple[object, float] = None, 0
        self.remark = ""

    def goes_on(self) -> bool:
        workspace, name = self._workspace, self._run.start.task
        task, stalls = workspace.store.read(lambda board: (require(board, name), board.project.stalls))
        if task.last_run != self._run.start.run or task.behind:
            return False
        if task.state is State.DEFERRED:  # for a repair, which the same runner starts if it has room
            return isinstance(workspace.history(name, 1)[-1], Returned) and self._is_recent(task)
        if not (task.state is State.VERIFYING or (task.state is State.REVIEW and self._merges)):
            return False
        if any(map(locks.is_held, (workspace.layout.verify_lock, workspace.layout.stack_lock))):
            self._seen = None, 0
            return True
        stall = stalls.get(faults.VERIFY if task.state is State.VERIFYING else faults.ACCEPT)
        if stall and (task.state is State.REVIEW or task.finished <= stall.tried):
            self.remark = f"{stall.name.capitalize()} waits: {stall.fault.reason}"
        elif self._is_recent(task):
            return True
        elif task.state is State.VERIFYING:
            self.remark = "Nothing is verifying now. The next tick or `specdojo exec cycle` does."
        return False

    def _is_recent(self, sight: object) -> bool:
        if sight != self._seen[0]:
            self._seen = sight, time.monotonic()
        return time.monotonic() - self._seen[1] < _HAND_OVER_SECONDS


def in_lines(news: Iterable[Block | TaskEvent], *, raw: bool) -> Iterator[Passage | TaskEvent]:
    """Blocks as lines. Unless `raw`, an agent's JSON events are put into words."""
    buffers = {part: LineBuffer() for part in PARTS}
    narrator = _Narrator()
    for new in news:
        if isinstance(new, TaskEvent):
            yield new
            continue
        lines = buffers[new.part].feed(new.data)
        if new.part == "agent" and not raw:
            provider = providers.get(new.run.start.provider or "custom")
            lines = list(narrator.tell(lines, provider, ends=not new.data))
        if lines:
            yield Passage(new.run, new.part, lines)


class _Narrator:
    """Puts one run's output into words."""

    def __init__(self) -> None:
        self._pieces = ""  # of a message: a verdict can only be read whole

    def tell(self, lines: list[str], provider: Provider, *, ends: bool) -> Iterator[str]:
        for line in lines:
            events = events_in(line)
            text = "\n".join(map(provider.describe, events))
            if len(events) == 1 and provider.is_fragment(events[0]):
                self._pieces += text
                if len(self._pieces) > LONGEST_VERDICT:
                    yield from self._message()
                continue
            yield from self._message()
            said, words = provider.progress(line), with_verdict_in_words(text)
            # Progress is cut to fit a status line, but an agent's closing summary is worth reading whole.
            if words != text or (said and said.endswith("…") and events):
                yield from words.strip().split("\n")
            elif said:
                yield said
        if ends:
            yield from self._message()

    def _message(self) -> list[str]:
        words, self._pieces = with_verdict_in_words(self._pieces).strip(), ""
        return words.split("\n") if words else []
