"""Short ways to get tasks finished, and to count what that took."""

from specdojo.system import locks
from tests.repo import wait_until

COUNT = 'git rev-parse HEAD >> "$HOME/verifies"'


def verifies(repo):
    file = repo.top / "home" / "verifies"
    return len(file.read_text().splitlines()) if file.exists() else 0


def finish(repo, *tasks, **spec):
    """One after another, so that each starts from the work of those before it."""
    for task in tasks:
        repo.add(task, **spec)
        repo.project.run(task)


def finish_together(repo, *tasks):
    """They all wait to be verified, in this order."""
    with locks.holding(repo.state / "verify.lock"):
        repo.add(*tasks)
        runner = repo.start("exec", "cycle", "--strategy", "fifo")
        wait_until(lambda: len(repo.project.status("verifying")) >= len(tasks))
        runner.kill()
        runner.wait()


def files(repo, ref="main"):
    return [name for name in repo.git("ls-tree", "-r", "--name-only", ref).split("\n") if name != "README.md"]
