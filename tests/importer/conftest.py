import pytest

from tests.importer.source import Source


@pytest.fixture
def source(repo, monkeypatch):
    monkeypatch.delenv("SPECDOJO_PROJECT", raising=False)
    return Source(repo)
