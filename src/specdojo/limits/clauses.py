"""Split a message into clauses, and tell those that say what happened from advice and asides."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from specdojo.limits.chinese import in_english

SPENT = r"(?:reached|exceeded|exhausted|hit|depleted|used\ up|used\ all)"

# URLs, paths, file names, tests and ids can spell anything.
_NAME = re.compile(
    r"""https?://[^\s"']*[^\s"'.,;)] | (?<![\w./-]) (?: test_\w+ | [0-9a-f]{8}-[0-9a-f-]{27}
      | [\w./-]+ \.(?:py|[cm]?[jt]sx?|json|rs|go|rb|java|md|txt|log|toml|ya?ml) \b [\w:]* )""",
    re.VERBOSE,
)
_DASH = re.compile(r" --? ")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_-]")
_SENTENCE_END = re.compile(r"""(?<!e\.g)[.!?](?: |$)|[;·∙•|—{}]|["'], ?["']|["']: ?["']""")
_CLAUSE_END = re.compile(r"[,:] |[()\[\]]| (?=(?:or|but|so|please|unless|if) )")
_ADVICE = re.compile(
    r"""\W* (?: (?:or|and|but|so|then|otherwise)\  )?
    (?: please | try | retry | wait | upgrade | subscribe | switch | add | buy | purchase | top\ up | recharge
      | check | see | visit | learn | read\ (?:more|about|the) | contact | ask | run(?!\ out) | use | turn\ on
      | enable | consider | reduce | shorten | start | raise | increase | get | go | manage | review | avoid
      | make\ sure | ensure | request\ (?:an?|more|higher) | to | if | unless | for\ (?:more|higher) | e\.g\.
      | tip | hint | you\ (?:can|could|may|might|should) ) (?![\w'])""",
    re.VERBOSE,
)
# What is said of some other limit, which this run did not meet.
_ASIDE = re.compile(
    r"""\b (?: approaching | nearing | close\ to | almost | nearly | unaffected | higher | upgrad\w+ | offers?
      | (?:not|n't)\ (?:yet\ |been\ )* (?:affect|count|reach|exceed|hit)\w* | gets? | comes?\ with | appl(?:y|ies)
      | still\ (?:available|ha(?:s|ve)) | is\ (?:fine|ok) ) \b | (?<![\d.]) \d\d?(?:\.\d+)?%""",
    re.VERBOSE,
)
_REPORTS_AN_END = re.compile(
    rf"(?<!not )(?<!nearly )(?<!almost )(?<!been )(?<!yet )\b{SPENT}\b|has been {SPENT}|^too many"
)


class Clause(NamedTuple):
    words: str
    is_advice: bool
    reports_an_end: bool


def clauses(text: str) -> Iterator[Clause]:
    """The clauses of plain `text`. Advice runs on to the end of its sentence, or to a report in it."""
    for sentence in _SENTENCE_END.split(words_of(text)):
        advising = False
        for clause in filter(None, map(str.strip, _CLAUSE_END.split(sentence))):
            reports = bool(_REPORTS_AN_END.search(clause))
            advising = bool(_ADVICE.match(clause)) or (advising and not reports)
            yield Clause(clause, advising or (bool(_ASIDE.search(clause)) and not reports), reports)


def words_of(text: str) -> str:
    """Spell "RateLimitError", "rate_limit_error" and "rate-limit error" alike."""
    text = _DASH.sub(" ; ", _NAME.sub(" ", in_english(text)))
    return " ".join(_WORD_BREAK.sub(" ", text).lower().split())
