"""Read a finished run: how it ended, and which conversation to resume."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from itertools import islice
from pathlib import Path
from types import MappingProxyType

from msgspec.structs import replace

from specdojo import providers
from specdojo.core.kinds import Kind
from specdojo.core.outcome import Cost, Outcome
from specdojo.errors import InputError
from specdojo.providers.base import Provider
from specdojo.providers.ending import ending
from specdojo.providers.output import Output, Stream
from specdojo.text.printable import printable

_LONGEST_MESSAGE = 500
_LONGEST_COMMAND = 4_000
_MOST_COMMANDS = 200
_NO_PATTERNS: Mapping[str, Kind] = MappingProxyType({})
_CONVERSATION_ID = re.compile(r"[A-Za-z0-9][\w-]{0,127}", re.ASCII)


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
        stdout: what it wrote there, as text or JSON events.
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
    result: Path | None = None,
) -> Outcome:
    """Like `classify`, from files, and with the CLI's own records, found through its `environment`.

    `result` is the file in which a custom agent may have left its verdict.
    The message may run to a few thousand characters, so that secrets can be redacted before it is cut.
    """
    run = Output(
        exit_code=exit_code,
        stdout=Stream.of_file(stdout),
        stderr=Stream.of_file(stderr),
        observed_at=_in_utc(observed_at),
        tz=tz,
        environment=environment,
        folder=stdout.parent,
        result=result,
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


def was_interrupted(provider: str, *, exit_code: int, stdout: Path) -> bool:
    """Whether a CLI that doesn't show it in its exit code was told to stop. Codex exits 1 on SIGTERM."""
    run = Output(
        exit_code=exit_code,
        stdout=Stream.of_file(stdout),
        stderr=Stream(),
        observed_at=datetime.now(UTC),
        tz=UTC,
    )
    return providers.get(provider).was_interrupted(run)


def _read(provider: Provider, run: Output, patterns: Mapping[str, Kind]) -> Outcome:
    cost = provider.cost(run)
    commands = (command[:_LONGEST_COMMAND] for command in provider.denied_commands(run) if command)
    last_commands = [printable(command) for command in islice(commands, _MOST_COMMANDS)]
    return replace(
        ending(provider, run, patterns),
        denied=provider.denied_edits(run),
        denied_commands=tuple(dict.fromkeys(reversed(last_commands))),
        cost=cost,
        cost_is_cumulative=provider.cost_is_cumulative and cost != Cost(),
        usage=provider.usage(run),
    )


def _in_utc(observed_at: datetime) -> datetime:
    if observed_at.utcoffset() is None:
        raise InputError("observed_at has no time zone. Pass an aware datetime, such as datetime.now(UTC).")
    return observed_at.astimezone(UTC)
