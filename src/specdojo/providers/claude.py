"""Claude Code. API errors go to stdout, and only `rate_limit_event` has the exact reset."""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import override

from msgspec.structs import replace

from specdojo.core.kinds import Kind
from specdojo.core.outcome import Cost, Outcome, Verdict, Window
from specdojo.limits.classifier import FinalError, kind_of_unnamed_window
from specdojo.limits.resets import is_believable
from specdojo.limits.times import from_epoch
from specdojo.providers.base import (
    NO_END,
    TOKEN_LIMIT,
    Provider,
    last_words,
    likeliest,
    resetting_at,
    tool_call,
)
from specdojo.providers.output import (
    Output,
    Record,
    is_a_subagents,
    list_at,
    number_at,
    status_at,
    text_at,
    tokens_in,
    value_at,
    values_at,
)
from specdojo.providers.verdicts import verdict_of

_STATUS_OF_ERROR = {
    "authentication_failed": 401,
    "billing_error": 402,
    "rate_limit": 429,
    "overloaded": 529,
}
_FILE_OF_EDIT = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
_ERROR_CODES = ("api_error", "api_error_type", "startup_failure_reason", "terminal_reason")
_SHELLS = ("Bash", "PowerShell")
_MODELS_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_RUNS_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_WINDOW_NAMES = {"five_hour": "5-hour", "seven_day": "weekly"}


class Claude(Provider):
    name = "claude"
    presets_conversation = True
    cost_is_cumulative = True

    @override
    def conversation_in(self, event: Record) -> str:
        return text_at(event, "session_id")

    @override
    def describe(self, event: Record) -> str:
        match event:
            case {"type": "assistant"}:
                return " ".join(map(_describe_block, list_at(event, "message", "content")))
            case {"type": "system", "subtype": "api_retry"}:
                return f"Retrying after an error ({text_at(event, 'error')})"
            case {"type": "system", "subtype": "permission_denied"}:
                return text_at(event, "message")
            case {"type": "result"}:
                return _listed_errors(event)
            case _:
                return ""

    @override
    def error_in_events(self, run: Output) -> FinalError | None:
        # A subagent's limit doesn't stop the run, and a background one adds an earlier result.
        events = [event for event in run.stdout.last_events if not is_a_subagents(event)]
        result = next((event for event in events if event.get("type") == "result"), None)
        turn = next((event for event in events if event.get("type") in ("assistant", "user")), None)
        api_error = _api_error(turn) if turn else None
        if result is None:
            return api_error if run.exit_code else None
        subtype = text_at(result, "subtype")
        if not result.get("is_error") and not subtype.startswith("error"):
            return None
        if subtype.startswith("error_max"):  # Here `result`, if any, is the agent's last reply.
            return FinalError(_listed_errors(result) or subtype, details=subtype, structured=True)
        message = text_at(result, "result") or _listed_errors(result)
        if not message and api_error:
            return api_error
        codes = (text_at(result, key) for key in _ERROR_CODES)
        same_error = api_error if api_error and api_error.message == message else None
        return FinalError(
            message or subtype,
            details=" ; ".join(codes),
            status=status_at(result, "api_error_status") or (same_error.status if same_error else None),
            structured=True,
        )

    @override
    def error_in_text(self, run: Output) -> FinalError | None:
        return likeliest(last_words(run.stderr), None if run.stdout.ends_in_json else last_words(run.stdout))

    @override
    def with_exact_evidence(self, outcome: Outcome, run: Output) -> Outcome:
        info = _last_limit_info(run)
        # "Rejected" also shows on a plain 429, and while overage pays for the run.
        if text_at(info, "status") != "rejected" or value_at(info, "isUsingOverage"):
            return outcome
        if not _may_be_a_usage_limit(outcome, run):
            return outcome
        resets_at = from_epoch(value_at(info, "resetsAt") or value_at(info, "overageResetsAt"))
        if resets_at and not is_believable(resets_at, run.observed_at):
            resets_at = None
        window = text_at(info, "rateLimitType")
        if window == "five_hour":
            outcome = replace(outcome, kind=Kind.SESSION_LIMIT, model_only=False)
        elif window.startswith("seven_day"):
            outcome = replace(outcome, kind=Kind.QUOTA_EXHAUSTED, model_only=window != "seven_day")
        elif resets_at is None:
            return outcome
        elif outcome.kind is Kind.RATE_LIMIT or (outcome.reset_at is None and window != "overage"):
            outcome = replace(outcome, kind=kind_of_unnamed_window(resets_at, run.observed_at))
        outcome = replace(outcome, rule=f"Claude's rate_limit_event rejects the {window or 'usage'} window")
        return resetting_at(resets_at, outcome) if resets_at else outcome

    @override
    def cut_short(self, run: Output) -> str:
        last = run.stdout.last_event("result", "assistant", "user", "omitted")
        if last.get("type") not in ("result", "omitted"):
            return NO_END
        return TOKEN_LIMIT if last.get("stop_reason") == "max_tokens" else ""

    @override
    def verdict(self, run: Output) -> Verdict | None:
        structured = run.stdout.last_event("result", "omitted").get("structured_output")
        return super().verdict(run) if structured is None else verdict_of(structured)

    @override
    def reply_in_events(self, run: Output) -> str:
        return text_at(run.stdout.last_event("result", "omitted"), "result")

    @override
    def cost(self, run: Output) -> Cost:
        result = next(_results(run), {})
        if result.get("startup_failure_reason"):  # Its zeros are not the conversation's total.
            return Cost()
        # `usage` leaves out subagents and earlier runs, so it is only the least that was used.
        tokens = tokens_in(values_at(result, "modelUsage"), *_MODELS_TOKENS)
        return Cost(
            tokens or tokens_in([result.get("usage")], *_RUNS_TOKENS), number_at(result, "total_cost_usd")
        )

    @override
    def denied_commands(self, run: Output) -> Iterator[str]:
        for result in _results(run):
            for denial in reversed(list_at(result, "permission_denials")):
                if text_at(denial, "tool_name") in _SHELLS:
                    yield text_at(denial, "tool_input", "command")

    @override
    def denied_edits(self, run: Output) -> tuple[str, ...]:
        result = next(_results(run), None)
        files = (
            text_at(denial, "tool_input", key)
            for denial in list_at(result, "permission_denials")
            if (key := _FILE_OF_EDIT.get(text_at(denial, "tool_name")))
        )
        return tuple(dict.fromkeys(files))

    @override
    def usage(self, run: Output) -> tuple[Window, ...]:
        info = _last_limit_info(run) or _last_limit_info(run, at_the_start=True)
        windows = []
        for key, name in _WINDOW_NAMES.items():
            named = info if text_at(info, "rateLimitType") == key else None
            window = value_at(info, "unifiedWindows", key) or named
            used = 1 if text_at(window, "status") == "rejected" else number_at(window, "utilization")
            if used is not None:
                windows.append(Window(name, round(100.0 * used, 1), from_epoch(value_at(window, "resetsAt"))))
        return tuple(windows)


