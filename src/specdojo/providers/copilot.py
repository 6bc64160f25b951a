"""GitHub Copilot CLI. It calls billing errors rate limits too, so the message matters more than the type."""

import re
from collections.abc import Iterator
from typing import override

from specdojo.core.outcome import Cost
from specdojo.limits.classifier import FinalError
from specdojo.limits.prose import messages
from specdojo.providers.base import NO_END, Provider, last_words, likeliest, tool_call
from specdojo.providers.output import (
    Output,
    Record,
    events_in,
    is_a_subagents,
    list_at,
    read_file,
    status_at,
    text_at,
    tokens_in,
    value_at,
    values_at,
)

USAGE_FILE = "usage.json"
_LONGEST_USAGE = 1024 * 1024
_STATUS_OF_ERROR = {"authentication": 401, "quota": 402, "rate_limit": 429}
# On stdout a cross also marks a tool call that failed.
_ERROR_ON_STDOUT = re.compile(r"[✗×✘] (?:Model call failed|Execution failed|Sorry, you|You['’]ve|[45]\d\d )")


class Copilot(Provider):
    name = "copilot"
    presets_conversation = True
    cost_is_cumulative = True

    @override
    def conversation_in(self, event: Record) -> str:
        return text_at(event, "sessionId") if event.get("type") == "result" else ""

    @override
    def describe(self, event: Record) -> str:
        match event.get("type"):
            case "assistant.message":
                return text_at(event, "data", "content")
            case "tool.execution_start":
                return tool_call(text_at(event, "data", "toolName"), value_at(event, "data", "arguments"))
            case "session.error":
                return text_at(event, "data", "message")
            case _:
                return ""

    @override
    def error_in_events(self, run: Output) -> FinalError | None:
        for event in run.stdout.last_events:
            match event:
                case _ if is_a_subagents(event):
                    continue
                case {"type": "session.error", "data": error}:
                    by_type = _STATUS_OF_ERROR.get(text_at(error, "errorType"))
                    status = status_at(error, "statusCode") or by_type
                    code = text_at(error, "errorCode")
                    return FinalError(text_at(error, "message"), code, status, structured=True)
                case {"type": "result", "exitCode": 0} | {
                    "type": "assistant.message" | "tool.execution_start"
                }:
                    break  # It recovered from any earlier error.
        return None

    @override
    def error_in_text(self, run: Output) -> FinalError | None:
        printed = last_words(run.stdout)
        on_stdout = printed if printed and _ERROR_ON_STDOUT.match(printed.message) else None
        if not (found := messages(run.stderr.tail)):
            return on_stdout
        last = found[-1]
        is_crossed = last.text.startswith(("✗", "×", "✘")) and not last.is_retried
        return likeliest(FinalError(last.text, from_cli=last.is_error or is_crossed), on_stdout)

    @override
    def cut_short(self, run: Output) -> str:
        result = run.stdout.last_event("result")
        return "" if result and not result.get("exitCode") else NO_END

    @override
    def reply_in_events(self, run: Output) -> str:
        last = run.stdout.last_event("assistant.message", "tool.execution_start", "user.message", "omitted")
        is_reply = last.get("type") == "assistant.message" and not list_at(last, "data", "toolRequests")
        return text_at(last, "data", "content") if is_reply else ""

    @override
    def cost(self, run: Output) -> Cost:
        usage = read_file(run.folder / USAGE_FILE, 0, _LONGEST_USAGE) if run.folder else b""
        records = events_in(usage.decode(errors="replace"))
        models = [model for record in records for model in values_at(record, "modelMetrics")]
        return Cost(tokens_in(models, "usage.inputTokens", "usage.outputTokens"))

    @override
    def denied_commands(self, run: Output) -> Iterator[str]:
        denied = set()
        for event in run.stdout.events_backwards('"tool.execution_'):
            call = text_at(event, "data", "toolCallId")
            if text_at(event, "data", "error", "code") == "denied":
                denied.add(call)
            elif event.get("type") == "tool.execution_start" and call in denied:
                denied.remove(call)
                yield text_at(event, "data", "arguments", "command")


PROVIDER = Copilot()
