"""The sandbox keeps the CLIs away from the network, and from the accounts of whoever runs the tests."""

import fcntl
import sys

import pytest

from tests.real_agents.sandbox import Sandbox

pytestmark = pytest.mark.real_agents


def test_loopback_is_the_only_interface_with_an_address(sandbox, tmp_path):
    script = "console.log(Object.keys(os.networkInterfaces()).join())"

    assert sandbox.run("node", "-e", script, cwd=tmp_path).stdout == "lo\n"


def test_the_callers_environment_stays_outside(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLERS_SECRET", "dummy")

    with Sandbox(tmp_path) as sandbox:
        variables = sandbox.run("env", cwd=tmp_path).stdout

    assert "CALLERS_SECRET" not in variables
    assert f"HOME={tmp_path}/home\n" in variables
    assert f"PATH={tmp_path}/bin\n" in variables


def test_no_process_outlives_the_sandbox(tmp_path):
    with (tmp_path / "held").open("w") as held:
        with Sandbox(tmp_path) as sandbox:
            sandbox.run(sys.executable, "-c", LINGER_WITH_A_LOCK, cwd=tmp_path)
            assert is_locked(held)

        assert not is_locked(held)


LINGER_WITH_A_LOCK = """
import fcntl, os, time
fcntl.flock(os.open("held", os.O_WRONLY), fcntl.LOCK_EX)
if os.fork() == 0:
    os.closerange(0, 3)
    time.sleep(60)
"""


def is_locked(file):
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