def _results(run: Output) -> Iterator[Record]:
    events = run.stdout.events_backwards('"result"')
    return (event for event in events if event.get("type") == "result" and not is_a_subagents(event))


def _last_limit_info(run: Output, *, at_the_start: bool = False) -> object:
    events = reversed(run.stdout.first_events) if at_the_start else run.stdout.last_events
    return next((e.get("rate_limit_info") for e in events if e.get("type") == "rate_limit_event"), None)


def _may_be_a_usage_limit(outcome: Outcome, run: Output) -> bool:
    if outcome.kind is not Kind.RATE_LIMIT:
        return outcome.kind in (Kind.SESSION_LIMIT, Kind.QUOTA_EXHAUSTED)
    # Some versions call any 429 a rate limit. But a rejection that the run outlived is not this one.
    since = takewhile(lambda event: event.get("type") != "rate_limit_event", run.stdout.last_events)
    outlived = any(event.get("type") == "assistant" and not event.get("error") for event in since)
    return not outlived and "not your usage limit" not in outcome.message


def _api_error(event: Record) -> FinalError | None:
    """The error that Claude Code reports in the guise of an assistant's message."""
    if event["type"] != "assistant" or not (code := text_at(event, "error")):
        return None
    message = " ".join(text_at(block, "text") for block in list_at(event, "message", "content"))
    return FinalError(message, text_at(event, "api_error"), _STATUS_OF_ERROR.get(code), structured=True)


def _listed_errors(result: Record) -> str:
    """The error that ended the run comes first. The rest were logged along the way."""
    return next((error for error in list_at(result, "errors") if isinstance(error, str)), "")


def _describe_block(block: object) -> str:
    if text_at(block, "type") == "tool_use":
        name, arguments = text_at(block, "name"), value_at(block, "input")
        if name == "StructuredOutput" and verdict_of(arguments):
            return f"\n{json.dumps(arguments)}"  # as the other CLIs give a verdict
        return tool_call(name, arguments)
    return text_at(block, "text")


PROVIDER = Claude()
