"""Find the last message in a CLI's text output, and tell whether it reads like the CLI's own error.

Text output mixes errors with the agent's words and its tools' output. So only the last message counts,
and only if it *opens* like an error: prose that mentions a limit does so further on.
"""

import re
from typing import NamedTuple

from specdojo.limits.text import plain, printable

_LAST_LINES = 200
_LONGEST_LINE = 16_000
_NARROWEST_TERMINAL = 50

# Bullets, timestamps and tags before a message.
_DECORATION = re.compile(
    r"(?:[⎿■●⏺⚠│✕✖✗✘×❌!]\ufe0f? ?|\[[\w:.+ -]{1,32}\] ?|\d{4}-\d\d-\d\dT[\d:.]+Z ){0,4}"
)
_OPENING = re.compile(
    r"""(?i: (?: \[?api\ error | fatal\ error | error | fatal | stream\ error ) \ ?(?: : | \(\d{3} | \d{3}\b )
           | error\ (?: code: | when\ talking\ to | resuming\ session | from\ provider )
           | (?: execution | model\ call | authentication | authorization )\ (?: failed | error )
           | an\ unexpected\ critical\ error | failed\ to\ (?: get\ response | authenticate | login )
           | http (?: /[\d.]+ | \ error | \ status )? :?\ [45]\d\d\b | (?:unexpected\ )? status :?\ [45]\d\d\b
           | [45]\d\d :?\ (?: too\ many | payment | service | bad\ | gateway | internal | overloaded | request\ t
                            | unauthori | rate\ limit | insufficient | quota | you | sorry | status\ code | \{ )
           | \{ \ ?" (?: type":\ ?"error" | error": )
           | (?:sorry,\ )? you (?: 've | 're | \ have | \ are | \ \(\S+\)\ have )?
                \ (?: hit | reached | exceeded | exhausted | been\ rate | (?:run\ )?out\ of | no | used\ all )
           | your\ (?:\S+\ ){1,3}? (?: is\ out\ of | is\ too\ low | doesn't\ include | has\ been\ disabled
                                      | is\ set\ to | could\ not\ be\ refreshed | was\ rate )
           | (?: (?: claude | ai | pro | max | opus | sonnet | fable | session | usage | rate | spend | credit
                   | \d[\ -]hour | daily | weekly | monthly | weekly/monthly | context ) \  ){0,4}
                (?: limits? | quota )\ (?: reached | exceeded | exhausted ) (?: $ | \ ?[^\w\s] | \ (?:for|on)\b )
           | (?: rate[\ -]limited | too\ many\ requests | overloaded | request\ timed\ out | sse\ read\ timed\ out
               | service\ unavailable | insufficient\ (?:credits|balance) | resource[\ _]exhausted ) (?: $ | \ ?[^\w\s] )
           | (?: (?:selected\ |the\ )?model (?:\ \S+)? | opus | sonnet | fable | our\ servers | we )
                (?: \ is | \ are | 're ) (?:\ currently)? \ (?: at\ capacity | overloaded | experiencing\ high )
           | credit\ balance\ is | \S+ (?:\ [\d.]+)? \ requires\ (?: usage\ credits | more\ system\ memory )
           | this\ request\ would\ exceed | server\ is\ temporarily | no\ capacity\ available
           | resource\ has\ been\ exhausted | exceeded\ retry\ limit | stream\ disconnected | to\ use\ codex\ with
           | memory\ allocation\ of | prompt\ is\ too\ long | no\ conversation\ found | session\ not\ found
           | not\ logged\ in | invalid\ api\ key | login\ expired | oauth\ token | please\ (?: run\ /login | set\ an ) )
      | [\w.]* (?: Error | Exception ) (?:\ \[\w+\])? :\ """,
    re.VERBOSE,
)
# The CLI is still trying, so this is not how the run ended.
_RETRYING = re.compile(r"\b(?:Retrying(?: in| after| with|\.\.\.)|Reconnecting\.\.\.|retrying (?:in )?\d)")
# What CLIs and runtimes print after an error, with any indented lines below.
_FOOTER = re.compile(
    r"""tokens\ used | [\d,]+$ | [\d:.TZ-]{20,}\ +(?:ERROR|WARN|INFO|DEBUG)\ +\w+:: | (?i: warn(?:ing)? ):
      | (?: Changes | Duration | Tokens | Requests | Resume | AI\ Credits ) \ {2}
      | Total\ (?: usage | duration | session | code ) | API\ time | Usage\ by\ model | Breakdown\ by
      | An\ unexpected\ critical\ error\ occurred:\ ?(?: \[object\ Object\] )?$ | \[object\ Object\]$
      | -+\ (?:Native|JavaScript)\ stack\ trace | \d+:\ (?:0x)?[0-9a-fA-F]{6} | Node\.js\ v\d | note:\ run\ with
      | (?: .*:\ +\d+\ +)? (?: Aborted | Abort\ trap ) \b | \(node:\d+\) | \(Use\ `node
      | Usage:\  | For\ more\ information,\ try | Session(?:End)?\ hook | Shell\ cwd\ was
      | (?i: (?:\S+\ ){0,3} exit(?:ed|ing)? (?:\ with)? (?:\ exit)? \ (?:code|status):?\ \d+\.?$
           | (?: exiting | giving\ up | aborting ) \.*$ )""",
    re.VERBOSE,
)
_STACK_FRAME = re.compile(r"\s+at \S.*(?:\d|\)|\{)$")
# Lines that go on with the message above: advice, headers, the end of a time or of a JSON body.
_SEQUEL = re.compile(
    r"""[]}(·∙•*] | /[a-z-]+\  | https?:// | [AaPp][Mm]\b | \d\d?(?::\d\d|\ ?[ap]m\b)
      | (?i: please\ (?! run\ /login | set\ an ) | (?:or\ )?try\ again | retry\b | suggested\ retry
           | (?:access\ )?resets?\b | your\ (?:\w+\ )?(?:limit|quota)s?\ (?:will\ )?reset | (?:it|you)\ will\b
           | upgrade\b | visit\b | learn\ more | switch\ to | to\ (?:get|increase|continue|resume|name|pick|start)
           | possible\ quota | for\ more\ (?:information|details) | request[\ _-]id | limit:\ \d
           | (?: [a-z]+(?:-[a-z0-9]+)+ | date | server | connection | via | vary ) :\  )""",
    re.VERBOSE,
)
_HEADER = re.compile(r"HTTP/|[A-Za-z]+(?:-\w+)+: |(?i:date|server|connection): ")
_DANGLING = re.compile(r"(?:[,·∙/]|\b(?:at|in|on|after|or|to|your|resets?|again|and))$")
_OWN_LINE = re.compile(r"[\w./-]+:|(?:user|codex|exec|thinking)$|[-=_+#$>]|[A-Z]{4,}\b")


