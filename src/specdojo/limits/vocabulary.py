"""What providers' error messages mean. One table for all of them: they relay each other's errors."""

from enum import Enum

from specdojo.limits.clauses import SPENT


class Meaning(Enum):
    """What a wording says. The value completes "the final error ..."."""

    NOT_A_LIMIT = "is about this run, not about the account"
    LOST_CONVERSATION = "says that the conversation is gone"
    TOO_LONG = "says that the conversation is too long"
    REFUSED = "says that the API refuses this conversation"
    UNFINISHED = "says that the reply has no proper end"
    SANDBOX = "says that the sandbox can't start"
    LOGIN = "asks for a login"
    NETWORK = "says that the connection failed"
    SESSION_WINDOW = "names a session window"
    LONG_WINDOW = "names a weekly or monthly window"
    DAILY_WINDOW = "names a daily quota"
    BILLING = "is about credit or billing"
    USAGE = "names a usage limit but no window"
    QUOTA = "names a quota but no window"
    RETRYABLE = "names a quota that is worth a retry"
    THROTTLE = "names a limit that lasts only moments"
    RATE = "names a rate limit"
    OVERLOADED = "says that the service is overloaded"
    SERVER_ERROR = "says that the server failed"
    TIMEOUT = "says that a request timed out"
    MEMORY = "says that memory ran out"


type Table = list[tuple[Meaning, list[str]]]

MODEL_FAMILY = r"(?:opus|sonnet|haiku|fable|mythos)"
# A few words of the same clause.
_NEAR = r"(?: [\w'$/-]+(?:\.\d+)?){0,5}?"
_LIMIT = r"(?:limits?|limited|quota|cap|allowance|budget)"
_FIVE_HOURS = r"(?<![\d.])(?:[1-5]|five) ?(?:hours?|hr|h)"
_CONTEXT = r"context (?:window|length|limit|size)"
_CREDENTIAL = r"(?:(?:o ?auth|access|refresh|security|bearer|auth\w*) token|sso session|credentials?|api key)"

# These decide wherever they stand, since they change the sense of the clauses around them.
OF_THE_WHOLE: Table = [
    (Meaning.SANDBOX, [r"sandbox (?:is )?required (?:but (?:is )?)?unavailable"]),
    (Meaning.UNFINISHED, [r"max structured output retries|failed to provide valid structured output"]),
    (
        Meaning.NOT_A_LIMIT,
        [
            r"assertion|assert|expected \S+ to|expected (?:\S+ ){1,4}(?:but )?(?:got|received)",
            rf"limit {SPENT}\W+(?:automatically switched|now using)|fatal: unable to access",
        ],
    ),
    # No wait is long enough for a request that is larger than a per-minute limit.
    (Meaning.TOO_LONG, [r"request too large for"]),
    (Meaning.LOST_CONVERSATION, [r"no session, task, or name matched"]),
    (Meaning.BILLING, [r"with your chat gpt plan, upgrade|account is in good standing"]),
    (
        Meaning.THROTTLE,
        [
            r"not your usage limit",
            # OpenAI's and Groq's daily buckets refill continuously, and say when.
            r"[rt]pd\b.{0,120}try again in",
        ],
    ),
]

