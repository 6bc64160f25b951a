"""What specdojo needs to know about an agent's CLI, and what most CLIs have in common."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from specdojo.core.kinds import ResumeSource
from specdojo.core.outcome import Cost, Outcome, Verdict, Window
from specdojo.limits.classifier import FinalError
from specdojo.limits.prose import messages
from specdojo.providers.output import Output, Record, Stream, events_in, text_at
from specdojo.providers.verdicts import LONGEST_VERDICT, verdict_in, with_verdict_in_words
from specdojo.text.printable import one_line

NO_END = "The agent's output stops before the end of its run."
TOKEN_LIMIT = "The agent's reply was cut at the token limit."

_LONGEST_PROGRESS = 300
_TOOL_SUBJECTS = ("file_path", "filePath", "path", "command", "pattern", "url", "query", "description")


class Provider:
    """One agent CLI. A provider only finds the final error; `specdojo.limits` says what it means.

    Attributes:
        name: as written in the configuration.
        presets_conversation: the CLI takes the id of a new conversation as a flag.
        cost_is_cumulative: after a resume, it reports the whole conversation's cost.
    """

    name: str
    presets_conversation = False
    cost_is_cumulative = False

    def conversation_in(self, event: Record) -> str:
        """The conversation id that `event` carries, if any."""
        return ""

    def progress(self, line: str) -> str | None:
        """One line of output as a short text for people, or None if it is noise."""
        if not (events := events_in(line)):
            return line.rstrip() or None
        said = (with_verdict_in_words(self.describe(event)) for event in events)
        text = one_line(" ".join(words[: 4 * _LONGEST_PROGRESS] for words in said))
        return text[: _LONGEST_PROGRESS - 1] + "…" if len(text) > _LONGEST_PROGRESS else text or None

    def describe(self, event: Record) -> str:
        """What `event` tells someone who follows the run, if anything."""
        return ""

    def is_fragment(self, event: Record) -> bool:
        """Whether `event` has only a piece of a message, which the next may continue."""
        return False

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

    def cut_short(self, run: Output) -> str:
        """Why the run's JSON events are not those of a proper end. Empty if they are."""
        return ""

    def was_interrupted(self, run: Output) -> bool:
        """Whether the CLI was told to stop, though its exit code doesn't show it."""
        return False

    def verdict(self, run: Output) -> Verdict | None:
        """What the agent said of its task, in a run that ended properly."""
        return verdict_in(self.final_message(run))

    def implied_verdict(self, run: Output) -> Verdict | None:
        """What a proper end means if the agent gave no verdict."""
        return None

    def parting_words(self, run: Output) -> list[FinalError]:
        """What a run that exited 0 ended with. A gateway may send its error as the model's whole reply."""
        reply = messages(self.final_message(run))
        return [FinalError(reply[0].text, from_cli=False)] if len(reply) == 1 else []

    def final_message(self, run: Output) -> str:
        """The reply with which the run ended. In text mode, stdout ends with it."""
        return self.reply_in_events(run) if run.stdout.is_events else run.stdout.last_text(LONGEST_VERDICT)

    def reply_in_events(self, run: Output) -> str:
        """The main agent's last message, unless it did anything afterwards."""
        return ""

    def cost(self, run: Output) -> Cost:
        """The tokens and money that the CLI reported."""
        return Cost()

    def denied_commands(self, run: Output) -> Iterator[str]:
        """The commands that the agent was not allowed to run, the last one first."""
        return iter(())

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


def tool_call(name: str, arguments: object) -> str:
    """A tool call in a few words: "Edit src/a.py"."""
    subject = next((text for key in _TOOL_SUBJECTS if (text := text_at(arguments, key))), "")
    return f"{name} {subject}".strip()
