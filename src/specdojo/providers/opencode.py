"""opencode. It relays any backend's error, with the response's status, headers and body."""

from collections.abc import Sequence
from typing import override

from specdojo.limits.classifier import FinalError
from specdojo.providers.base import Provider, tool_call, unless_given
from specdojo.providers.output import Output, Record, status_at, text_at, value_at


class Opencode(Provider):
    name = "opencode"
    executable = "opencode"
    login_hint = "Run `opencode auth login`."

    @override
    def arguments(self, extra: Sequence[str], *, conversation: str, resume: bool) -> list[str]:
        return [
            "run",
            *unless_given(extra, ["--pure"], "--no-pure"),
            *unless_given(extra, ["--format", "json"]),
            *([f"--session={conversation}"] if resume else []),
            *extra,
        ]

    @override
    def conversation_in(self, event: Record) -> str:
        return text_at(event, "sessionID")

    @override
    def describe(self, event: Record) -> str:
        match event.get("type"):
            case "text":
                return text_at(event, "part", "text")
            case "tool_use":
                return tool_call(text_at(event, "part", "tool"), value_at(event, "part", "state", "input"))
            case "error":
                return text_at(event, "error", "data", "message")
            case _:
                return ""

    @override
    def error_in_events(self, run: Output) -> FinalError | None:
        for event in run.stdout.last_events:
            match event:
                case {"type": "error", "error": {"name": str(name)} as error}:
                    return _final_error(name, error.get("data"))
                case {"type": "text" | "tool_use" | "step_start"}:
                    break  # It recovered from any earlier error.
        return None


def _final_error(name: str, data: object) -> FinalError:
    status = status_at(data, "statusCode")
    # Every response says when its bucket refills, but that is the limit's end only on a 429.
    wanted = ["retry-after-ms", "retry-after", *(["x-ratelimit-reset"] if status == 429 else [])]
    headers = [f"{key}: {value}" for key in wanted if (value := text_at(data, "responseHeaders", key))]
    details = " ; ".join([name, *headers, text_at(data, "responseBody")])
    return FinalError(text_at(data, "message"), details, status, structured=True)


PROVIDER = Opencode()
