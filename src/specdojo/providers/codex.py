"""Codex. Its 5-hour and weekly limits read the same; only its rollout file tells them apart."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, override
from uuid import UUID

from msgspec.structs import replace

from specdojo.core.kinds import Kind
from specdojo.core.outcome import Cost, Outcome, Window
from specdojo.limits.classifier import LONGEST_SESSION, FinalError
from specdojo.limits.prose import Message
from specdojo.limits.text import visible
from specdojo.limits.times import from_epoch
from specdojo.providers.base import NO_END, Provider, last_words, likeliest, resetting_at
from specdojo.providers.output import Output, Record, Stream, list_at, number_at, text_at, tokens_in, value_at

_ERROR_LINE = re.compile(r"(?:\[[\d:T-]+\] )?(?:ERROR|Error): |■ |memory allocation of")
_TIMESTAMPED_ERROR_LINE = re.compile(r"\[[\d:T-]+\] ERROR: ")
_SESSION_ID = re.compile(r"^session id: (\S+)", re.MULTILINE)
_SHORTEST_TRANSCRIPT = 2000
_TURN_EVENTS = ("turn.started", "turn.completed", "turn.failed")
# These may follow the final message. Any other item is more work.
_ASIDES = ("reasoning", "todo_list", "error")


class Codex(Provider):
    name = "codex"
    cost_is_cumulative = True

    @override
    def conversation_in(self, event: Record) -> str:
        return text_at(event, "thread_id") if event.get("type") == "thread.started" else ""

    @override
    def describe(self, event: Record) -> str:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                return text
            case {"type": "item.started", "item": {"type": "command_execution", "command": str(command)}}:
                return f"Run {command}"
            case {"type": "item.completed", "item": {"type": "file_change"}}:
                return "Edit " + ", ".join(
                    text_at(file, "path") for file in list_at(event, "item", "changes")
                )
            case {"type": "item.started", "item": {"type": "mcp_tool_call", "tool": str(tool)}}:
                return tool
            case {"type": "error", "message": str(message)}:
                return message
            case _:
                return ""

    @override
    def error_in_events(self, run: Output) -> FinalError | None:
        for position, event in enumerate(run.stdout.last_events):
            match event:
                case {"type": "turn.failed"}:
                    return FinalError(text_at(event, "error", "message"), structured=True)
                case {"type": "turn.completed" | "turn.started"}:
                    break
                # Runs that succeed have `error` events too, so one counts only as a failed run's last word.
                case {"type": "error", "message": str(text)} | {
                    "msg": {"type": "error", "message": str(text)}
                }:
                    if position == 0 and run.exit_code == 1 and not Message(text).is_retried:
                        return FinalError(text, structured=True)
        return None

    @override
    def error_in_text(self, run: Output) -> FinalError | None:
        error = last_words(run.stderr)
        if error and _is_transcript(run.stderr) and not _ERROR_LINE.match(error.message):
            error = replace(error, from_cli=False)
        # Early versions wrote the transcript to stdout.
        early = last_words(run.stdout)
        return likeliest(error, early if early and _TIMESTAMPED_ERROR_LINE.match(early.message) else None)

    @override
    def with_exact_evidence(self, outcome: Outcome, run: Output) -> Outcome:
        if outcome.kind not in (Kind.SESSION_LIMIT, Kind.QUOTA_EXHAUSTED):
            return outcome
        if not (spent := _spent(_windows(_token_count(run, "rate_limits")), outcome, run.observed_at)):
            return outcome
        last = max(spent, key=lambda window: (window.used_percent >= 100, window.resets_at, window.length))
        kind = Kind.SESSION_LIMIT if last.length <= LONGEST_SESSION else Kind.QUOTA_EXHAUSTED
        rule = f"Codex's rollout file shows the {last.name} window spent"
        return resetting_at(last.resets_at, replace(outcome, kind=kind, rule=rule))

    @override
    def cut_short(self, run: Output) -> str:
        return "" if run.stdout.last_event(*_TURN_EVENTS).get("type") == "turn.completed" else NO_END

    @override
    def was_interrupted(self, run: Output) -> bool:
        # On SIGTERM it exits 1, as it does after a failure, but leaves its turn open.
        is_open = run.exit_code == 1 and run.stdout.last_event(*_TURN_EVENTS).get("type") == "turn.started"
        return is_open and self.error_in_events(run) is None

    @override
    def reply_in_events(self, run: Output) -> str:
        for event in run.stdout.events_backwards():
            match event.get("type"), text_at(event, "item", "type"):
                case "item.completed", "agent_message":
                    return text_at(event, "item", "text")
                case "item.started" | "item.completed", item if item not in _ASIDES:
                    if not _outlived_the_reply(event, run):
                        break
                case "turn.started" | "omitted", _:
                    break
        return ""

    @override
    def cost(self, run: Output) -> Cost:
        # Cached and reasoning tokens are among these. A turn that failed has figures only in the rollout.
        usage = run.stdout.last_event(*_TURN_EVENTS).get("usage")
        usage = usage or value_at(_token_count(run, "info"), "total_token_usage")
        return Cost(tokens_in([usage], "input_tokens", "output_tokens"))

    @override
    def denied_commands(self, run: Output) -> Iterator[str]:
        for event in run.stdout.events_backwards('"declined"'):
            if text_at(event, "item", "status") == "declined":
                yield text_at(event, "item", "command")

    @override
    def usage(self, run: Output) -> tuple[Window, ...]:
        limits = _token_count(run, "rate_limits")
        if text_at(limits, "limit_id") not in ("", "codex"):  # One model's windows, not the account's.
            return ()
        return tuple(
            Window(window.name, window.used_percent, window.resets_at)
            for window in _windows(limits)
            if window.resets_at > run.observed_at
        )


class _RolloutWindow(NamedTuple):
    length: timedelta
    used_percent: float
    resets_at: datetime

    @property
    def name(self) -> str:
        hours = round(self.length / timedelta(hours=1))
        return {24: "daily", 168: "weekly"}.get(
            hours, f"{hours // 24}-day" if hours > 24 else f"{hours}-hour"
        )


def _outlived_the_reply(event: Record, run: Output) -> bool:
    """Whether `event` ends a command that was left running. Its start tells if it came after the reply."""
    if event["type"] != "item.completed" or not (item := text_at(event, "item", "id")):
        return False
    starts = run.stdout.events_backwards('"item.started"')
    return any(
        start.get("type") == "item.started" and text_at(start, "item", "id") == item for start in starts
    )


def _is_transcript(stderr: Stream) -> bool:
    """In text mode stderr also echoes the prompt, the commands' output and the replies."""
    head = stderr.head[: _SHORTEST_TRANSCRIPT + 1]
    if len(stderr.tail) > _SHORTEST_TRANSCRIPT or stderr.head != stderr.tail:
        return True
    return not {"user", "codex", "exec", "thinking"}.isdisjoint(visible(head).splitlines())


