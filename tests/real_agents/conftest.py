"""Real agent CLIs, run by the real `specdojo` command against mock model servers."""

from contextlib import ExitStack

import pytest

from tests.real_agents.install import installed_clis
from tests.real_agents.mocks import MOCKS
from tests.real_agents.project import Project
from tests.real_agents.sandbox import Sandbox


@pytest.fixture(scope="session")
def clis():
    return installed_clis()


@pytest.fixture
def sandbox(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        yield sandbox


@pytest.fixture
def project(sandbox, tmp_path):
    return Project(sandbox, tmp_path / "repo")


@pytest.fixture
def add_agent(clis, sandbox, project):
    """A function that adds a provider's real CLI to the project, and returns the mock that it talks to."""
    with ExitStack() as servers:

        def add(provider, **settings):
            model = servers.enter_context(MOCKS[provider](sandbox.listen()))
            own = model.connect(sandbox.home)
            settings = own | settings | {"env": own["env"] | settings.get("env", {})}
            project.add_agent(provider, provider=provider, command=[str(clis[provider])], **settings)
            return model

        yield add
