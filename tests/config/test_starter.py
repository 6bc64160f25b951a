import tomllib

from specdojo.config.starter import starter_config
from specdojo.core.kinds import Kind


def test_the_starter_has_a_cooldown_for_each_kind_that_can_resume():
    cooldown = tomllib.loads(starter_config("main", []))["cooldown"]
    assert set(cooldown) == {kind for kind in Kind if kind.retryable}
