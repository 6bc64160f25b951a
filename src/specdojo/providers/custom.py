"""Any other command. It is understood when it ends as a built-in provider would, or with plain HTTP."""

import json
import os
import re
from dataclasses import replace
from typing import override

from specdojo.core.outcome import Cost, Outcome, Verdict, Window
from specdojo.limits.classifier import FinalError
from specdojo.limits.prose import Message, messages
from specdojo.limits.text import plain
from specdojo.limits.wording import http_status
from specdojo.providers import claude, codex, copilot, gemini, opencode
from specdojo.providers.base import Provider
from specdojo.providers.output import Output, Record, Stream, events_in, read_file
from specdojo.providers.verdicts import LONGEST_VERDICT, verdict_in

_BUILT_IN = [module.PROVIDER for module in (claude, codex, copilot, opencode, gemini)]
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception)\b")
_TEST = re.compile(r"\btest_\w|\.(?:test|spec)\.[jt]s|\bAssertion|^[✕✖✗✘×●] [a-z]")
_CHILD_FAILED = re.compile(r"(?i)\bexit(?:ed|[ _]?code| status)\b|\bcommand failed\b|\bfailed\.?$")
_PROVIDERS_EXCEPTION = re.compile(
    r"\b(?:anthropic|openai|litellm|botocore|google|azure)\.[\w.]+:|(?:Quota|Throttling)(?:Error|Exception):|\bAI_\w+Error\b"
)


class Custom(Provider):
    name = "custom"

    @override
    def progress(self, line: str) -> str | None:
        # JSON without a type is no built-in provider's noise, so it may be all that this agent says.
        is_foreign = not any("type" in event for event in events_in(line))
        return (line.rstrip() or None) if is_foreign else super().progress(line)

    @override
    def describe(self, event: Record) -> str:
        return next((text for provider in _BUILT_IN if (text := provider.describe(event))), "")

    @override
    def is_fragment(self, event: Record) -> bool:
        return any(provider.is_fragment(event) for provider in _BUILT_IN)

    @override
    def final_errors(self, run: Output) -> list[FinalError]:
        return _endings(run) if run.exit_code else []

    @override
    def with_exact_evidence(self, outcome: Outcome, run: Output) -> Outcome:
        return claude.PROVIDER.with_exact_evidence(outcome, run)

    @override
    def verdict(self, run: Output) -> Verdict | None:
        written = read_file(run.result, 0, LONGEST_VERDICT + 1) if run.result else b""
        if len(written) > LONGEST_VERDICT:
            return None
        return verdict_in(written.decode(json.detect_encoding(written), "replace"))

    @override
    def implied_verdict(self, run: Output) -> Verdict | None:
        return None if run.result and os.path.lexists(run.result) else Verdict("done", "")

    @override
    def parting_words(self, run: Output) -> list[FinalError]:
        # An event in the middle of text is a quotation.
        return [error for error in _endings(run) if run.stdout.is_events or not error.structured]

    @override
    def cost(self, run: Output) -> Cost:
        costs = (cli.cost(run) for cli in _BUILT_IN if run.stdout.is_events)
        return next((cost for cost in costs if cost != Cost()), Cost())

    @override
    def usage(self, run: Output) -> tuple[Window, ...]:
        return claude.PROVIDER.usage(run)


def _endings(run: Output) -> list[FinalError]:
    """What each stream ends with, the likeliest error first."""
    streams = (run.stderr, run.stdout)
    # Its exit codes are its own, whatever they would mean from a built-in provider.
    views = [replace(run, exit_code=1, stdout=stream, stderr=Stream()) for stream in streams]
    errors = [error for view in views for cli in _BUILT_IN if (error := cli.error_in_events(view))]
    on_stderr, on_stdout = map(_last_message, streams)
    if on_stderr and _names_a_cause(on_stderr):
        on_stdout = None  # the program went on after that, so it was only read or quoted
    last_messages = filter(None, (on_stderr, on_stdout))
    errors += [FinalError(last.text, from_cli=_is_providers_error(last)) for last in last_messages]
    return sorted(errors, key=lambda error: not error.from_cli)


def _last_message(stream: Stream) -> Message | None:
    """Events quote the agent and its tools, so they are not read as text. An API's error body is."""
    events = stream.last_events if stream.ends_in_json else []
    if events and events[0].get("type", "error") != "error":
        return None
    return next(reversed(messages(stream.tail)), None)


def _names_a_cause(message: Message) -> bool:
    """Whether this is an error that says more than that the program which a wrapper ran has failed."""
    return (message.is_error or bool(message.trace)) and not _CHILD_FAILED.search(message.text)


def _is_providers_error(message: Message) -> bool:
    """A crash that speaks of timeouts or limits is the program's own, unless an API's answer caused it."""
    text = plain(message.text)
    if _TEST.search(text):
        return False
    if message.trace or _EXCEPTION.match(text):
        return message.is_error and bool(http_status(text) or _PROVIDERS_EXCEPTION.search(text))
    return message.is_error


PROVIDER = Custom()
