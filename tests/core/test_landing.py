"""The decisions of landing, without git."""

import pytest

from specdojo.core.decide import landing


@pytest.mark.parametrize("culprit", range(1, 17))
def test_bisection_finds_one_of_sixteen_in_four_steps(culprit):
    asked = []
    assert landing.first_failing(0, 16, lambda number: asked.append(number) or number < culprit) == culprit
    assert len(asked) == 4
