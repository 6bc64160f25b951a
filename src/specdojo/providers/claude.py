"""Claude Code. API errors go to stdout, and only `rate_limit_event` has the exact reset."""

from collections.abc import Sequence
from itertools import takewhile
from types import MappingProxyType
from typing import override

from msgspec.structs import replace

from specdojo.core.kinds import Kind
from specdojo.core.outcome import Outcome, Window
from specdojo.limits.classifier import FinalError, kind_of_unnamed_window
from specdojo.limits.resets import is_believable
from specdojo.limits.times import from_epoch
from specdojo.providers.base import Provider, last_words, likeliest, resetting_at, tool_call, unless_given
from specdojo.providers.output import Output, Record, list_at, number_at, status_at, text_at, value_at

_STATUS_OF_ERROR = {
    "authentication_failed": 401,
    "billing_error": 402,
    "rate_limit": 429,
    "overloaded": 529,
}
_FILE_OF_EDIT = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
_WINDOW_NAMES = {"five_hour": "5-hour", "seven_day": "weekly"}


class Claude(Provider):
    name = "claude"
    executable = "claude"
    login_hint = "Run `claude` and enter /login, or set ANTHROPIC_API_KEY."
    # With its watchdog on, Claude sleeps through a limit and keeps the slot for hours.
    environment = MappingProxyType({"CLAUDE_CODE_RETRY_WATCHDOG": "0"})
    presets_conversation = True

    @override
    def arguments(self, extra: Sequence[str], *, conversation: str, resume: bool) -> list[str]:
        return [
            *unless_given(extra, ["-p"], "--print"),
            *unless_given(extra, ["--output-format", "stream-json"]),
            *unless_given(extra, ["--verbose"]),
            *unless_given(extra, ["--permission-mode", "acceptEdits"], "--dangerously-skip-permissions"),
            *unless_given(extra, ["--permission-prompts", "none"], "--permission-prompt-tool"),
            *["--resume" if resume else "--session-id", conversation],
            *extra,
        ]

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
        events = [event for event in run.stdout.last_events if not event.get("parent_tool_use_id")]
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
        codes = (text_at(result, key) for key in ("api_error", "api_error_type", "startup_failure_reason"))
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
    def denied_edits(self, run: Output) -> tuple[str, ...]:
        result = next((event for event in run.stdout.last_events if event.get("type") == "result"), None)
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
        return tool_call(text_at(block, "name"), value_at(block, "input"))
    return text_at(block, "text")


PROVIDER = Claude()
