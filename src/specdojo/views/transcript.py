"""Everything that a task's runs have printed, in order, with the events that began and ended them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Literal

from msgspec import Struct

from specdojo import providers
from specdojo.core.events import TaskEvent
from specdojo.execution.runs import RecordedRun, runs_of
from specdojo.providers.output import events_in
from specdojo.store.projection import Projection
from specdojo.system.process import DetachedProcess
from specdojo.views.tail import Follower, LineBuffer
from specdojo.workspace import Workspace, has_runner, require

Part = Literal["setup", "agent", "stderr", "verify"]
PARTS: tuple[Part, ...] = "setup", "agent", "stderr", "verify"

_POLL_SECONDS = 0.2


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
            yield from self._output(run, last)
            ending, later = run.ending, []
            if self.follow and not queue:
                ended, *later = runs_of(self.workspace, run.start.task)[run.number - 1 :]
                ending, last = ended.ending, None
            if ending:
                yield ending
            elif self.follow:
                self.workspace.warn(
                    "Its runner is gone. The next tick, or `specdojo exec resume --due`, collects it."
                )
            queue += later

    def _output(self, run: RecordedRun, last: int | None) -> Iterator[Block]:
        with ExitStack() as stack:
            files = {
                part: stack.enter_context(closing(Follower(run.file(part), last))) for part in self.parts
            }
            while True:
                # Asked first, so that the final pass finds all that was written.
                more = self.follow and self.workspace.store.read(lambda board: self._goes_on(board, run))
                for part, file in files.items():
                    yield from (Block(run, part, data) for data in file.news())
                    if not more:
                        yield Block(run, part, b"")
                if not more:
                    return
                time.sleep(_POLL_SECONDS)

    def _goes_on(self, board: Projection, run: RecordedRun) -> bool:
        task = require(board, run.start.task)
        if task.run != run.start.run:
            return False
        return has_runner(self.workspace.layout, task) or any(
            job.live for job in DetachedProcess.all_in(run.folder)
        )


def in_lines(news: Iterable[Block | TaskEvent], *, raw: bool) -> Iterator[Passage | TaskEvent]:
    """Blocks as lines. Unless `raw`, an agent's JSON events are put into words."""
    buffers = {part: LineBuffer() for part in PARTS}
    for new in news:
        if isinstance(new, TaskEvent):
            yield new
            continue
        lines = buffers[new.part].feed(new.data)
        if new.part == "agent" and not raw:
            lines = list(_in_words(lines, new.run.start.provider or "custom"))
        if lines:
            yield Passage(new.run, new.part, lines)


def _in_words(lines: list[str], provider_name: str) -> Iterator[str]:
    provider = providers.get(provider_name)
    for line in lines:
        said = provider.progress(line)
        if said and said.endswith("…") and (events := events_in(line)):
            # Progress is cut to fit a status line, but an agent's closing summary is worth reading whole.
            yield from "\n".join(map(provider.describe, events)).strip().split("\n")
        elif said:
            yield said
