from itertools import product
from pathlib import Path
from textwrap import TextWrapper

import pytest

from tests.limits.runs import CASES, failing_with, label, read, read_case, utc

WORDINGS = [
    line.split(" | ", 2)
    for line in Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8").splitlines()
    if line and not line.startswith("#")
]
each_wording = pytest.mark.parametrize(
    ("kind", "reset", "text"), WORDINGS, ids=[text for *_, text in WORDINGS]
)
each_case = pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])


def expected(kind, reset):
    return kind, utc(None if reset == "-" else reset)


def summary(outcome):
    return (outcome.trouble or outcome.kind) + "*" * outcome.model_only, outcome.reset_at


@each_case
def test_recorded_and_reported_runs_are_read_as_labelled(case):
    outcome = read_case(case)
    assert (outcome.kind, outcome.reset_at) == label(case)
    assert outcome.trouble == case.get("trouble", outcome.trouble)
    assert outcome.rule
    assert outcome.message or outcome.kind == "success"


@each_wording
def test_a_wording_means_the_same_from_every_provider(kind, reset, text):
    for provider in ("claude", "codex", "gemini", "copilot", "opencode"):
        assert summary(read(provider, failing_with(provider, text))) == expected(kind, reset)
        assert summary(read("custom", failing_with(provider, text))) == expected(kind, reset)
    assert summary(read("codex", stderr=f"user\nFix it.\nERROR: {text}\n")) == expected(kind, reset)
    for provider in ("custom", "claude"):
        assert summary(read(provider, f"Working.\n{text}\n")) == expected(kind, reset)


ADVICE = [
    " · approaching weekly limit",
    ". Upgrade to raise your session limit, or your daily quota.",
    " — if you have hit your monthly limit, add credits",
    ". Please reduce the context length or switch to Sonnet.",
    "; you've used 40% of your weekly limit",
    ". Paid plans have higher per-minute limits.",
    ". Your weekly quota is not affected.",
    ". If the request timed out, please sign in again.",
]


@each_wording
def test_advice_never_changes_what_a_limit_means(kind, reset, text):
    if kind != "failure":
        for advice in ADVICE:
            assert summary(read("codex", failing_with("codex", text + advice))) == expected(kind, reset), (
                advice
            )


@each_wording
def test_a_wording_survives_wrapping_colour_and_crlf(kind, reset, text):
    for width, indent in product((60, 72, 80, 100), ("", "  ")):
        wrapper = TextWrapper(width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        wrapped = wrapper.wrap(f"Error: {text}")
        if not indent and any(line.endswith(".") for line in wrapped[:-1]):
            continue  # Nothing tells a break after a full stop from the start of another message.
        stderr = "".join(f"\x1b[31m{line}\x1b[0m\r\n" for line in wrapped)
        assert summary(read("opencode", stderr=stderr)) == expected(kind, reset), wrapped


@each_case
def test_a_custom_agent_that_wraps_a_cli_is_read_like_the_cli(case):
    outcome = read_case(case, provider="custom")
    # From a custom agent, exit 0 is a success.
    assert (outcome.kind, outcome.reset_at) == (label(case) if case["exit_code"] else ("success", None))
