"""GitHub Copilot CLI. It calls billing errors rate limits too, so the message matters more than the type."""

import re
from collections.abc import Sequence
from typing import override

from specdojo.limits.classifier import FinalError
from specdojo.limits.prose import messages
from specdojo.providers.base import Provider, last_words, likeliest, tool_call, unless_given
from specdojo.providers.output import Output, Record, status_at, text_at, value_at

_STATUS_OF_ERROR = {"authentication": 401, "quota": 402, "rate_limit": 429}
# On stdout a cross also marks a tool call that failed.
_ERROR_ON_STDOUT = re.compile(r"[✗×✘] (?:Model call failed|Execution failed|Sorry, you|You['’]ve|[45]\d\d )")


class Copilot(Provider):
    name = "copilot"
    executable = "copilot"
    login_hint = "Run `copilot login`, or set COPILOT_GITHUB_TOKEN."
    presets_conversation = True

    @override
    def arguments(self, extra: Sequence[str], *, conversation: str, resume: bool) -> list[str]:
        return [
            "--allow-tool=write",  # May be repeated, so the user's own add to it.
            *unless_given(extra, ["--output-format", "json"]),
            *([f"--resume={conversation}"] if resume else ["--session-id", conversation]),
            *extra,
        ]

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


PROVIDER = Copilot()
