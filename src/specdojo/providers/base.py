"""What specdojo needs to know about an agent's CLI, and what most CLIs have in common."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from types import MappingProxyType

from msgspec.structs import replace

from specdojo.core.kinds import ResumeSource
from specdojo.core.outcome import Outcome, Window
from specdojo.limits.classifier import FinalError
from specdojo.limits.prose import messages
from specdojo.providers.output import Output, Record, Stream, events_in, text_at
from specdojo.text.printable import one_line

_LONGEST_PROGRESS = 300
_TOOL_SUBJECTS = ("file_path", "filePath", "path", "command", "pattern", "url", "query", "description")


class Provider:
    """One agent CLI. A provider only finds the final error; `specdojo.limits` says what it means.

    Attributes:
        name: as written in the configuration.
        executable: the command to run unless another is configured.
        login_hint: how to log in.
        environment: variables forced on the agent.
        presets_conversation: the CLI takes the id of a new conversation as a flag.
    """

    name: str
    executable: str | None = None
    login_hint: str
    environment: Mapping[str, str] = MappingProxyType({})
    presets_conversation = False

    def arguments(self, extra: Sequence[str], *, conversation: str, resume: bool) -> list[str]:
        """Everything after the command, with the user's `extra` arguments. The prompt goes on stdin.

        `conversation` is the id to resume, or else a fresh UUID.
        """
        return list(extra)

    def conversation_in(self, event: Record) -> str:
        """The conversation id that `event` carries, if any."""
        return ""

    def progress(self, line: str) -> str | None:
        """One line of output as a short text for people, or None if it is noise."""
        if not (events := events_in(line)):
            return line.rstrip() or None
        text = one_line(" ".join(self.describe(event)[: 4 * _LONGEST_PROGRESS] for event in events))
        return text[: _LONGEST_PROGRESS - 1] + "…" if len(text) > _LONGEST_PROGRESS else text or None

    def describe(self, event: Record) -> str:
        """What `event` tells someone who follows the run, if anything."""
        return ""

    def final_errors(self, run: Output) -> list[FinalError]:
        """What may be the run's final error, the likeliest first. Structured output beats prose."""
        error = self.error_in_events(run) or self.error_in_text(run)
        return [error] if error else []

    def error_in_events(self, run: Output) -> FinalError | None:
        """The error with which the run's JSON events end."""
        return None

    def error_in_text(self, run: Output) -> FinalError | None:
        """The error with which the run's text ends. By default stdout holds only the agent's words."""
        return last_words(run.stderr)

    def with_exact_evidence(self, outcome: Outcome, run: Output) -> Outcome:
        """`outcome`, corrected by what the CLI recorded about the limit besides its message."""
        return outcome

    def denied_edits(self, run: Output) -> tuple[str, ...]:
        """The files that the agent tried to edit, and was not allowed to."""
        return ()

    def usage(self, run: Output) -> tuple[Window, ...]:
        """The account's usage windows, as the run last reported them."""
        return ()


def last_words(stream: Stream) -> FinalError | None:
    """The last message of a text stream."""
    found = messages(stream.tail)
    return FinalError(found[-1].text, from_cli=found[-1].is_error) if found else None


def likeliest(*errors: FinalError | None) -> FinalError | None:
    """The first that surely is the CLI's own error, or else the first that says anything."""
    return max(filter(None, errors), key=lambda error: error.from_cli, default=None)


def resetting_at(at: datetime, outcome: Outcome) -> Outcome:
    """`outcome` with a reset that is known to the second."""
    return replace(outcome, reset_at=at, reset_source=ResumeSource.PROVIDER_RESET, to_the_minute=False)


def unless_given(extra: Sequence[str], default: Sequence[str], *overrides: str) -> list[str]:
    """A default flag and its value, unless the user passed that flag or one of `overrides`."""
    flags = (default[0], *overrides)
    given = {argument.partition("=")[0] if argument[:2] == "--" else argument[:2] for argument in extra}
    return list(default) if given.isdisjoint(flags) else []


def tool_call(name: str, arguments: object) -> str:
    """A tool call in a few words: "Edit src/a.py"."""
    subject = next((text for key in _TOOL_SUBJECTS if (text := text_at(arguments, key))), "")
    return f"{name} {subject}".strip()
