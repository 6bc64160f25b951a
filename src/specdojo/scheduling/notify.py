"""The `notify` hook. Nothing that it does, or fails to do, affects a task."""

import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from shlex import quote
from threading import Thread
from typing import IO

import msgspec

from specdojo.core.config import Config
from specdojo.core.events import (
    STANDING,
    Cleared,
    Completed,
    Event,
    Halted,
    Held,
    Postponed,
    Resumed,
    Stopped,
    Unblocked,
    Verified,
)
from specdojo.core.kinds import Kind
from specdojo.core.values import Cause, Stall, State, subject_of
from specdojo.git.command import environment
from specdojo.text.phrases import local

type News = Event | dict[str, object]

# All of this holds even if the runner is long gone. Each hook's stdout is the next one's stderr, and the
# next starts once that is closed: when this one has ended, or has had its head start.
_WRAPPER = """
hook=$1 log=$2 head_start=$3 rest=$4
read -r _ <&2; exec 2>/dev/null
finish() { mv -f "$log.$$" "$log"; kill -KILL 0; }
(sleep "$head_start"; exec >&-; sleep "$rest"; echo "[ended for taking too long]" >"$log.$$"; finish) &
exec >/dev/null
{ /bin/sh -c "$hook" 2>&1; printf '\\n[exit status %s]\\n' $?; } | tail -c 2000 >"$log.$$"
finish
"""
_HEAD_START_SECONDS = 5.0
_TIME_LIMIT_SECONDS = 60.0
_PATIENCE_SECONDS = 2
_LONGEST_SENTENCE = 300
_FAILED = re.compile(r"^\[(?:exit status [1-9]\d*|ended for taking too long)\]$", re.MULTILINE)


def is_notable(event: Event, config: Config) -> bool:
    match event:
        case Held(stall=stall):
            return bool(stall and stall.failures == 1 and not stall.seq)
        case Postponed():
            return not event.cause  # its stall is the news
        case Resumed():
            return not event.after_fault
        case Unblocked():
            return event.by == STANDING
        case Halted(kind=Kind.QUOTA_EXHAUSTED) if config.resume_quota and event.resume_at:
            return False  # it is unblocked next
        case Verified():
            return config.land == "review"
        case _:
            return isinstance(event, Halted | Completed | Cleared)


class Notifier:
    """Runs hooks in the order of their news, and waits for none. `output` gets what the last one printed."""

    def __init__(self, root: Path, output: Path) -> None:
        self._root = root
        self._output = output
        self._reapers: list[Thread] = []
        self._turn: IO[bytes] | None = None  # the last hook's stdout

    def send(self, command: str | None, news: News) -> None:
        if not command:
            return
        self._reapers = [reaper for reaper in self._reapers if reaper.is_alive()]
        limits = str(_HEAD_START_SECONDS), str(_TIME_LIMIT_SECONDS - _HEAD_START_SECONDS)
        with suppress(OSError, ValueError), tempfile.TemporaryFile() as message:
            message.write(msgspec.json.encode(news) + b"\n")
            message.seek(0)
            hook = subprocess.Popen(
                ["/bin/sh", "-c", _WRAPPER, "specdojo-notify", command, self._output, *limits],
                cwd=self._root,
                env=environment() | _variables(news, self._root.name),
                stdin=message,
                stdout=subprocess.PIPE,
                stderr=self._turn or subprocess.DEVNULL,
                start_new_session=True,
            )
            self._reapers.append(reaper := Thread(target=hook.wait, daemon=True))
            reaper.start()
            self._pass_turn(hook.stdout)

    def _pass_turn(self, turn: IO[bytes] | None) -> None:
        if self._turn:
            self._turn.close()
        self._turn = turn

    def linger(self) -> None:
        """Gives the last hooks a moment, since a container or CI job may end with this command."""
        self._pass_turn(None)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for reaper in self._reapers:
            reaper.join(deadline - time.monotonic())


def last_failure(output: Path) -> str | None:
    """What the last hook printed, if it failed."""
    with suppress(FileNotFoundError):
        text = output.read_text(encoding="utf-8", errors="replace")
        if _FAILED.search(text):
            return "\n".join(filter(str.strip, text.splitlines()[-10:]))
    return None


def _variables(news: News, project: str) -> dict[str, str]:
    word, sentence = _describe(news)
    plain = "".join(character if character.isprintable() else " " for character in f"{project}: {sentence}")
    line = " ".join(plain.split())
    return {
        "SPECDOJO_EVENT": word,
        "SPECDOJO_TASK": getattr(news, "task", ""),
        "SPECDOJO_MESSAGE": _cut(line, _LONGEST_SENTENCE),
    }


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: max(most, 20) - 1] + "…"


def _describe(news: News) -> tuple[str, str]:
    match news:
        case Halted(due_at=due_at) if due_at:
            limit = f": {news.actor} met a limit ({news.kind})" if news.kind else ""
            return "deferred", f"{news.task} is deferred until {local(due_at, news.at)}{limit}"
        case Halted(cause=Cause.QUESTION):
            answer = f"Answer with: specdojo exec unblock {quote(news.task)} --msg '…'"
            return (
                "blocked",
                f"{news.task} asks: {_cut(news.reason, _LONGEST_SENTENCE - 2 * len(answer))} {answer}",
            )
        case Halted():
            limit = f" by a limit ({news.kind})" if news.kind else ""
            return "blocked", f"{news.task} is blocked{limit} and needs you: {news.reason}"
        case Stopped():
            return "deferred", f"{news.task} is deferred: {news.reason}"
        case Resumed():
            return "resumed", f"{news.task} was resumed by {news.by}"
        case Verified():
            return "review", f"{news.task} is ready to review"
        case Held(stall=Stall() as stall):
            # The first tasks to meet it were told of as blocked.
            freed = ", and the tasks that its error had blocked need you no longer"
            return (
                "stalled",
                f"{stall.subject} waits{freed * (stall.fault.cause is Cause.FAILURE)}: {stall.fault.reason}",
            )
        case Cleared():
            return "recovered", f"{subject_of(news.scope)} waits no longer"
        case Unblocked():
            return "deferred", f"{news.task} is deferred until {local(news.due_at or news.at, news.at)}"
        case Completed():
            return "done", f"{news.task} is done"
        case Event():
            return news.type, news.type
        case _:
            totals = ", ".join(
                f"{news[s]} {'to review' if s is State.REVIEW else s}" for s in State if news.get(s)
            )
            return "queue_finished", f"the queue is finished: {totals}"
