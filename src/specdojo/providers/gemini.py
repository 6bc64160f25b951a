"""Gemini CLI. Its exit code is the HTTP status modulo 256, and stderr also logs every retry."""

import re
from collections.abc import Iterator
from typing import override

from specdojo.core.outcome import Cost
from specdojo.limits.classifier import FinalError
from specdojo.limits.prose import messages
from specdojo.providers.base import NO_END, Provider, tool_call
from specdojo.providers.output import Output, Record, status_at, text_at, tokens_in, values_at
from specdojo.providers.verdicts import LONGEST_VERDICT

_STATUS_OF_EXIT_CODE = {41: 401} | {status % 256: status for status in (401, 402, 429, 500, 502, 503, 504)}
_REPORT_NOTICE = re.compile(r"^Error when talking to Gemini API(?: Full report available at: \S+)?\s*")
_STATUS_IN_TRACE = re.compile(r"\b(?:status|code): ([45]\d\d)\b")
# Sandbox, settings, turn limit and tool errors: whatever stderr logged before, these ended the run.
_OWN_EXIT_CODES = (44, 52, 53, 54)
_DENIED = re.compile(r"policy_violation|tool_not_registered|.{0,200}denied by policy")


class Gemini(Provider):
    name = "gemini"
    presets_conversation = True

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
    def is_fragment(self, event: Record) -> bool:
        return event.get("type") == "message" and event.get("delta") is True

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

    @override
    def cut_short(self, run: Output) -> str:
        if not (result := run.stdout.last_event("result")):
            return NO_END
        if result.get("status") == "error":  # The reply was empty or blocked.
            return text_at(run.stdout.last_event("error"), "message") or NO_END
        return ""

    @override
    def final_message(self, run: Output) -> str:
        return text_at(_document(run), "response") or super().final_message(run)

    @override
    def reply_in_events(self, run: Output) -> str:
        deltas, length = [], 0
        for event in run.stdout.events_backwards():
            match event:
                case {"type": "message", "role": "assistant", "content": str(delta)} if delta:
                    deltas.append(delta)
                    if (length := length + len(delta)) > LONGEST_VERDICT:
                        break
                case {"type": "tool_use" | "tool_result" | "omitted"} | {"type": "message", "role": "user"}:
                    break
        return "".join(reversed(deltas))

    @override
    def cost(self, run: Output) -> Cost:
        if document := _document(run):
            return Cost(tokens_in(values_at(document, "stats", "models"), "tokens.total"))
        stats = [run.stdout.last_event("result").get("stats")]
        # Only the total has the tokens spent on thinking.
        return Cost(tokens_in(stats, "total_tokens") or tokens_in(stats, "input_tokens", "output_tokens"))

    @override
    def denied_commands(self, run: Output) -> Iterator[str]:
        denied = set()
        for event in run.stdout.events_backwards('"tool_id"'):
            call = text_at(event, "tool_id")
            if any(_DENIED.match(text_at(event, "error", key)) for key in ("type", "message")):
                denied.add(call)
            elif event.get("type") == "tool_use" and call in denied:
                denied.remove(call)
                yield text_at(event, "parameters", "command")


def _document(run: Output) -> Record:
    """The one object that `-o json` prints."""
    last = next(iter(run.stdout.last_events), {})
    is_document = "type" not in last and ("response" in last or "stats" in last)
    return last if is_document and run.stdout.head.startswith("{") else {}


PROVIDER = Gemini()
