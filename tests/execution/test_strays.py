"""Nothing outlives a job, and nothing else is touched."""

import os
import shutil
import signal
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest

from specdojo.system import descendants, process
from specdojo.system.process import DetachedProcess, stop_all
from tests.repo import WRITE, wait_until

_SERVER = """
import os, sys, time
if os.fork():
    os._exit(0)
os.setsid()
os.closerange(0, 256)
with open(sys.argv[1] + ".new", "w") as file:
    file.write(str(os.getpid()))
os.rename(sys.argv[1] + ".new", sys.argv[1])
time.sleep(60)
"""
HOUR = timedelta(hours=1)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a mark outside the environment")


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Server:
    """A daemon with no parent, session or descriptor in common with whatever starts it."""

    def __init__(self, folder):
        self.script, self.file = folder / "server.py", folder / "server.pid"
        self.script.write_text(_SERVER)

    def command(self, prefix=""):
        start = f"{prefix} {sys.executable} -S {self.script} {self.file}"
        return f"rm -f {self.file}; {start}; until [ -e {self.file} ]; do sleep 0.01; done"

    @property
    def pid(self):
        return int(wait_until(lambda: self.file.exists() and self.file.read_text()))


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


@pytest.fixture(params=["native", "portable"])
def either_way(request, monkeypatch):
    """Also on Linux, look for processes as macOS must."""
    if request.param == "portable":
        monkeypatch.setattr(descendants, "HAS_LIMITS", False)
        monkeypatch.setattr(process, "_WRAPPER", process._WRAPPER.replace(descendants.SET_LIMIT, "false"))


def started(folder, script, **options):
    job = DetachedProcess(folder, "agent")
    job.start(["sh", "-c", script], folder.parent, os.environ, **options)
    return job


@pytest.mark.parametrize("step", ["agent", "setup", "hook", "verify"])
def test_no_server_outlives_the_step_that_started_it(repo, server, step):
    repo.agent(script=f"{server.command()}; {WRITE}" if step == "agent" else WRITE)
    if step == "hook":
        (hook := repo.path / ".git/hooks/pre-commit").write_text(f"#!/bin/sh\n{server.command()}\n")
        hook.chmod(0o755)
    elif step != "agent":
        repo.configure(**{step: server.command()})
    repo.add("one")
    repo.project.cycle()
    assert repo.states() == {"one": "done"}
    assert gone(server.pid)


def test_the_tick_that_adopts_a_run_ends_what_its_agent_left(repo, server):
    repo.agent(script=f"{server.command()}; hang; limit 3600")
    repo.add("one")
    runner = repo.start("exec", "cycle")
    wrapper = os.getpgid(repo.hanging_agent())
    runner.kill()
    runner.wait()
    repo.project.cycle()
    assert not gone(server.pid)
    repo.let_go()
    wait_until(lambda: gone(wrapper))
    repo.project.cycle()
    assert repo.states() == {"one": "deferred"}
    assert gone(server.pid)


@pytest.mark.usefixtures("either_way")
def test_a_job_takes_its_own_server_with_it_and_no_other(tmp_path, server):
    (tmp_path / "other").mkdir()
    others = Server(tmp_path / "other")
    other = started(tmp_path / "b", f"{others.command()}; sleep 60")
    assert others.pid
    started(tmp_path / "a", server.command()).wait(HOUR)
    assert (gone(server.pid), gone(others.pid), other.live) == (True, False, True)
    assert stop_all(tmp_path / "b") is None
    assert gone(others.pid)
    other.wait(HOUR)


@on_linux
def test_a_cleared_environment_hides_nothing(tmp_path, server):
    started(tmp_path / "run", server.command("env -i")).wait(HOUR)
    assert gone(server.pid)


@pytest.mark.usefixtures("either_way")
def test_a_job_of_a_job_is_ended_with_the_outer_one(tmp_path, server):
    (inner := tmp_path / "inner.py").write_text(
        "import os, pathlib; from specdojo.system.process import DetachedProcess\n"
        f"job = DetachedProcess(pathlib.Path('inner'), 'agent')\n"
        f"job.start(['sh', '-c', {server.command()!r}], pathlib.Path.cwd(), os.environ)\n"
    )
    script = f"{sys.executable} {inner}; until [ -e {server.file} ]; do sleep 0.01; done"
    started(tmp_path / "run", script).wait(HOUR)
    assert gone(server.pid)


@pytest.mark.usefixtures("either_way")
def test_a_stranger_that_has_the_recorded_pid_is_left_alone(tmp_path):
    job = started(tmp_path / "run", f"touch {tmp_path}/up; sleep 60")
    wait_until((tmp_path / "up").exists)
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as stranger:
        (tmp_path / "run/agent.pid").write_text(str(stranger.pid))
        assert stop_all(tmp_path / "run") is None
        stranger.send_signal(signal.SIGUSR1)
    assert stranger.returncode == -signal.SIGUSR1
    job.wait(HOUR)


@pytest.mark.usefixtures("either_way")
def test_a_copy_of_a_repository_has_no_claim_to_the_originals_agent(tmp_path):
    job = started(tmp_path / "run", f"touch {tmp_path}/up; sleep 60")
    wait_until((tmp_path / "up").exists)
    shutil.copytree(tmp_path / "run", tmp_path / "copy/run")
    assert stop_all(tmp_path / "copy/run") is None
    assert job.live
    assert job.stop()
    job.wait(HOUR)


def test_a_hook_is_ended_at_its_deadline_with_no_runner_and_no_tick(repo):
    hook = repo.path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\necho $$ > {repo.top}/pid; exec sleep 60\n")
    hook.chmod(0o755)
    repo.configure(timeout="2s")
    repo.agent()
    repo.add("one")
    runner = repo.start("exec", "cycle")
    pid = repo.hanging_agent()
    runner.kill()
    wait_until(lambda: gone(pid))
