"""What providers' error messages mean. One table for all of them: they relay each other's errors."""

import re
from enum import Enum
from typing import NamedTuple


class Meaning(Enum):
    """What a wording says. The value completes "the final error ..."."""

    NOT_A_LIMIT = "is about this run, not about the account"
    LOST_CONVERSATION = "says that the conversation is gone"
    LOGIN = "asks for a login"
    SESSION_WINDOW = "names a session window"
    LONG_WINDOW = "names a weekly or monthly window"
    DAILY_WINDOW = "names a daily quota"
    BILLING = "is about credit or billing"
    USAGE = "names a usage limit but no window"
    QUOTA = "names a quota but no window"
    RATE = "names a rate limit"
    OVERLOADED = "says that the service is overloaded"
    TIMEOUT = "says that a request timed out"
    MEMORY = "says that memory ran out"


class Wording(NamedTuple):
    meaning: Meaning
    words: str


# A few words of the same sentence.
_NEAR = r"(?: [\w'$/()-]+(?:\.\d+)?){0,5}?"
_LIMIT = r"(?:limits?|limited|quota|cap|allowance|budget)"
_SPENT = r"(?:reached|exceeded|exhausted|hit|depleted|used up|used all)"
_FIVE_HOURS = r"(?:[1-5]|five) ?(?:hours?|hr|h)"
_MODEL_FAMILY = r"(?:opus|sonnet|haiku|fable|mythos)"

# Tried in order on `_words(text)`: the first match decides, so the specific precedes the general.
_TABLE: list[tuple[Meaning, list[str]]] = [
    (
        Meaning.LOST_CONVERSATION,
        [
            r"no (?:conversation|rollout|previous sessions?|saved session) found|no thread with id",
            r"invalid session identifier|no session, task, or name matched|resume target not found",
            r"(?:session|thread|conversation)(?: id)? not found",
        ],
    ),
    (
        Meaning.NOT_A_LIMIT,
        [
            r"assertion|assert|expected \S+ to|expected (?:\S+ ){1,4}(?:but )?(?:got|received)",
            r"prompt is too long|context (?:window|length|limit|overflow)|output token maximum",
            r"max(?:imum)?(?: number of| session)? turns|max(?:imum)? budget|usd budget|token budget",
            r"(?:thread|turn|step|recursion|size|depth|file|time|iteration) limit|disk quota|edquot",
            r"spending limit for this session|session limits exhausted before",
            rf"approaching{_NEAR} limit|used \d\d?% of|automatically switched|now using",
            r"(?:command|tool|hook|test|script)(?: \S+){0,4} timed out|timeout waiting for child",
            r"limit (?:must|should) be|limit is (?:not an?|invalid)|fatal: unable to access",
            r"request too large for",  # than a per-minute limit, so no wait is long enough
            r"mcp (?:server|error|client|tool)|error executing tool",
        ],
    ),
    (
        Meaning.RATE,
        [
            r"not your usage limit|temporarily limiting requests",
            # OpenAI's and Groq's daily buckets refill continuously, and say when.
            r"[rt]pd\b.{0,120}try again in",
        ],
    ),
    # A spend limit that "resets with your session limit" lasts only that long.
    (Meaning.SESSION_WINDOW, [rf"your (?:session|{_FIVE_HOURS}) limit resets"]),
    (
        Meaning.LONG_WINDOW,
        [
            rf"(?:weekly|(?:7|seven) day|1 week){_NEAR} {_LIMIT}|{_LIMIT}{_NEAR} (?:7 days|week)",
            rf"{_MODEL_FAMILY}(?: [\d.]+)? limit",
        ],
    ),
    (
        Meaning.SESSION_WINDOW,
        [
            rf"(?:session|hourly)(?: usage| rate| token)? {_LIMIT}|{_FIVE_HOURS}(?: \w+){{0,2}} {_LIMIT}",
            rf"limit {_SPENT} for(?: the)?(?: past| last)? {_FIVE_HOURS}",
        ],
    ),
    (Meaning.LONG_WINDOW, [rf"monthly{_NEAR} {_LIMIT}|(?:for the|for this|per) month|billing cycle"]),
    (Meaning.DAILY_WINDOW, [rf"daily{_NEAR} {_LIMIT}|{_LIMIT} \(daily|per day|[rt]pd"]),
    (Meaning.RATE, [r"per (?:min|minute|second)|[rt]pm"]),
    (
        Meaning.OVERLOADED,
        [
            r"(?<!call of )(?<!no )overloaded(?! (?:function|operator|method|constructor|member|signature)s?\b)",
            r"(?:at|over|no) capacity|model capacity exhausted|capacity constraints",
            r"high (?:demand|load|traffic)|(?:server|service)(?: is)?(?: too)? busy",
        ],
    ),
    (Meaning.USAGE, [r"out of (?:extra usage|usage credits)"]),
    (
        Meaning.BILLING,
        [
            r"credit balance|insufficient (?:\w+ )?(?:quota|credits?|balance|funds)|payment required",
            rf"out of{_NEAR} (?:credits?|usage)|no (?:\w+ )?(?:credits|quota)|credits? (?:limit|{_SPENT})",
            rf"spend(?:ing)? (?:limit|cap)|budget {_SPENT}|{_SPENT}{_NEAR} budget|key limit exceeded",
            r"billing (?:error|hard limit|or payment)|payment (?:method|is past due)|specified api usage",
            r"requires (?:more|usage) credits|usage credits required|premium request (?:allowance|limit)",
            r"usage not included|with your chat gpt plan, upgrade|doesn't include (?:extra )?usage",
            r"usage allocation has been disabled|usage limit is set to|(?:package|plan) has expired",
        ],
    ),
    (
        Meaning.USAGE,
        [
            rf"usage limits?{_NEAR} (?:{_SPENT}|error)|{_SPENT}{_NEAR} usage (?:limits?|cap)",
            rf"free (?:usage|limit) {_SPENT}|{_SPENT} your limit|(?:^|(?<=error: ))limit reached",
        ],
    ),
    (Meaning.RATE, [r"retryable quota error(?!.* after \d)"]),
    (
        Meaning.QUOTA,
        [
            r"exhausted your capacity|terminal quota error|quota will reset",
            rf"quota(?: has been| is)? {_SPENT}|{_SPENT}{_NEAR} quota",
        ],
    ),
    (
        Meaning.RATE,
        [
            rf"rate ?limits?(?: has been| is| was)? (?:{_SPENT}|error)|rate ?limited|too many requests",
            rf"(?:{_SPENT}|exceeds?){_NEAR} rate ?limits?|throttl(?:ed|ing)|too many tokens, please wait",
            r"resource(?: has been)? exhausted|retryable quota error|concurren(?:t requests?|cy) limit",
        ],
    ),
    (Meaning.USAGE, [r"(?:hit|reached) your(?: \S+){1,3} limits?"]),
    (
        Meaning.MEMORY,
        [
            r"out of memory|requires more (?:system )?memory|(?:cannot|unable to) allocate (?:\w+ )?memory",
            r"memory allocation of \d+ bytes failed|reached heap limit|enomem|oom kill(?:ed|er)?",
            r"(?:insufficient|not enough) (?:\w+ )?memory|unable to allocate \w+ buffer",
        ],
    ),
    (
        Meaning.TIMEOUT,
        [
            r"(?:request|operation|read|stream|connection|response|api|call)(?: has)? timed out",
            r"(?:request|idle|read|stream|gateway|headers?|body|connect(?:ion)?|api|chunk) time ?out",
            r"deadline exceeded|etimedout|aborted due to timeout|timed out waiting for(?: \w+)? response",
        ],
    ),
    (
        Meaning.LOGIN,
        [
            r"not (?:logged|signed) in|(?:please|must|need to) (?:run \S*)?(?:log|sign) ?in|log ?in expired",
            r"(?:log|sign) ?in again|unauthori[sz]ed|unauthenticated|not authenticated|set an auth method",
            r"(?:invalid|incorrect|missing|expired) (?:x )?api key|api key (?:is )?(?:not valid|missing)",
            r"authentication (?:error|failed|required)|failed to authenticate|no authentication",
            r"(?:oauth|access|refresh) token(?: \w+){0,3} (?:expired|revoked|refreshed)|no credentials?",
            r"credentials (?:may be |have |are )?expired|provider auth error|invalid grant",
        ],
    ),
    (
        Meaning.OVERLOADED,
        [
            r"internal server error|server (?:had an error|error mid response|side issue)",
            r"service (?:is )?(?:\w+ )?unavailable|bad gateway",
        ],
    ),
]
_PATTERNS = [(meaning, re.compile(rf"\b(?:{'|'.join(forms)})\b")) for meaning, forms in _TABLE]

