import os

import pytest
from hypothesis import settings

from tests.repo import Repo

settings.register_profile("specdojo", derandomize=True, deadline=None, database=None)
settings.load_profile("specdojo")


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


@pytest.fixture
def repo(tmp_path, isolated):
    repo = Repo(tmp_path.resolve())
    yield repo
    repo.close()