def _windows(limits: object) -> list[_RolloutWindow]:
    windows = []
    for window in (value_at(limits, "primary"), value_at(limits, "secondary")):
        minutes, used = number_at(window, "window_minutes"), number_at(window, "used_percent")
        resets_at = from_epoch(value_at(window, "resets_at"))
        if minutes and minutes < 1e6 and used is not None and resets_at:
            windows.append(_RolloutWindow(timedelta(minutes=minutes), float(used), resets_at))
    return windows


def _spent(windows: list[_RolloutWindow], outcome: Outcome, now: datetime) -> list[_RolloutWindow]:
    """The windows behind `outcome`. The file may repeat old figures, so it must agree with the message."""
    full = [window for window in windows if window.used_percent >= 100 and window.resets_at > now]
    if outcome.reset_at is None:
        return full if "usage limit" in outcome.message else []
    printed = [w for w in windows if abs(w.resets_at - outcome.reset_at) <= timedelta(minutes=1)]
    return printed + full if printed else []


def _token_count(run: Output, figures: str) -> object:
    """The last figures that the rollout file has for this run. A resumed thread has earlier runs' too."""
    if not (path := _rollout_file(run)):
        return None
    payloads = [e.get("payload") for e in Stream.of_file(path).last_events if e.get("type") == "event_msg"]
    for position, payload in enumerate(payloads):
        match text_at(payload, "type"):
            case "token_count" if found := value_at(payload, figures):
                return found
            case "task_started":
                break
            case "task_complete" if position > 0:
                break
    return None


def _rollout_file(run: Output) -> Path | None:
    """Look only in the folders of the days on which the thread can have started."""
    environment = run.environment or {}
    if home := environment.get("CODEX_HOME"):
        sessions = Path(home, "sessions")
    elif home := environment.get("HOME"):
        sessions = Path(home, ".codex", "sessions")
    else:
        return None
    printed = [*map(PROVIDER.conversation_in, run.stdout.first_events), *_SESSION_ID.findall(run.stderr.head)]
    try:
        thread = UUID(next(filter(None, printed), ""))
    except ValueError:
        return None
    started = (from_epoch(thread.time / 1000) if thread.version == 7 else None) or run.observed_at
    for days in (0, -1, 1):  # Folders are named by the local date.
        folder = sessions / f"{started.astimezone(UTC) + timedelta(days=days):%Y/%m/%d}"
        if path := next(folder.glob(f"rollout-*-{thread}.jsonl"), None):
            return path
    return None


PROVIDER = Codex()
