import os
import shutil
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from tests.repo import Repo

settings.register_profile("specdojo", derandomize=True, deadline=None, database=None)
settings.load_profile("specdojo")


@pytest.fixture(autouse=True, scope="session")
def _own_state_folder(tmp_path_factory):
    """Whatever runs outside `isolated` must not reach the developer's list of repositories either."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def isolated(tmp_path, monkeypatch):
    """Keeps the developer's home, git settings and time zone out of a test."""
    (tmp_path / "home").mkdir()
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("USER", "tester")
    # `doctor` and `run` would start an agent CLI that the developer has installed.
    stubs = tmp_path / ".stubs"
    agents = "claude", "codex", "gemini", "copilot", "opencode"
    for name in filter(shutil.which, (*agents, "caffeinate", "systemd-inhibit")):
        stubs.mkdir(exist_ok=True)
        (stubs / name).write_text("#!/bin/sh\nexit 127\n")
        (stubs / name).chmod(0o755)
    if stubs.exists():
        monkeypatch.setenv("PATH", str(stubs), prepend=os.pathsep)


@pytest.fixture
def repo(tmp_path, isolated):
    repo = Repo(tmp_path.resolve())
    yield repo
    repo.close()


@pytest.fixture
def another_repo(tmp_path, isolated):
    """A function that makes one more repository of the same user."""
    with ExitStack() as repos:

        def make(name):
            (top := tmp_path.resolve() / name).mkdir()
            return repos.enter_context(closing(Repo(top)))

        yield make
