"""Gemini CLI. Its exit code is the HTTP status modulo 256, and stderr also logs every retry."""

import re
from collections.abc import Sequence
from typing import override

from specdojo.limits.classifier import FinalError
from specdojo.limits.prose import messages
from specdojo.providers.base import Provider, tool_call, unless_given
from specdojo.providers.output import Output, Record, status_at, text_at

_STATUS_OF_EXIT_CODE = {41: 401} | {status % 256: status for status in (401, 402, 429, 500, 502, 503, 504)}
_REPORT_NOTICE = re.compile(r"^Error when talking to Gemini API(?: Full report available at: \S+)?\s*")
_STATUS_IN_TRACE = re.compile(r"\b(?:status|code): ([45]\d\d)\b")
# Sandbox, settings, turn limit and tool errors: whatever stderr logged before, these ended the run.
_OWN_EXIT_CODES = (44, 52, 53, 54)


class Gemini(Provider):
    name = "gemini"
    executable = "gemini"
    login_hint = "Run `gemini` and choose how to sign in, or set GEMINI_API_KEY."
    presets_conversation = True

    @override
    def arguments(self, extra: Sequence[str], *, conversation: str, resume: bool) -> list[str]:
        return [
            *unless_given(extra, ["--skip-trust"]),
            *unless_given(extra, ["--approval-mode", "auto_edit"], "--yolo", "-y"),
            *unless_given(extra, ["-o", "stream-json"], "--output-format"),
            *([f"--resume={conversation}"] if resume else ["--session-id", conversation]),
            *extra,
        ]

    @override
    def conversation_in(self, event: Record) -> str:
        return text_at(event, "session_id")

    @override
    def describe(self, event: Record) -> str:
        match event:
            case {"type": "message", "role": "assistant"}:
                return text_at(event, "content")
            case {"type": "tool_use"}:
                return tool_call(text_at(event, "tool_name"), event.get("parameters"))
            case {"type": "error" | "result"}:
                return text_at(event, "message") or text_at(event, "error", "message")
            case _:
                return ""

    @override
    def error_in_events(self, run: Output) -> FinalError | None:
        # `-o json` prints one object with no type: on stderr if it is an error.
        documents = [*run.stdout.last_events[:1], *(run.stderr.last_events[:1] if run.exit_code else [])]
        results = [event for event in run.stdout.last_events if event.get("type") == "result"]
        for event in results[:1] or [document for document in documents if "type" not in document]:
            if message := text_at(event, "error", "message"):
                status = status_at(event, "error", "code") or _STATUS_OF_EXIT_CODE.get(run.exit_code)
                details = f"{text_at(event, 'error', 'type')} ; {text_at(event, 'error', 'status')}"
                return FinalError(message, details, status, structured=True)
        return None

    @override
    def error_in_text(self, run: Output) -> FinalError | None:
        if not (found := messages(run.stderr.tail)):
            return None
        last = found[-1]
        traced = _STATUS_IN_TRACE.search(last.trace)
        status = int(traced[1]) if traced else _STATUS_OF_EXIT_CODE.get(run.exit_code)
        gave_up = last.text.endswith("Max attempts reached") or run.exit_code in _STATUS_OF_EXIT_CODE
        return FinalError(
            _REPORT_NOTICE.sub("", last.text) or last.text,
            status=status,
            from_cli=(last.is_error or gave_up) and run.exit_code not in _OWN_EXIT_CODES,
        )


PROVIDER = Gemini()
