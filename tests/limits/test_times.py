from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from specdojo.limits.durations import parse_duration
from specdojo.limits.times import parse_time
from tests.limits.runs import NOW, read, utc


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2h", 7200),
        (" 90 min ", 5400),
        ("1h30m", 5400),
        ("1 hour and 30 minutes", 5400),
        ("2 days, 17 hours", 234_000),
        ("1 day(s) 2 hour(s)", 93_600),
        ("1.5H", 5400),
        ("250ms", 0.25),
        ("1w", 604_800),
        ("0s", 0),
    ],
)
def test_a_duration_is_read_as_people_type_it(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "90",
        "-5m",
        "h",
        "1h30",
        "2h later",
        "and 2h",
        "5m 1h",
        "1m1m",
        "3 months",
        "1e3s",
        "9" * 400 + "w",
    ],
)
def test_text_that_is_not_wholly_a_duration_is_none(text):
    assert parse_duration(text) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", "09:00"),
        ("3pm", "14:00"),
        ("at 15:00", "14:00"),
        ("9am", "01-06 08:00"),
        ("noon", "11:00"),
        ("tomorrow 9am", "01-06 08:00"),
        ("9:30 p.m. tomorrow", "01-06 20:30"),
        ("Mon 9:00", "01-11 08:00"),
        ("Tuesday at 9:00", "01-12 08:00"),
        ("Jan 8 2pm JST", "01-08 05:00"),
        ("Jan 4 2pm", "2028-01-04 13:00"),
        ("8th of July, 14:00", "07-08 12:00"),
        ("3pm asia/tokyo", "01-06 06:00"),
        ("in 2h", "11:00"),
        ("+2h", "11:00"),
        ("2h", "11:00"),
        ("2027-01-08 14:00", "01-08 13:00"),
        ("2027-01-08T14:00:00Z", "01-08 14:00"),
        ("2027-01-08T14:00:00-05:00", "01-08 19:00"),
        ("2027-01-08T14:00:00.0000001+0530", "01-08 08:30:01"),
        ("2027-10-31 02:30", "10-31 01:30"),
        ("2001-01-01T00:00Z", "2001-01-01 00:00"),
        ("2099-01-01T00:00Z", "2099-01-01 00:00"),
        ("1799147867", "11:17:47"),
        ("@1799147867.5", "11:17:48"),
        ("1799147867000", "11:17:47"),
    ],
)
def test_a_time_is_read_as_people_type_it(text, expected):
    assert parse_time(text, NOW, ZoneInfo("Europe/Berlin")) == utc(expected)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "15",
        "tomorrow",
        "2027-01-08",
        "01/02/2027 3pm",
        "3pm sharp",
        "2027-03-28 02:30",
        "in 99999999w",
        "-2h",
    ],
)
def test_a_typed_time_that_is_partial_ambiguous_or_impossible_is_none(text):
    assert parse_time(text, NOW, ZoneInfo("Europe/Berlin")) is None


def reset_of(text, **options):
    outcome = read("claude", f"You've hit your session limit · resets {text}\n", **options)
    assert outcome.kind == "session_limit"
    return outcome.reset_at


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("8:45am", "08:45"),
        ("8:44am", "01-06 08:44"),
        ("3pm (Etc/GMT+5)", "20:00"),
        ("3pm (US/Pacific)", "23:00"),
        ("3pm (America/Port-au-Prince)", "20:00"),
        ("3pm (America/Argentina/\n  Buenos_Aires)", "18:00"),
        ("9pm (Japan)", "12:00"),
        ("3pm (UTC+05:45)", "09:15"),
        ("3pm GMT−3", "18:00"),
        ("21:00 +09:00 (JST)", "12:00"),
        ("at midnight Pacific Time", "01-06 08:00"),
        ("3pm (local time)", "15:00"),
        ("3pm (in 6 hours)", "15:00"),
        ("3pm (UTC) on Friday", "01-08 15:00"),
        ("Jan 4, 3pm", "01-04 15:00"),
        ("Nov 20, 3pm", "11-20 15:00"),
        ("in an hour", "10:00"),
        ("in about 5 minutes", "09:05"),
    ],
)
def test_a_stated_reset_is_read(text, expected):
    assert reset_of(text) == utc(expected)


@pytest.mark.parametrize(
    "text",
    [
        "soon",
        "at 3",
        "Jan 8",
        "13pm",
        "25:00",
        "3:75pm",
        "3:5pm",
        "Feb 30, 3pm",
        "Mon Jan 8, 3pm",
        "1/8/2027 3pm",
        "3pm on 1/8",
        "3pm next week",
        "3pm (Mars/Olympus)",
        "3pm (Asia/Tok",
        "3pm (Asia)",
        "3pm IST",
        "3pm XYZT",
        "3pm Beijing time",
        "3pm in Tokyo",
        "3pm UTC+25",
        "Jan 8, 2099, 3pm",
        "1970-01-01T00:00:00Z",
        "9999-12-31T23:59:59.9-14:00",
        "in 1-2 hours",
        "in 1 month 2 days",
        "in 2 hours 3 fortnights",
        "in an hour and a half",
        "in 99999 hours",
    ],
)
def test_a_reset_that_is_partial_impossible_or_absurd_is_no_time(text):
    assert reset_of(text) is None


def test_a_date_without_a_year_rolls_over_but_not_by_most_of_a_year():
    assert reset_of("Jan 2, 3pm", now=utc("12-30 09:00")) == utc("2028-01-02 15:00")
    assert reset_of("Sep 15, 3pm", now=utc("10-06 09:00")) is None


@pytest.mark.parametrize(("tz", "expected"), [("Asia/Kolkata", "09:30"), ("Asia/Jerusalem", "13:00")])
def test_an_ambiguous_abbreviation_is_read_where_it_is_the_local_one(tz, expected):
    assert reset_of("3pm IST", tz=tz) == utc(expected)


@pytest.mark.parametrize(
    ("text", "source", "to_the_minute"),
    [
        ("resets 11am", "provider_reset", True),
        ("resets 11:00:30", "provider_reset", False),
        ("try again in 7m", "retry_after", True),
        ("try again in 6m0s", "retry_after", False),
        ("try again in less than a minute", "retry_after", False),
        ("Retry-After: 120", "retry_after", False),
        ("Retry-After: Tue, 05 Jan 2027 09:30:00 GMT", "retry_after", False),
    ],
)
def test_a_reset_says_how_it_was_stated(text, source, to_the_minute):
    outcome = read("custom", f"429 Too Many Requests; {text}")
    assert (outcome.reset_source, outcome.to_the_minute) == (source, to_the_minute)


def test_a_delay_counts_real_time_across_a_clock_change_and_rounds_up():
    now = utc("03-28 00:30:00.25").astimezone(ZoneInfo("Europe/Berlin"))
    assert reset_of("in 2h", now=now) == utc("03-28 02:30:01")
