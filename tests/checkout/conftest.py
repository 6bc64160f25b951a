import pytest


@pytest.fixture
def repo(repo):
    repo.configure(land="review")
    return repo


@pytest.fixture
def origin(repo):
    """A colleague's clone of the repository's remote."""
    repo.git("clone", "-q", "--bare", ".", "../origin.git")
    repo.git("remote", "add", "origin", "../origin.git")
    repo.git("fetch", "-q", "origin")
    repo.git(
        "clone", "-q", "-c", "user.name=C", "-c", "user.email=c@example.invalid", "../origin.git", "../c"
    )
    return repo.top / "c"
