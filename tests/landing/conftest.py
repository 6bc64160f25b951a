import pytest


@pytest.fixture
def repo(repo):
    """As by default: work waits for a yes."""
    del repo.config["land"]
    repo.agent()
    return repo
