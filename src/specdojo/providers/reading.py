"""Read a finished run: how it ended, and which conversation to resume."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from signal import SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGTRAP
from types import MappingProxyType

from msgspec.structs import replace

from specdojo import providers
from specdojo.core.kinds import Kind
from specdojo.core.outcome import Outcome
from specdojo.errors import InputError
from specdojo.limits.classifier import judge, judge_by_patterns
from specdojo.providers.base import Provider
from specdojo.providers.output import Output, Stream
from specdojo.text.printable import one_line

_LONGEST_MESSAGE = 500
_NO_PATTERNS: Mapping[str, Kind] = MappingProxyType({})
_CONVERSATION_ID = re.compile(r"[A-Za-z0-9][\w-]{0,127}", re.ASCII)
# Node's and Rust's last words, before a dump of any length.
_OUT_OF_MEMORY = re.compile(r"(?m)^(?:FATAL ERROR: .{0,200}out of memory|memory allocation of \d+ .{0,20})")
_ABORTED = (-SIGABRT, 128 + SIGABRT, -SIGTRAP, 128 + SIGTRAP)
# A run that was stopped from outside. Shells report a signal as 128 + n, Python as -n.
_STOPPED = {
    124: (Kind.TIMEOUT, "timed out (exit code 124)"),
    **{
        code: (kind, f"{cause} ({signal.name})")
        for signal, kind, cause in [
            (SIGKILL, Kind.OOM, "was killed, as happens when memory runs out"),
            *((signal, Kind.FAILURE, "was stopped") for signal in (SIGHUP, SIGINT, SIGQUIT, SIGTERM)),
        ]
        for code in (-signal, 128 + signal)
    },
}


def classify(
    provider: str,
    *,
    exit_code: int,
    stdout: str,
    stderr: str,
    observed_at: datetime,
    tz: tzinfo,
    limit_patterns: Mapping[str, Kind] = _NO_PATTERNS,
) -> Outcome:
    """Say how a run ended: in success, in failure, or at a limit, and when that limit resets.

    Args:
        provider: claude, codex, gemini, copilot, opencode or custom.
        exit_code: the process's exit code.
        stdout: what it wrote there, as text or JSON events. Only the two ends are read.
        stderr: likewise.
        observed_at: when it ended. Delays count from here.
        tz: its time zone, in which it printed any time that names none.
        limit_patterns: regular expressions for the final error, each with the kind that it means.

    Raises:
        InputError: the provider is unknown, `observed_at` has no zone, or a pattern is invalid.
    """
    run = Output(
        exit_code=exit_code,
        stdout=Stream.of_text(stdout),
        stderr=Stream.of_text(stderr),
        observed_at=_in_utc(observed_at),
        tz=tz,
    )
    outcome = _read(providers.get(provider), run, limit_patterns)
    return replace(outcome, message=outcome.message[:_LONGEST_MESSAGE])


def classify_files(
    provider: str,
    *,
    exit_code: int,
    stdout: Path,
    stderr: Path,
    observed_at: datetime,
    tz: tzinfo,
    environment: Mapping[str, str],
    limit_patterns: Mapping[str, Kind] = _NO_PATTERNS,
) -> Outcome:
    """Like `classify`, from files, and with the CLI's own records, found through its `environment`.

    The message may run to a few thousand characters, so that secrets can be redacted before it is cut.
    """
    run = Output(
        exit_code=exit_code,
        stdout=Stream.of_file(stdout),
        stderr=Stream.of_file(stderr),
        observed_at=_in_utc(observed_at),
        tz=tz,
        environment=environment,
    )
    return _read(providers.get(provider), run, limit_patterns)


def conversation_of(provider: str, stdout: Path, preset: str) -> str | None:
    """The id with which to resume a run, finished or killed, or None if it can't be resumed.

    `preset` is the id that the run was offered or resumed with.
    """
    if provider not in providers.NAMES:
        return None
    cli, stream = providers.get(provider), Stream.of_file(stdout)
    printed = map(cli.conversation_in, [*stream.first_events, *stream.last_events])
    fallback = preset if cli.presets_conversation else None
    return next(filter(_CONVERSATION_ID.fullmatch, printed), fallback)


def _read(provider: Provider, run: Output, patterns: Mapping[str, Kind]) -> Outcome:
    outcome = _ending(provider, run, patterns)
    return replace(outcome, denied=provider.denied_edits(run), usage=provider.usage(run))


def _ending(provider: Provider, run: Output, patterns: Mapping[str, Kind]) -> Outcome:
    if run.exit_code in _ABORTED and (crash := _OUT_OF_MEMORY.search(run.stderr.tail)):
        return Outcome(kind=Kind.OOM, message=one_line(crash[0]), rule="the agent aborted for lack of memory")
    errors = provider.final_errors(run)
    if run.exit_code == 0:
        # Some versions exit 0 after an error event. But a reply in text mode may quote such an event.
        errors = [error for error in errors if error.structured and run.stdout.is_all_json]
        if not errors:
            return Outcome(kind=Kind.SUCCESS, rule="the agent exited with code 0 and no final error")
    if stopped := _STOPPED.get(run.exit_code):
        # Text just breaks off, so its last line could be anything.
        errors = [error for error in errors if error.structured]

    for error in errors:
        if outcome := judge_by_patterns(error, patterns, run.observed_at, run.tz):
            return outcome
    outcomes = [judge(error, run.observed_at, run.tz) for error in errors]
    for outcome in outcomes:
        if outcome.kind.is_limit or outcome.trouble:
            return provider.with_exact_evidence(outcome, run)
    if outcomes and outcomes[0].message:
        return outcomes[0]
    kind, ending = stopped or (Kind.FAILURE, f"exited with code {run.exit_code}")
    return Outcome(
        kind=kind, message=f"The agent {ending}.", rule="there is no final error, only an exit code"
    )


def _in_utc(observed_at: datetime) -> datetime:
    if observed_at.utcoffset() is None:
        raise InputError("observed_at has no time zone. Pass an aware datetime, such as datetime.now(UTC).")
    return observed_at.astimezone(UTC)