# Tried in order on one clause: the first match is its meaning, so the specific precedes the general.
OF_A_CLAUSE: Table = [
    (
        Meaning.LOST_CONVERSATION,
        [
            r"no (?:conversation|rollout|previous sessions?|saved session) found|no thread with id",
            r"invalid session identifier|resume target not found",
            r"(?:session|thread|conversation|previous response)(?: id)? not found",
        ],
    ),
    (
        Meaning.TOO_LONG,
        [
            r"(?:prompt|input|conversation|request|payload|entity)(?: is)? too (?:long|large)",
            rf"{_CONTEXT}(?: \w+){{0,2}} (?:{SPENT}|exceeds|full)|context overflow|maximum {_CONTEXT}",
            rf"(?:exceed(?:s|ed)?|out of room|reached|longer than){_NEAR} {_CONTEXT}|model token limit",
            r"(?:input|prompt) token count|maximum number of tokens allowed|range of input length",
            r"session token limit exceeded",  # Qwen Code's cap on one conversation
        ],
    ),
    (
        Meaning.REFUSED,
        [
            r"violat\w+ (?:\w+ )?usage polic(?:y|ies)|content (?:filter(?:ing|ed)?|management policy|policy)",
            r"(?:input|prompt|content|request) was flagged|data inspection failed|(?:in|out)put new sensitive",
            r"tool use concurrency|ids were found without|without \W?tool result",
            r"unexpected \W?tool use id|ids must be unique",
            r"no tool (?:output|call) found for|must be followed by tool messages|function response parts",
            r"tool result's tool id|tool call result does not follow|content blocks must be non empty",
            r"thinking\W? blocks.{0,60} cannot be modified|invalid \W?signature\W? in|invalid encrypted content",
            r"encrypted content.{0,200} could not be|could not process image|image (?:dimensions )?exceeds?",
            r"no (?:low|high) surrogate",
        ],
    ),
    (
        Meaning.UNFINISHED,
        [
            r"output token maximum|output length error|missing finish reason|stream (?:completed|ended) without"
        ],
    ),
    (
        Meaning.NOT_A_LIMIT,
        [
            r"max(?:imum)?(?: number of| session)? turns|max(?:imum)? budget|usd budget|token budget",
            r"(?:thread|turn|step|recursion|size|depth|file|time|iteration) limit|disk quota|edquot",
            r"spending limit for this session|session limits exhausted before",
            r"(?:command|tool|hook|test|script)(?: \S+){0,4} timed out|timeout waiting for child",
            r"limit (?:must|should) be|limit is (?:not an?|invalid)",
            r"mcp (?:server|error|client|tool)|error executing tool",
        ],
    ),
    (Meaning.BILLING, [r"spend(?:ing)? (?:limit|cap)"]),
    (
        Meaning.LONG_WINDOW,
        [
            rf"(?:weekly|(?:7|seven) day|week){_NEAR} {_LIMIT}|{_LIMIT}{_NEAR} (?:7 days|week)",
            rf"{MODEL_FAMILY}(?: [\d.]+)? limit",
        ],
    ),
    (
        Meaning.SESSION_WINDOW,
        [
            rf"(?:session|hourly)(?: usage| rate| token)? {_LIMIT}|{_FIVE_HOURS}(?: \w+){{0,2}} {_LIMIT}",
            rf"{_LIMIT}(?: {SPENT})? for(?: the| this)?(?: past| last| current)? (?:{_FIVE_HOURS}|session)",
            r"hour allocated quota",
        ],
    ),
    (
        Meaning.LONG_WINDOW,
        [rf"month(?:ly)?{_NEAR} {_LIMIT}|(?:for the|for this|per) month|billing (?:cycle|period)"],
    ),
    (Meaning.DAILY_WINDOW, [rf"daily{_NEAR} {_LIMIT}|(?:per|by) day|[rt]pd|{_LIMIT}(?: {SPENT})? for today"]),
    (
        Meaning.THROTTLE,
        [
            r"per (?:min|minute|second)|[rt]pm|temporarily limiting requests|rate increased too quickly",
            r"concurren(?:t requests?|cy)(?: allocated)? (?:limit|quota)|(?:rate|burst) quota",
        ],
    ),
    (
        Meaning.OVERLOADED,
        [
            r"(?<!call of )(?<!no )overloaded(?! (?:function|operator|method|constructor|member|signature)s?\b)",
            r"(?:at|over|no) capacity|model capacity exhausted|capacity constraints|model not ready",
            r"(?:high|heavy) (?:demand|load|traffic)",
            r"(?:server|service|system|model|engine)s?(?: is| are)?(?: currently)?(?: too)? busy",
        ],
    ),
    (Meaning.RETRYABLE, [r"retryable quota error"]),
    (Meaning.USAGE, [r"out of (?:extra usage|usage credits)"]),
    (
        Meaning.BILLING,
        [
            r"credit balance|insufficient (?:\w+ )?(?:quota|credits?|balance|funds)|payment required",
            rf"out of{_NEAR} (?:credits?|usage)|not enough (?:credits|balance)",
            r"no (?:\w+ )?(?:credits|quota)(?=$|\W+(?:left|remaining|available|for|in|on|to)\b)",
            rf"credits? limit|(?:budget|credits?|balance)(?: ha(?:s|ve) been| is| are)? (?:{SPENT}|too low)",
            rf"(?:{SPENT}|crossed){_NEAR} budget|{SPENT}{_NEAR} credits|key limit exceeded|arrearage",
            r"billing (?:error|hard limit|or payment|not active)|payment is past due",
            r"(?:no|valid|without a) payment method|payment method(?: \w+)? (?:required|declined|expired)",
            r"requires (?:more|usage) credits|(?:usage credits|extra usage)(?: is| are)? required",
            r"premium request (?:allowance|limit)|specified api usage|exceeded current quota error",
            rf"usage not included|doesn't include (?:extra )?usage|free tier{_NEAR} {SPENT}",
            r"usage allocation has been disabled|usage limit is set to|(?:package|plan) has expired",
        ],
    ),
    (
        Meaning.USAGE,
        [
            rf"usage (?:limits?|cap){_NEAR} (?:{SPENT}|error)|{SPENT}{_NEAR} usage (?:limits?|cap)",
            rf"free (?:usage|limit) {SPENT}|{SPENT} your limit|^limit reached",
            rf"used (?:up|all){_NEAR} (?:tokens|requests|messages)",
        ],
    ),
    (
        Meaning.QUOTA,
        [
            r"exhausted your capacity|terminal quota error|quota will reset|out of quota",
            rf"quota(?: has been| is| was)? {SPENT}|{SPENT}{_NEAR} quota",
        ],
    ),
    (
        Meaning.RATE,
        [
            rf"rate ?limits?(?: of{_NEAR}| has been| is| was)? (?:{SPENT}|error)|rate ?limited",
            rf"(?:{SPENT}|exceeds?){_NEAR} rate ?limits?|throttl(?:ed|ing)",
            r"too many (?:concurrent )?requests|too many tokens$|resource(?: has been)? exhausted",
            r"no (?:healthy )?deployments? available",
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
            r"(?:request|operation|read|stream|connection|response|api|call|model)(?: has)? timed out",
            r"(?:request|idle|read|stream|gateway|headers?|body|connect(?:ion)?|api|chunk|model) time ?out",
            r"deadline exceeded|etimedout|aborted due to timeout|timed out waiting for(?: \w+)? response",
        ],
    ),
    (
        Meaning.LOGIN,
        [
            r"not (?:logged|signed) in|(?:please|must|need to) (?:run \S*)?(?:log|sign) ?in|log ?in expired",
            r"(?:log|sign) ?in again|unauthori[sz]ed|unauthenticated|not authenticated|set an auth method",
            r"(?:invalid|incorrect|missing|expired) (?:x )?(?:api|subscription) key|invalid authentication",
            r"authentication (?:error|failed|required)|failed to authenticate|no authentication",
            rf"{_CREDENTIAL}{_NEAR} (?:expired|revoked|refreshed|invalid|not valid|missing)|expired token",
            r"no (?:auth )?credentials?|(?:not|unable to) (?:load|locate)(?: the)?(?: default)? credentials",
            r"provider auth error|invalid grant|reauthenticat\w+|(?:sso|auth|az|aws) login|org not allowed",
            r"(?:organi[sz]ation|account) (?:has (?:been )?|is |was )(?:disabled|suspended|deactivated)",
            r"(?:organi[sz]ation|account) does not have access to claude",
        ],
    ),
    (
        Meaning.SERVER_ERROR,
        [
            r"internal server (?:error|exception)|server (?:had an error|error mid response|side issue)",
            r"service (?:is )?(?:\w+ )?unavailable|bad gateway|bedrock is unable to process",
        ],
    ),
    (
        Meaning.NETWORK,
        [
            r"(?:connection|socket)(?: was| has been)? (?:error|failed|refused|reset|closed|lost|aborted)",
            r"(?:unable to|cannot|can't|could not|couldn't|failed to) (?:connect|resolve host|reach)"
            r"(?! (?:to )?(?:the )?(?:database|db|postgres\w*|my ?sql|redis|docker)\b)",
            r"econn(?:refused|reset|aborted)|enotfound|eai again|e(?:net|host)unreach|getaddrinfo",
            r"network (?:error|is (?:unreachable|down))|no (?:route to host|internet)|dns error",
            r"name resolution|name or service not known|fetch failed|error sending request|socket hang up",
            r"stream disconnected|^terminated$|other side closed|tls handshake|self signed certificate",
            r"certificate verif\w+ failed|unable to get local issuer",
        ],
    ),
]
