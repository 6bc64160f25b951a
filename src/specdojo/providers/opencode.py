"""opencode. It relays any backend's error, with the response's status, headers and body."""

from collections.abc import Iterator
from typing import override

from specdojo.core.outcome import Cost
from specdojo.limits.classifier import FinalError
from specdojo.providers.base import NO_END, TOKEN_LIMIT, Provider, tool_call
from specdojo.providers.output import Output, Record, number_at, status_at, text_at, tokens_in, value_at

_TOKENS = ("input", "output", "reasoning", "cache.read", "cache.write")
_DENIED = ("The user has specified a rule", "The user rejected permission")


class Opencode(Provider):
    name = "opencode"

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

    @override
    def cut_short(self, run: Output) -> str:
        last = run.stdout.last_event("step_start", "step_finish")
        return {"stop": "", "length": TOKEN_LIMIT}.get(text_at(last, "part", "reason"), NO_END)

    @override
    def reply_in_events(self, run: Output) -> str:
        last = run.stdout.last_event("text", "tool_use", "step_start", "omitted")
        return text_at(last, "part", "text")

    @override
    def cost(self, run: Output) -> Cost:
        tokens = dollars = None
        for event in run.stdout.events_backwards('"step_finish"'):
            if event.get("type") != "step_finish":
                continue
            if (used := tokens_in([value_at(event, "part", "tokens")], *_TOKENS)) is not None:
                tokens = (tokens or 0) + used
            if (spent := number_at(event, "part", "cost")) is not None:
                dollars = round((dollars or 0) + spent, 10)
        return Cost(tokens, dollars)

    @override
    def denied_commands(self, run: Output) -> Iterator[str]:
        for event in run.stdout.events_backwards("The user "):
            state = value_at(event, "part", "state")
            if text_at(state, "error").removeprefix("Error: ").startswith(_DENIED):
                yield text_at(state, "input", "command")


def _final_error(name: str, data: object) -> FinalError:
    status = status_at(data, "statusCode")
    # Every response says when its bucket refills, but that is the limit's end only on a 429.
    wanted = ["retry-after-ms", "retry-after", *(["x-ratelimit-reset"] if status == 429 else [])]
    headers = [f"{key}: {value}" for key in wanted if (value := text_at(data, "responseHeaders", key))]
    details = " ; ".join([name, *headers, text_at(data, "responseBody")])
    return FinalError(text_at(data, "message"), details, status, structured=True)


PROVIDER = Opencode()
