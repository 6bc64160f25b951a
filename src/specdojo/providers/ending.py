"""Weigh a run's exit code, final error and last words, to say how it ended."""

import re
from collections.abc import Mapping
from signal import SIGABRT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGTRAP

from specdojo.core.kinds import Kind
from specdojo.core.outcome import Outcome
from specdojo.limits.classifier import FinalError, judge, judge_by_patterns
from specdojo.limits.openings import is_a_report
from specdojo.limits.prose import Message
from specdojo.providers.base import NO_END, Provider
from specdojo.providers.output import Output
from specdojo.text.printable import one_line

_LONGEST_REASON = 500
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


def ending(provider: Provider, run: Output, patterns: Mapping[str, Kind]) -> Outcome:
    if run.exit_code == 0:
        return _after_exit_0(provider, run, patterns)
    if run.exit_code in _ABORTED and (crash := _OUT_OF_MEMORY.search(run.stderr.tail)):
        return Outcome(kind=Kind.OOM, message=one_line(crash[0]), rule="the agent aborted for lack of memory")
    if provider.was_interrupted(run):
        return _unfinished(NO_END, "the agent was stopped in the middle of its turn")
    errors = provider.final_errors(run)
    if stopped := _STOPPED.get(run.exit_code):
        # Text just breaks off, so its last line could be anything.
        errors = [error for error in errors if error.structured]
    if outcome := _by_patterns(errors, run, patterns) or _by_rules(errors, provider, run):
        return outcome
    kind, how = stopped or (Kind.FAILURE, f"exited with code {run.exit_code}")
    return Outcome(kind=kind, message=f"The agent {how}.", rule="there is no final error, only an exit code")


def _after_exit_0(provider: Provider, run: Output, patterns: Mapping[str, Kind]) -> Outcome:
    """Exit 0 says nothing: some CLIs end so after an error, or in the middle of a reply."""
    errors = provider.final_errors(run)
    # A reply in text mode may quote an error event.
    if events := [error for error in errors if error.structured and run.stdout.is_events]:
        outcome = _by_patterns(events, run, patterns) or _by_rules(events, provider, run)
        return outcome or Outcome(
            kind=Kind.FAILURE, message="The agent failed.", rule="its error has no words"
        )
    cut_short = provider.cut_short(run) if run.stdout.is_events else ""
    verdict = None if cut_short else provider.verdict(run)
    if verdict is None:
        # Without a reply, stderr has the last word. After one, it is only a log.
        logged = errors if cut_short or not run.stdout.tail.strip() else []
        if outcome := _by_patterns(_unquoted([*logged, *provider.parting_words(run)]), run, patterns):
            return outcome
        if (outcome := _by_rules(logged, provider, run)) and (outcome.kind.is_limit or outcome.trouble):
            return outcome
    if cut_short:
        return _unfinished(cut_short, "the run has no proper end")
    rule = "the agent exited with code 0 and no final error"
    return Outcome(kind=Kind.SUCCESS, rule=rule, verdict=verdict or provider.implied_verdict(run))


def _unquoted(said: list[FinalError]) -> list[FinalError]:
    return [words for words in said if not (is_a_report(words.message) or Message(words.message).is_retried)]


def _by_patterns(errors: list[FinalError], run: Output, patterns: Mapping[str, Kind]) -> Outcome | None:
    outcomes = (judge_by_patterns(error, patterns, run.observed_at, run.tz) for error in errors)
    return next(filter(None, outcomes), None)


def _by_rules(errors: list[FinalError], provider: Provider, run: Output) -> Outcome | None:
    outcomes = [judge(error, run.observed_at, run.tz) for error in errors]
    for outcome in outcomes:
        if outcome.kind.is_limit or outcome.trouble:
            return provider.with_exact_evidence(outcome, run)
    return outcomes[0] if outcomes and outcomes[0].message else None


def _unfinished(why: str, rule: str) -> Outcome:
    return Outcome(
        kind=Kind.FAILURE, message=one_line(why[:_LONGEST_REASON]), rule=rule, trouble="unfinished"
    )
