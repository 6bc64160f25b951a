"""Everything that a task's runs have printed, in order, with the events that began and ended them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from specdojo import providers
from specdojo.core.events import Noted, Started, TaskEvent
from specdojo.providers.output import events_in
from specdojo.runner.job import Job
from specdojo.store.projection import Projection
from specdojo.views.activity import has_runner
from specdojo.views.tail import Follower, LineBuffer
from specdojo.workspace import Workspace, require

Part = Literal["setup", "agent", "stderr", "verify"]
PARTS: tuple[Part, ...] = "setup", "agent", "stderr", "verify"

_POLL_SECONDS = 0.2


class Run(Struct, frozen=True):
    """The task's `number`th run, counting from 1. It has no `ending` while it lasts."""

    number: int
    folder: Path
    start: Started
    ending: TaskEvent | None

    def file(self, part: Part) -> Path:
        return Job(self.folder, "agent").stderr if part == "stderr" else Job(self.folder, part).stdout


class Block(Struct, frozen=True):
    """Some output as it was written. An empty block ends its part."""

    run: Run
    part: Part
    data: bytes


class Passage(Struct, frozen=True):
    """Some whole lines of output. They may hold anything, escape sequences included."""

    run: Run
    part: Part
    lines: list[str]


def runs_of(workspace: Workspace, task_id: str) -> list[Run]:
    store = workspace.store
    events = store.read(lambda board: store.log.read_at(board.offsets(require(board, task_id))))
    turns = [event for event in events if isinstance(event, TaskEvent) and not isinstance(event, Noted)]
    runs: list[Run] = []
    for event, following in zip(turns, [*turns[1:], None], strict=True):
        if isinstance(event, Started) and event.run:
            runs.append(Run(len(runs) + 1, workspace.layout.runs(event.task) / event.run, event, following))
    return runs


class Transcript(Struct, frozen=True, kw_only=True):
    """Reads the `parts` of runs: whole, or the `last` lines of each. `follow` waits for more."""

    workspace: Workspace
    parts: Sequence[Part]
    last: int | None = None
    follow: bool = False

    def read(self, runs: Sequence[Run]) -> Iterator[Block | TaskEvent]:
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

    def _output(self, run: Run, last: int | None) -> Iterator[Block]:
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

    def _goes_on(self, board: Projection, run: Run) -> bool:
        task = require(board, run.start.task)
        if task.run != run.start.run:
            return False
        return has_runner(self.workspace.layout, task) or any(job.live for job in Job.all_in(run.folder))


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
