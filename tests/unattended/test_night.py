"""A whole night, with nothing but a scheduler's ticks."""

from collections import Counter

from specdojo.core.events import Held, Started
from tests.repo import WRITE

AFTER = {
    "schema": [],
    "lint": [],
    "docs": [],
    "broken": [],
    "api": ["schema"],
    "worker": ["schema"],
    "client": ["api"],
    "admin": ["api", "lint"],
    "metrics": ["worker"],
    "e2e": ["client", "admin", "metrics"],
    "release": ["e2e", "docs"],
    "after-broken": ["broken"],
}


def account(name, limits):
    """An agent that meets each limit at the launch with that number, with some of its work done."""
    cases = "\n".join(f'{launch}) fail "{message}" ;;' for launch, message in limits.items())
    return f"""
        n=1; until mkdir "$TOP/{name}.$n" 2>/dev/null; do n=$((n + 1)); done
        {WRITE}
        case $n in {cases} esac
        if [ "$SPECDOJO_TASK" = broken ]; then fail "AssertionError: 1 != 2"; fi
    """


def test_a_night_of_twelve_tasks_finishes_all_that_can_and_launches_nothing_on_a_held_account(repo, wall):
    claude = {
        3: "You've hit your session limit · resets 1am (UTC)",
        7: "API Error: 529 Overloaded",
        9: "You've hit your session limit · resets 6am (UTC)",
    }
    codex = {
        2: "429 Too Many Requests; retry-after: 1800",
        4: "You've hit your usage limit. Try again in 4 days 2 hours.",
    }
    repo.agent("claude", account("claude", claude))
    repo.agent("codex", account("codex", codex))
    repo.configure(
        parallel=2,
        cooldown={"overloaded": "20m"},
        routines={
            "resume": {"action": "exec-resume", "interval": "1m"},
            "start": {"action": "exec-auto", "cron": "*/10 * * * *", "timezone": "Asia/Tokyo"},
        },
    )
    for task, after in AFTER.items():
        repo.add(task, after=after)

    for _ in range(10 * 12):
        repo.project.run_routines()
        wall.advance(minutes=5)

    finishable = AFTER.keys() - {"broken", "after-broken"}
    assert repo.states() == dict.fromkeys(finishable, "done") | {"broken": "blocked", "after-broken": "todo"}
    events = repo.project.history()
    holds = [event for event in events if isinstance(event, Held)]
    starts = [event for event in events if isinstance(event, Started) and event.agent]
    assert {hold.limit.kind for hold in holds} == {
        "session_limit",
        "overloaded",
        "rate_limit",
        "quota_exhausted",
    }
    for hold in holds:
        later = [s for s in starts if s.seq > hold.seq and f"account:{s.agent}" == hold.scope]
        assert all(start.at >= hold.limit.ends_at for start in later)
    assert {"switched", "resumed"} <= {start.type for start in starts}

    # No launch went unrecorded, and the work of those that met a limit was kept.
    assert not Counter(repo.launches()) - Counter((start.agent, start.task) for start in starts)
    launches = Counter(task for _, task in repo.launches())
    assert all(len(repo.landed(f"{task}.txt").splitlines()) == launches[task] for task in finishable)
    assert sum(event.type == "fired" for event in events) < 20
    assert repo.project.rebuild(check=True).differences == []
