"""How a CLI's own error begins.

In text output the agent's words and its tools' output stand beside real errors. Prose that mentions a
limit does so further on, so a line counts as an error only by the way it opens.
"""

import re

from specdojo.limits.text import plain

_BULLET_OR_TAG = r"[⎿■●⏺⚠│ℹ✕✖✗✘×❌!]\ufe0f? ?|\[[\w:.+ -]{1,32}\] ?|\d{4}-\d\d-\d\dT[\d:.]+Z "
_LOG_PREFIX = r"\d{4}-\d\d-\d\d \d\d:\d\d:[\d.,]+ |(?:ERROR|FATAL) (?=[45]\d\d )"
_PROGRAM = (
    r"(?!error|fatal|expected|got|received|actual)[a-z][\w-]{1,31}(?:\.sh)?: (?=(?:HTTP )?[45]\d\d [A-Z])"
)
_DECORATION = re.compile(f"(?:{_BULLET_OR_TAG}|{_LOG_PREFIX}|{_PROGRAM}){{0,4}}")
_CLAUSE_ENDS = r"(?:$| ?[^\w\s]| (?:for|on|after)\b)"
_KIND_OF_LIMIT = (
    r"(?:claude|code|ai|pro|max|opus|sonnet|fable|[\d.]+|\d[ -]hour|daily|weekly|monthly|weekly/monthly"
    r"|session|usage|rate|spend(?:ing)?|credit|free|individual|organization|api|context)"
)

_LABELS = [
    r"(?:\[?api error|fatal error|error|fatal|panic|stream error) ?(?::|\(\d{3}|\d{3}\b)",
    r"error (?:code:|when talking to|resuming session|from provider)|an unexpected critical error",
    r"(?:execution|model call|authentication|authorization) (?:failed|error)",
    r"failed to (?:get response|authenticate|login)",
    r"(?-i:[\w.]*(?:Error|Exception))(?: \[\w+\])?: ",
    r'\{ ?"(?:type": ?"error"|error":)',
]
_STATUS_LINES = [
    r"(?:http(?:/[\d.]+| error| status)?|(?:unexpected )?status|request rejected):? \(?[45]\d\d\b",
    r"[45]\d\d:? (?:too many|payment|service|bad |gateway|internal|overloaded|request t|unauthori|\{)",
    r"[45]\d\d:? (?:rate limit|usage limit|insufficient|quota|resource|you|sorry|status code)",
    r"curl: \(22\) the requested url returned error: [45]\d\d\b",
]
_BANNERS = [
    r"(?:sorry, )?you(?:'ve|'re| have| are| \(\S+\) have)? (?:hit|reached|exceeded|exhausted|used all)",
    r"(?:sorry, )?you(?:'ve|'re| have| are) (?:been rate|(?:run )?out of|no (?:\w+ )?(?:quota|credits))",
    r"(?:sorry, )?your (?:\S+ ){1,3}?(?:is (?:out of|too low|set to)|doesn't include|was rate|has reached)",
    r"your (?:\S+ ){1,3}?(?:has been disabled|could not be refreshed)",
    rf"(?:{_KIND_OF_LIMIT} ){{0,5}}(?:limits?|quota|usage|cap) (?:reached|exceeded|exhausted){_CLAUSE_ENDS}",
    rf"(?:rate[ -]limited|too many requests|resource[ _]exhausted|payment required){_CLAUSE_ENDS}",
    rf"insufficient (?:credits|balance)|(?:overloaded|service unavailable){_CLAUSE_ENDS}",
    rf"(?:request|sse read|the operation) timed out{_CLAUSE_ENDS}",
    r"(?:(?:selected |the |this )?model(?: \S+)?|opus|sonnet|fable|provider|our servers|we)(?: [\d.]+)?"
    r"(?: is| are|'re)(?: currently)? (?:at capacity|overloaded|experiencing high)",
    r"credit balance is|\S+(?: [\d.]+)? requires (?:usage credits|more system memory)|to use codex with",
    r"this request would exceed|server is temporarily|no capacity available|resource has been exhausted",
    r"repeated 529|exceeded retry limit|stream disconnected|memory allocation of|prompt is too long",
    r"no conversation found|session not found",
    r"not logged in|invalid api key|login expired|oauth token|please (?:run /login|set an auth)",
]
_OPENING = re.compile("|".join([*_LABELS, *_STATUS_LINES, *_BANNERS]), re.IGNORECASE)


def opens_like_an_error(text: str) -> bool:
    return bool(_OPENING.match(undecorated(plain(text[:300]))))


def undecorated(line: str) -> str:
    """`line` without the bullets, timestamps and tags before its words."""
    return _DECORATION.sub("", line, count=1)
