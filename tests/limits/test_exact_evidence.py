import pytest

from specdojo.core.outcome import Window
from tests.limits.runs import UUID, claude_result, codex_failure, lines, read, read_files, utc

USAGE_LIMIT = "You’ve hit your usage limit. Try again at 11:17 AM."
TURN_STARTS = {"type": "event_msg", "payload": {"type": "task_started"}}
TURN_ENDS = {"type": "event_msg", "payload": {"type": "task_complete"}}


def epoch(text):
    return int(utc(text).timestamp())


def limit_event(window, resets, **fields):
    info = {"status": "rejected", "rateLimitType": window, "resetsAt": epoch(resets)} | fields
    return {"type": "rate_limit_event", "rate_limit_info": info}


@pytest.mark.parametrize(
    ("window", "kind", "model_only"),
    [
        ("five_hour", "session_limit", False),
        ("seven_day", "quota_exhausted", False),
        ("seven_day_opus", "quota_exhausted", True),
        ("a_new_window", "session_limit", False),
    ],
)
@pytest.mark.parametrize(
    "text", ["You've hit your limit · resets 11am (UTC)", "API Error: Rate limit reached"]
)
def test_claudes_event_gives_the_window_and_the_second(window, kind, model_only, text):
    outcome = read("claude", lines(limit_event(window, "11:00:47"), claude_result(text)))
    assert (outcome.kind, outcome.model_only) == (kind, model_only)
    assert (outcome.reset_at, outcome.to_the_minute) == (utc("11:00:47"), False)


@pytest.mark.parametrize(
    ("events", "text", "kind"),
    [
        ([limit_event("five_hour", "11:00")], "Prompt is too long", "failure"),
        ([limit_event("five_hour", "11:00")], "API Error: 529 Overloaded", "overloaded"),
        ([limit_event("five_hour", "11:00", isUsingOverage=True)], "API Error: 429", "rate_limit"),
        ([limit_event("five_hour", "11:00", status="allowed")], "API Error: 429", "rate_limit"),
        ([limit_event("seven_day_opus", "11:00"), {"type": "assistant"}], "API Error: 429", "rate_limit"),
    ],
)
def test_claudes_event_about_something_else_is_ignored(events, text, kind):
    outcome = read("claude", lines(*events, claude_result(text)))
    assert (outcome.kind, outcome.reset_at) == (kind, None)


def test_claude_reports_usage_also_at_the_start_of_a_long_successful_run():
    event = limit_event("seven_day", "01-08 12:00", status="allowed_warning", utilization=0.91)
    stdout = lines(
        event, *[{"type": "user", "text": "x" * 1000}] * 2000, claude_result("Done.", is_error=False)
    )
    assert read("claude", stdout, exit_code=0).usage == (Window("weekly", 91, utc("01-08 12:00")),)


def test_claude_reports_both_windows_when_it_has_them():
    windows = {"five_hour": {"utilization": 1, "resetsAt": epoch("11:00")}, "seven_day": {"utilization": 0.4}}
    stdout = lines(limit_event("five_hour", "11:00", unifiedWindows=windows))
    assert read("claude", stdout).usage == (Window("5-hour", 100, utc("11:00")), Window("weekly", 40))


def token_count(session, week, limit_id="codex"):
    def window(minutes, used, resets):
        return {"window_minutes": minutes, "used_percent": used, "resets_at": epoch(resets)}

    limits = {"limit_id": limit_id, "primary": window(300, *session), "secondary": window(10080, *week)}
    return {"type": "event_msg", "payload": {"type": "token_count", "rate_limits": limits}}


@pytest.fixture
def read_codex(tmp_path):
    def read_with_rollout(events, stdout=None, *, day="05", variable="HOME", exit_code=1):
        folder = tmp_path / ".codex/sessions/2027/01" / day
        folder.mkdir(parents=True)
        (folder / f"rollout-2027-01-{day}T09-07-41-{UUID}.jsonl").write_text(lines(*events))
        environment = {variable: str(tmp_path if variable == "HOME" else tmp_path / ".codex")}
        stdout = stdout or codex_failure(USAGE_LIMIT)
        return read_files(tmp_path, "codex", stdout, exit_code=exit_code, environment=environment)

    return read_with_rollout


@pytest.mark.parametrize(("day", "variable"), [("04", "HOME"), ("05", "CODEX_HOME"), ("06", "HOME")])
def test_codexs_weekly_window_about_to_reset_is_not_a_session_limit(read_codex, day, variable):
    events = [TURN_STARTS, token_count((30, "10:00"), (100, "11:17:47")), TURN_ENDS]
    outcome = read_codex(events, day=day, variable=variable)
    assert (outcome.kind, outcome.reset_at, outcome.to_the_minute) == (
        "quota_exhausted",
        utc("11:17:47"),
        False,
    )


def test_codexs_session_window_gets_its_seconds(read_codex):
    outcome = read_codex([token_count((100, "11:17:47"), (40, "01-08 14:00")), TURN_ENDS])
    assert (outcome.kind, outcome.reset_at) == ("session_limit", utc("11:17:47"))


def test_with_both_of_codexs_windows_spent_the_later_one_counts(read_codex):
    outcome = read_codex([token_count((100, "11:17:47"), (100, "01-08 14:00"))])
    assert (outcome.kind, outcome.reset_at) == ("quota_exhausted", utc("01-08 14:00"))


@pytest.mark.parametrize(
    "events",
    [
        [token_count((30, "10:00"), (100, "11:17:47")), TURN_ENDS, TURN_STARTS, TURN_ENDS],
        [token_count((30, "10:00"), (100, "01-08 14:00"))],
        [{"type": "event_msg", "payload": {"type": "token_count", "rate_limits": {"primary": "?"}}}],
    ],
    ids=["an earlier run's", "at odds with the message", "a new format"],
)
def test_codexs_doubtful_figures_leave_the_message_to_decide(read_codex, events):
    outcome = read_codex(events)
    assert (outcome.kind, outcome.reset_at) == ("session_limit", utc("11:17"))


def test_codexs_spent_window_does_not_put_a_time_on_a_billing_error(read_codex):
    events = [token_count((100, "11:17:47"), (40, "01-08 14:00"))]
    outcome = read_codex(events, codex_failure("Your workspace is out of credits."))
    assert (outcome.kind, outcome.reset_at) == ("quota_exhausted", None)


@pytest.mark.parametrize(
    ("limit_id", "usage"), [("codex", (Window("weekly", 40, utc("01-08 14:00")),)), ("spark", ())]
)
def test_codex_reports_the_accounts_open_windows_on_success(read_codex, limit_id, usage):
    stdout = lines({"type": "thread.started", "thread_id": UUID}, {"type": "turn.completed"})
    events = [token_count((93, "08:00"), (40, "01-08 14:00"), limit_id), TURN_ENDS]
    assert read_codex(events, stdout, exit_code=0).usage == usage


def test_codex_is_read_without_its_rollout_file(tmp_path):
    outcome = read_files(tmp_path, "codex", codex_failure(USAGE_LIMIT), environment={"HOME": str(tmp_path)})
    assert (outcome.kind, outcome.reset_at) == ("session_limit", utc("11:17"))
