import shutil

import pytest
from msgspec import convert

from specdojo import launch
from specdojo.core.config import Agent
from specdojo.launch.base import Launch
from tests.unattended.machine import Programs


@pytest.fixture
def programs(tmp_path):
    """Stand-ins, and no agent CLI of the developer's. Claude's sandbox can start."""
    programs = Programs(tmp_path / "bin")
    programs.add("bwrap")
    programs.add("socat")
    for name in ("git", "sh", "sleep"):
        (programs.folder / name).symlink_to(shutil.which(name))
    return programs


@pytest.fixture
def home(tmp_path, isolated):
    return tmp_path / "home"


class Started:
    def __init__(self, run):
        launcher = launch.get(run.agent.provider)
        self.run = run
        self.arguments = launcher.arguments(run)
        self.variables = launcher.variables(run)
        self.advice = launcher.how_to_verify(run)
        self.warnings = list(launcher.warnings(run))

    def values(self, flag):
        return [self.arguments[n + 1] for n, word in enumerate(self.arguments) if word == flag]


@pytest.fixture
def start(tmp_path, home, programs, monkeypatch):
    """What a CLI would be started with. `inherited` is the environment, and other keywords the agent's settings."""
    monkeypatch.setattr("sys.platform", "linux")

    def start(
        provider, checks=("pytest -q",), resume=False, sandbox=True, inherited=None, name="repo", **settings
    ):
        agent = convert({"provider": provider} | settings, Agent)
        root, worktree = tmp_path / name, tmp_path / f"{name}.worktrees" / "t"
        for folder in (root / ".git" / "run", worktree / ".git"):
            folder.mkdir(parents=True, exist_ok=True)
        (worktree / ".git" / "specdojo-project").write_text(f"{root}\0{root}/.git")
        run = Launch(
            agent=agent,
            conversation="ID",
            resume=resume,
            worktree=worktree,
            folder=root / ".git" / "run",
            git_folders=(root / ".git", worktree / ".git"),
            checks=tuple(checks),
            environment={"HOME": str(home), "PATH": str(programs.folder)} | (inherited or {}) | agent.env,
            sandbox=sandbox,
        )
        return Started(run)

    return start
