import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from zoneinfo import ZoneInfo, available_timezones

from hypothesis import given, settings
from hypothesis import strategies as st

from specdojo.limits.durations import parse_duration
from specdojo.limits.times import parse_time
from tests.limits.runs import CASES, NOW, label, lines, read, read_case
from tests.limits.test_wordings import WORDINGS

quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)

zones = st.sampled_from(sorted(name for name in available_timezones() if "/" in name)).map(ZoneInfo)
nows = st.datetimes(datetime(2025, 1, 1), datetime(2035, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001
# Each form, with how far ahead it stays unambiguous.
WALL_CLOCK_FORMS = {
    "%-I:%M%P": timedelta(hours=22),
    "%-I:%M\u202f%p": timedelta(hours=22),
    "%H:%M": timedelta(hours=22),
    "%a %-I:%M%P": timedelta(days=6),
    "%A at %H:%M": timedelta(days=6),
    "%b %-d, %-I:%M%P": timedelta(days=180),
    "%-d %B at %H:%M": timedelta(days=180),
    "%b %-dth, %Y %-I:%M %p": timedelta(days=390),
    "%A, %B %-d, %Y at %-I:%M %p": timedelta(days=390),
    "%Y-%m-%d at %H:%M": timedelta(days=390),
}
EXACT_FORMS = [
    lambda at: at.isoformat(),
    lambda at: at.isoformat(" ", "milliseconds"),
    lambda at: f"{at:%b %-d, %Y %-I:%M:%S %p GMT%:z}",
    lambda at: format_datetime(at),
    lambda at: format_datetime(at.astimezone(UTC), usegmt=True),
    lambda at: f"{at.timestamp():.0f}",
    lambda at: f"{at.timestamp() * 1000:.0f}",
]


def reset_of(text, now, tz):
    return read("claude", f"You've hit your limit · resets {text}.\n", now=now, tz=tz).reset_at


@quick
@given(nows, zones, st.sampled_from(list(WALL_CLOCK_FORMS)), st.floats(0, 1), st.booleans())
def test_any_instant_printed_as_a_wall_clock_reads_back(now, zone, form, fraction, names_zone):
    at = (now + WALL_CLOCK_FORMS[form] * fraction).replace(second=0, microsecond=0)
    wall = at.astimezone(zone)
    text = wall.strftime(form) + (f" ({zone.key})" if names_zone else "")
    process_zone = "Pacific/Chatham" if names_zone else zone.key
    later_of_a_repeated_time = wall.replace(fold=1).astimezone(UTC)
    assert reset_of(text, now, process_zone) == later_of_a_repeated_time
    assert parse_time(text, now, ZoneInfo(process_zone)) == later_of_a_repeated_time


@quick
@given(nows, zones, st.sampled_from(EXACT_FORMS), st.integers(-86_400, 390 * 86_400))
def test_any_instant_printed_exactly_reads_back(now, zone, form, seconds_ahead):
    at = now.replace(microsecond=0) + timedelta(seconds=seconds_ahead)
    text = form(at.astimezone(zone))
    assert reset_of(text, now, "Pacific/Chatham") == at
    assert parse_time(text, now, UTC) == at


@quick
@given(
    st.tuples(st.integers(0, 300), st.integers(0, 23), st.integers(0, 59), st.integers(0, 59)).filter(any),
    st.sampled_from(
        [("d", "h", "m", "s"), (" days", " hours", " minutes", " seconds"), ("d", "hr", "min", "sec")]
    ),
    st.sampled_from(["", " ", ", ", " and "]),
)
def test_any_duration_reads_back(amounts, units, separator):
    text = separator.join(f"{amount}{unit}" for amount, unit in zip(amounts, units, strict=True) if amount)
    days, hours, minutes, seconds = amounts
    duration = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    assert parse_duration(text) == duration
    assert reset_of(f"in {text}", NOW, "UTC") == NOW + duration


# What an agent may read or write: anything, and above all other runs' errors.
quotes = st.lists(
    st.text(max_size=30)
    | st.sampled_from([f"{prefix}{text}" for *_, text in WORDINGS for prefix in ("", "ERROR: ")])
    | st.sampled_from([case["stdout"] + case["stderr"] for case in CASES]),
    min_size=1,
    max_size=3,
).map("\n".join)

TRANSCRIPT_EVENTS = {
    "claude": lambda text: [
        {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}},
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "content": text, "is_error": True}]},
        },
    ],
    "codex": lambda text: [{"type": "item.completed", "item": {"type": "agent_message", "text": text}}],
    "gemini": lambda text: [{"type": "tool_result", "status": "error", "error": {"message": text}}],
    "copilot": lambda text: [{"type": "assistant.message", "data": {"content": text}}],
    "opencode": lambda text: [{"type": "text", "part": {"text": text}}],
}


@quick
@given(
    st.sampled_from(
        [case for case in CASES if case["stdout"].startswith('{"') and '"type"' in case["stdout"]]
    ),
    quotes,
)
def test_no_text_in_a_json_transcript_changes_the_outcome(case, quote):
    events = TRANSCRIPT_EVENTS[case["provider"]](quote)
    transcript = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)
    assert read_case(case, stdout=transcript + case["stdout"]) == read_case(case)


@quick
@given(st.sampled_from([case for case in CASES if "\nuser\n" in case["stderr"]]), quotes)
def test_no_text_in_codexs_text_transcript_changes_the_outcome(case, quote):
    outcome = read_case(
        case, stderr=case["stderr"].replace("\nuser\n", f"\nuser\n{quote}\ncodex\nOn it.\n", 1)
    )
    assert (outcome.kind, outcome.reset_at) == label(case)


@quick
@given(st.sampled_from(list(TRANSCRIPT_EVENTS)), quotes, st.sampled_from([0, 1, 143]))
def test_a_transcript_alone_is_never_a_limit(provider, quote, exit_code):
    stdout = lines(*TRANSCRIPT_EVENTS[provider](quote))
    assert read(provider, stdout, exit_code=exit_code).kind == "failure"
    assert read("custom", stdout, exit_code=exit_code).kind == ("failure" if exit_code else "success")


@quick
@given(st.sampled_from([*TRANSCRIPT_EVENTS, "custom"]), quotes)
def test_no_reply_in_text_mode_spoils_a_success(provider, quote):
    assert read(provider, f"It printed:\n{quote}", f"codex\n{quote}", exit_code=0).kind == "success"
