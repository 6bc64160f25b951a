"""Split the end of a CLI's text output into messages: wrapped lines joined, footers dropped."""

import re
from typing import NamedTuple

from specdojo.limits.openings import opens_like_an_error, undecorated
from specdojo.limits.text import visible

_LAST_LINES = 200
_LONGEST_LINE = 16_000
_NARROWEST_TERMINAL = 40


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_RETRYING = _any_of(r"\bRetrying(?: in| after| with|\.\.\.|…)", r"\bReconnecting\.\.\.", r"; retrying \d")
# Early versions of Copilot end so, with the cause only in the message above.
_GAVE_UP = re.compile(r"retried \d+ times \(total retry wait time: [\d.]+ seconds\)$")
_SIGN_OFF = (
    r"(?:exiting|giving up|abort(?:ing|ed)|stopp(?:ing|ed)|quitting|terminat(?:ing|ed)|shutting down"
    r"|cleaning up|saved|ended|(?:good)?bye)(?: now)?"
)
# What CLIs, runtimes and wrapper scripts print after an error.
_FOOTER = _any_of(
    r"(?i:warn(?:ing)?):|[\d:.TZ-]{20,} +(?:ERROR|WARN|INFO|DEBUG) +\w+::|Session(?:End)? hook",
    r"tokens used|(?:Changes|Duration|Tokens|Requests|Resume|AI Credits)  ",
    r"Total (?:usage|duration|session|code|cost)|API time|Usage by model|Breakdown by",
    r"An unexpected critical error occurred: ?(?:\[object Object\])?$|\[object Object\]$",
    r"-+ \w+ stack trace|\d+: (?:0x)?[0-9a-fA-F]{6}|Node\.js v\d|\(node:\d+\)|\(Use `node|note: run with",
    r"(?:.{0,200}: +\d+ +)?(?:Aborted|Abort trap)\b|Usage: |For more information, try",
    r"(?i:error: (?:the )?(?:agent|run|wrapper) (?:has )?failed)\.?$",
    r"(?i:(?:\S+ ){0,3}exit(?:ed|ing)?(?: with)?(?: exit)? (?:code|status):? \d+)\.*$",
    rf"(?i:(?:\S+: )?(?:the )?(?:agent |run |session |worker )?{_SIGN_OFF}(?:[,.;] {_SIGN_OFF})?)[.!…]*$",
)
_REST_OF_FOOTER = re.compile(r"\s|- |[\d,]+$")
_STACK_FRAME = re.compile(r"\s+at (?:\S+:\d+|.*\(.*\))(?: \{)?$")
# Lines that go on with the message above: advice, headers, the end of a time or of a JSON body.
_SEQUEL = _any_of(
    r"[]}(·∙•*]|/[a-z-]+(?: |$)|https?://|[AaPp][Mm]\b|\d\d?(?::\d\d| ?[ap]m\b)",
    r"(?i:please |(?:or|and|than) |try again|(?:suggested )?retry\b|(?:access )?resets?\b|(?:it|you) will\b)",
    r"(?i:your (?:\w+ )?(?:limit|quota)s? (?:will )?reset|upgrade\b|visit\b|learn more|switch to)",
    r"To (?:get|increase|continue|resume|name|pick|start)|(?:Add|Ask|Check|Contact|If it|Increase) ",
    r"Possible quota|For more (?:information|details)|(?i:request[ _]id)|limit: \d",
)
_HEADER = re.compile(r"HTTP/|[A-Za-z]+(?:-\w+)+: |(?i:date|server|connection|via|vary): ")
_DANGLING = re.compile(r"(?:[:,·∙/]|\b(?:at|in|on|after|or|to|your|resets?|again|and))$")
# A transcript's heading, a rule or a bullet, or another program's report.
_NEW_TOPIC = _any_of(
    r"(?:user|codex|exec|thinking)$|```|[-=_+#$>⎿■●⏺✕✖✗✘×]|(?:FAIL|PASS)(?:ED)?\b|Traceback|npm (?:ERR|error)",
    r"(?:make(?:\[\d+\])?|fatal|\S*sh): |[\w./-]+\.\w+[:(]\d",
)


class Message(NamedTuple):
    """One message.

    Attributes:
        text: its lines, up to any stack trace.
        trace: the stack trace, and the fields that Node prints after it.
    """

    text: str
    trace: str = ""

    @property
    def is_error(self) -> bool:
        """Whether this opens like an error, and one that the CLI didn't retry."""
        return opens_like_an_error(self.text) and not self.is_retried

    @property
    def is_retried(self) -> bool:
        return bool(_RETRYING.search(self.text))


def messages(output: str) -> list[Message]:
    """The last messages in `output`, in order."""
    blocks: list[list[str]] = []
    in_footer = False
    for line in _last_lines(output):
        if _FOOTER.match(undecorated(line.lstrip())):
            in_footer = True
        elif in_footer and _REST_OF_FOOTER.match(line) and not opens_like_an_error(line):
            continue
        elif blocks and not in_footer and _continues(blocks[-1], line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
            in_footer = False
    return [_message(block) for block in blocks]


def _last_lines(output: str) -> list[str]:
    lines = output.rstrip().rsplit("\n", _LAST_LINES)[-_LAST_LINES:]
    # A spinner redraws its line after a carriage return, which `visible` makes a newline.
    shown = (visible(line[:_LONGEST_LINE]).rstrip().rpartition("\n")[2] for line in lines)
    return [line for line in shown if line]


def _continues(block: list[str], line: str) -> bool:
    above = block[-1]
    if "Model call failed" in block[0] and _GAVE_UP.search(line):
        return True
    if _RETRYING.search(above) and opens_like_an_error(line):
        return False
    if line[0].isspace():
        return line.lstrip()[0] not in "⎿■●⏺✕✖✗✘×"
    # What a colon introduces is quoted. But an API error may cut in after "Let me run the tests:".
    if above.endswith(":") and not line.startswith("API Error"):
        return True
    if line.startswith("{"):
        return bool(_HEADER.match(above)) or _is_wrapped(above, line)
    if _NEW_TOPIC.match(line):
        return False
    if opens_like_an_error(line):
        # A message may wrap just before its status or its cause, but not before a new label.
        is_label = line[0].isupper() or line[0] == "["
        return not is_label and opens_like_an_error(block[0]) and _is_wrapped(above, line)
    return bool(_SEQUEL.match(line) or _HEADER.match(line)) or _is_wrapped(above, line)


def _is_wrapped(above: str, line: str) -> bool:
    """Whether `above` breaks off in mid-sentence where the next word didn't fit."""
    if _DANGLING.search(above[-10:]):
        return True
    overflows = len(above) + 1 + len(line.split()[0]) > max(len(line), _NARROWEST_TERMINAL)
    return overflows and not above.endswith((".", "!", "…", ")", "}", "]"))


def _message(block: list[str]) -> Message:
    end = next((n for n, line in enumerate(block) if n and _STACK_FRAME.match(line[:500])), len(block))
    return Message("\n".join(block[:end]).strip(), "\n".join(block[end:]))
