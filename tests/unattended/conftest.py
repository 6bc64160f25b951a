import os

import pytest

from tests.unattended.machine import Programs, WallClock


@pytest.fixture(autouse=True)
def programs(tmp_path, isolated, monkeypatch):
    """No test here can reach the real crontab or services, or see the developer's logins."""
    for name in os.environ.keys() - {"HOME", "PATH", "TZ", "USER", "GIT_CONFIG_NOSYSTEM", "TMPDIR"}:
        if not name.startswith(("PYTEST", "COV")):
            monkeypatch.delenv(name)
    programs = Programs(tmp_path / "bin")
    monkeypatch.setenv("PATH", str(programs.folder), prepend=os.pathsep)
    return programs


@pytest.fixture
def wall(monkeypatch):
    wall = WallClock()
    monkeypatch.setattr("specdojo.system.clock.now", lambda: wall.now)
    return wall
