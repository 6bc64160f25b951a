import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from specdojo import Project
from specdojo.core.decide.outlook import Outlook
from specdojo.scheduling.routines.heartbeat import stranding_hint
from specdojo.system import locks
from tests.repo import LANDED, WRITE, wait_until


@contextmanager
def waiting(repo):
    """Runs `cycle --wait` on a task that is deferred for five hours. Yields a way to see it look at the clock."""
    repo.agent(script=f"first && limit 18000; {WRITE}")
    repo.agent("b")
    repo.add("t", agents=["a"])
    looked = Event()

    def look():
        looked.clear()
        assert looked.wait(30)

    with Project(repo.path) as project, ThreadPoolExecutor() as pool:
        report = pool.submit(
            project.cycle, wait=True, listener=lambda n: isinstance(n, Outlook) and looked.set()
        )
        try:
            assert looked.wait(30)
            yield look
        finally:
            if repo.states()["t"] != "done":
                repo.project.cancel("t")
        report.result(30)


def wait_until_done(repo, task):
    wait_until(lambda: repo.states()[task] == "done")


def test_a_wait_follows_the_wall_clock_and_is_never_early(repo, wall):
    with waiting(repo) as look:
        wall.advance(hours=5, seconds=-0.05)
        for _ in range(3):
            look()
        assert repo.launches() == [("a", "t")]
        wall.advance(seconds=0.05)
        wait_until_done(repo, "t")
    assert repo.types("t") == ["added", "claimed", "blocked", "resumed", *LANDED]


def test_a_wait_goes_on_after_the_clock_is_set_back(repo, wall):
    with waiting(repo) as look:
        wall.advance(days=-1)
        look()
        assert repo.states()["t"] == "deferred"
        wall.advance(days=2)
        wait_until_done(repo, "t")


def test_a_wait_notices_new_tasks_and_unblocks(repo, wall):
    with waiting(repo):
        repo.add("new", agents=["b"])
        wait_until_done(repo, "new")
        assert repo.states()["t"] == "deferred"
        repo.project.unblock("t")
        wait_until_done(repo, "t")


def test_a_wait_holds_no_lock(repo, wall):
    with waiting(repo) as look:
        look()
        files = list(repo.state.rglob("*.lock"))
        assert files
        assert not any(map(locks.is_held, files))


def test_the_command_sleeps_through_a_limit_on_the_real_clock(repo):
    repo.agent(script=f"first && limit 1; {WRITE}")
    repo.add("t")
    assert "1 done" in repo.cli("exec", "run", "--auto", "--wait")
    blocked, resumed = (event for event in repo.project.history("t") if event.type in ("blocked", "resumed"))
    assert resumed.at >= blocked.due_at


def test_a_wait_quiets_the_stranding_hint_until_it_is_interrupted(repo):
    repo.agent(script="limit 3600")
    repo.add("t")
    process = repo.start("exec", "cycle", "--wait")
    assert "when t is due" in next(line for line in process.stdout if line.startswith("Waiting until"))
    assert stranding_hint(repo.project.workspace) is None
    process.send_signal(signal.SIGTERM)
    process.wait()
    assert repo.states()["t"] == "deferred"
    assert "nothing will resume them" in stranding_hint(repo.project.workspace)