# URLs, paths, file names, tests and ids can spell anything.
_NAME = re.compile(
    r"""https?://[^\s"']* | (?<![\w./-]) (?: test_\w+ | [0-9a-f]{8}-[0-9a-f-]{27}
      | [\w./-]+ \.(?:py|[cm]?[jt]sx?|json|rs|go|rb|java|md|txt|log|toml|ya?ml) \b [\w:]* )""",
    re.VERBOSE,
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_-]")
_BEFORE_STATUS = [
    r"""(?i:api ?error|last error|http(?:/[\d.]+| ?error)?|status(?:[ _]?code)?)["']?[:=]? ?[("]?""",
    r"""(?i:error code|rejected|"code"):? ?[("]?""",
    r"(?:^\W{0,3}|: )(?=\d{3}:? (?:[A-Z{]|status code))|(?i:error): (?=\d{3}(?:$| ;))",
    r"\b(?=\d{3} (?:Too Many Req|Payment Req|Service Unav|Bad Gate|Client Error))",
]
_STATUS = re.compile(rf"(?:{'|'.join(_BEFORE_STATUS)})([45]\d\d)(?!\w|[.,:]\d)")
_FAILING_TEST = re.compile(r"""\b(?:test|spec)(?: case)? (['"`]).{1,200}?\1 (?:has )?failed""", re.IGNORECASE)
_NAMES_A_MODEL = re.compile(
    r"\b(?:(?:(?<!using )this|selected|another|different) model|for model|switch models?"
    rf"|{_MODEL_FAMILY}|gpt-\w+|gemini-\d)\b",
    re.IGNORECASE,
)


def meanings(text: str) -> list[Wording]:
    """Every known wording in plain `text`, the most telling first."""
    words = _words(text)
    return [Wording(meaning, found[0]) for meaning, pattern in _PATTERNS if (found := pattern.search(words))]


def http_status(text: str) -> int | None:
    """The error status that plain `text` reports. A number that merely looks like one doesn't count."""
    found = _STATUS.search(text)
    return int(found[1]) if found else None


def failing_test(text: str) -> str | None:
    """The report of a failed test, whose name may quote any status or wording."""
    found = _FAILING_TEST.search(text)
    return found[0] if found else None


def names_a_model(text: str) -> bool:
    return bool(_NAMES_A_MODEL.search(text))


def _words(text: str) -> str:
    """Spell "RateLimitError", "rate_limit_error" and "rate-limit error" alike."""
    return " ".join(_WORD_BREAK.sub(" ", _NAME.sub(" ", text)).lower().split())