class Message(NamedTuple):
    """One message, with its wrapped and following lines joined.

    Attributes:
        text: the message, up to its stack trace.
        trace: the stack trace, and the fields that Node prints after it.
    """

    text: str
    trace: str = ""

    @property
    def is_error(self) -> bool:
        """Whether this opens like an error, and one that the CLI didn't retry."""
        return _opens_error(self.text) and not self.is_retried

    @property
    def is_retried(self) -> bool:
        return bool(_RETRYING.search(plain(self.text)))


def messages(output: str) -> list[Message]:
    """The last messages in `output`, in order, without the footers that follow errors."""
    blocks: list[list[str]] = []
    in_footer = False
    for line in _last_lines(output):
        if _FOOTER.match(_undecorated(line, collapse=False)) and not (blocks and _dangles(blocks[-1][-1])):
            in_footer = True
        elif in_footer and line[0].isspace() and not _opens_error(line):
            continue
        elif blocks and not in_footer and _continues(blocks[-1], line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
            in_footer = False
    return [_message(block) for block in blocks]


def _last_lines(output: str) -> list[str]:
    lines = (
        printable(line[:_LONGEST_LINE]) for line in output.rstrip().rsplit("\n", _LAST_LINES)[-_LAST_LINES:]
    )
    # A spinner redraws its line after a carriage return.
    shown = (line.rstrip().rpartition("\r")[2] for line in lines)
    return [line for line in shown if line]


def _continues(block: list[str], line: str) -> bool:
    above, start = block[-1], line.lstrip()
    if line[0].isspace():
        return start[0] not in "⎿■●✕✖✗✘×" and (start[0] == "{" or not _opens_error(line) or len(block) > 1)
    if start[0] == "{":
        return bool(_HEADER.match(above))
    if _opens_error(line):
        return False
    if _SEQUEL.match(start):
        return True
    if _OWN_LINE.match(start) and not start.split()[0].endswith(("PM.", "AM.")):
        return False
    # A terminal wraps only where the next word doesn't fit.
    overflows = len(above) + 1 + len(start.split()[0]) > max(len(line), _NARROWEST_TERMINAL)
    return _dangles(above) or (overflows and not above.endswith((".", "!", ")", "}", "]")))


def _dangles(line: str) -> bool:
    return bool(_DANGLING.search(line[-10:]))


def _message(block: list[str]) -> Message:
    end = next((n for n, line in enumerate(block) if n and _STACK_FRAME.match(line)), len(block))
    return Message("\n".join(block[:end]).strip(), "\n".join(block[end:]))


def _opens_error(text: str) -> bool:
    return bool(_OPENING.match(_undecorated(text)))


def _undecorated(text: str, *, collapse: bool = True) -> str:
    start = plain(text[:300]) if collapse else text[:300].strip()
    if not collapse and not start.startswith("["):
        return start
    return start[len(decoration[0]) :] if (decoration := _DECORATION.match(start)) else start
