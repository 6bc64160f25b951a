import pytest

from tests.chaos.trap import Trap


@pytest.fixture
def trap(repo):
    yield (trap := Trap(repo))
    trap.release()
