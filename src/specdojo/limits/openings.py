"""How a CLI's own error begins.

In text output the agent's words and its tools' output stand beside real errors. Prose that mentions a
limit does so further on, so a line counts as an error only by the way it opens.
"""

import re

from specdojo.limits.clauses import SPENT, clauses
from specdojo.limits.text import plain
from specdojo.limits.vocabulary import MODEL_FAMILY, Meaning
from specdojo.limits.wording import wordings_in

_BULLET_OR_TAG = r"[⎿■●⏺⚠│ℹ✕✖✗✘×❌!]\ufe0f? ?|\[[\w:.+ -]{1,32}\] ?|\d{4}-\d\d-\d\dT[\d:.]+Z "
_LOG_PREFIX = r"\d{4}-\d\d-\d\d \d\d:\d\d:[\d.,]+ |(?:ERROR|FATAL) (?=[45]\d\d )"
_PROGRAM = (
    r"(?!error|fatal|expected|got|received|actual)[a-z][\w-]{1,31}(?:\.sh)?: (?=(?:HTTP )?[45]\d\d [A-Z])"
)
_DECORATION = re.compile(f"(?:{_BULLET_OR_TAG}|{_LOG_PREFIX}|{_PROGRAM}){{0,4}}")

_LABELS = [
    r"(?:\[?api error|fatal error|error|fatal|panic|stream error) ?(?::|\(\d{3}|\d{3}\b)",
    r"error (?:code:|when talking to|resuming session|from provider)|an unexpected critical error",
    r"an error occurred \(\w+\) when calling|llm provider error:|litellm\.\w+: ",
    r"(?:execution|model call|authentication|authorization) (?:failed|error)",
    r"failed to (?:get response|authenticate|login)",
    r"(?-i:[\w.]*(?:Error|Exception))(?: \[\w+\])?: ",
    r'\{ ?"(?:type": ?"error"|error":)',
]
_STATUS_LINES = [
    r"(?:http(?:/[\d.]+| error| status)?|(?:unexpected )?status|request rejected):? \(?[45]\d\d\b",
    r"[45]\d\d:? (?:too many|payment|service|bad |gateway|internal|overloaded|request t|unauthori|\{)",
    r"[45]\d\d:? (?:rate limit|usage limit|insufficient|quota|resource|you|sorry|status code)",
    r"curl: \(22\) the requested url returned error: [45]\d\d\b|curl: \((?:[67]|28|56)\) ",
]
# Errors that take a few words to come to the point.
_BANNERS = [
    r"(?:sorry, )?you(?:'ve|'re| have| are| \(\S+\) have)? (?:hit|reached|exceeded|exhausted|used (?:all|up|100%))",
    r"(?:sorry, )?you(?:'ve|'re| have| are) (?:been rate|(?:run )?out of|no (?:\w+ )?(?:quota|credits))",
    r"(?:sorry, )?your (?:\S+ ){1,5}?(?:is (?:out of|too low|set to|suspended)|doesn't include|was rate)",
    r"your (?:\S+ ){1,5}?(?:has (?:been )?disabled|could not be refreshed|(?:has|request) reached)",
    r"(?:your )?requests to (?:\S+ ){1,14}?have exceeded|\S+ is temporarily rate-limited",
    r"credit balance is|\S+(?: [\d.]+)? requires (?:usage credits|more system memory)|to use codex with",
    r"this request would exceed|server is temporarily|repeated 529|exceeded retry limit|memory allocation of",
    r"codex ran out of room|claude code is unable to respond|no session, task|the sso session",
    r"oauth token|please (?:run /login|set an auth)|access denied, please|request timeout\.?$",
]
_OPENING = re.compile("|".join([*_LABELS, *_STATUS_LINES, *_BANNERS]), re.IGNORECASE)

# What may stand around a wording in a clause that is nothing but that wording. No verb of doing is here.
_FILLER = re.compile(
    rf"""the | an? | this | your | our | all | you(?:'ve|'re)? | we(?:'re)? | is | are | was | ha(?:s|ve) | been | being
    | currently | temporarily | experiencing | receiving | under | ran | run | too | number | of | selected | current
    | api | servers? | service | system | engine | model | provider | upstream | backend | gateway | cluster | sse
    | account | key | org(?:anization)? | team | user | workspace | project | individual | plan | tier | o | auth
    | coding | tokens? | requests? | input | output | total | usage | rate | credits? | premium | free | allocated
    | daily | weekly | monthly | session | hour | code | ai | pro | max | cuda | open | router | mini
    | claude | codex | gemini | copilot | bedrock | vertex | azure | kimi | qwen | anthropic | {MODEL_FAMILY}
    | {SPENT} | used | up | limits? | quota | error | exception | available | remaining | left
    | right | now | today | unexpectedly | \D*\d.*""",
    re.VERBOSE,
)
# "... for this model", but not "... in the client is retried".
_COMPLEMENT = re.compile(
    r" (?:for|on|after|at|by|to|with|until|due|before|from|in) (?!.*\b(?:is|are|was|were|tests?)\b).*"
)
# Without one of these, "Weekly limit" or "Request timeout: 30" may be a heading or a setting.
_HAS_HAPPENED = re.compile(
    rf"""\b (?: {SPENT} | exceeds | too | out | insufficient | no | not | cannot | can't | couldn't | unable | error
      | overloaded | busy | high | heavy | (?:at|over)\ capacity | limited | throttled | unavailable | required
      | failed | refused | closed | reset | lost | disconnected | unreachable | (?:bad\ gateway|gateway\ timeout)
      | expired | invalid | incorrect | missing | unauthori[sz]ed | disabled | suspended ) \b""",
    re.VERBOSE,
)
_PRELUDES = {"sorry", "oops", "slow down", "please slow down", "try again later"}
_REPORT = re.compile(
    r"""\A (?: ["'`>#*+-] | \{\s*"status"
      | (?: I | done | finished | completed | success\w* | all\ (?:done|tests) | summary | now
          | add(?:ed|s)? | fix(?:ed|es)? | handle[ds]? | (?:implement|document|refactor|test|check|commit+)ed
          | (?:updat|creat|chang|remov|renam|improv|resolv)ed | wrote | made | read | found ) \b )
      | : \s* \n | ` | \b (?: (?:is|are)\ now | no\ longer | says | said | contains | printed | mentions ) \b""",
    re.IGNORECASE | re.VERBOSE,
)


def opens_like_an_error(text: str) -> bool:
    line = plain(text[:300])
    opening = undecorated(line)
    # A short "[API Error: ...]" looks like a tag.
    return bool(_OPENING.match(line) or _OPENING.match(opening)) or _opens_with_a_wording(opening)


def _opens_with_a_wording(text: str) -> bool:
    """Whether the first clause says one thing, which would be understood in a JSON error too."""
    if text[:1] in "\"'`>#*-+/(":  # a quotation, a list, a diff or a comment
        return False
    # A Chinese subject stays untranslated, as a clause of its own.
    said = (clause.words for clause in clauses(text) if clause.words.isascii())
    first = next((words for words in said if words not in _PRELUDES), "")
    if not _HAS_HAPPENED.search(first):
        return False
    for meaning, words in wordings_in(first):
        before, _, after = first.partition(words)
        around = re.findall(r"[^\s/]+", f"{before} {_COMPLEMENT.sub('', after)}")
        if all(map(_FILLER.fullmatch, around)):
            return meaning is not Meaning.NOT_A_LIMIT
    return False


def is_a_report(text: str) -> bool:
    """Whether `text` tells of work done, or introduces or is a quotation. It may then mention any error."""
    return not opens_like_an_error(text) and bool(_REPORT.search(undecorated(text.strip())))


def undecorated(line: str) -> str:
    """`line` without the bullets, timestamps and tags before its words."""
    return _DECORATION.sub("", line, count=1)
