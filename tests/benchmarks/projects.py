"""The projects that the sections measure."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

import tomli_w

from tests.benchmarks import logs
from tests.benchmarks.measure import specdojo
from tests.benchmarks.peer import Peer

# `false` stands in for the agents' programs, so that no real one can ever be started.
_EVERYDAY = {
    "parallel": 2,
    "cooldown": {"rate_limit": "15m", "overloaded": "5m"},
    "agents": {name: {"provider": name, "command": ["false"]} for name in ("claude", "codex")},
    "routines": {"night": {"action": "exec-resume", "interval": "1h"}},
}
WRITE = 'cat >/dev/null; echo done >"$SPECDOJO_TASK.txt"'


def state(repo):
    return repo / ".git" / "specdojo"


def shell_agent(script, **settings):
    return {"provider": "custom", "command": ["sh", "-c", script], **settings}


@dataclass
class Bench:
    """What every section is given."""

    folder: Path
    quick: bool
    peer: Peer | None
    _histories: dict = field(default_factory=dict)

    def pick(self, full, quick):
        return quick if self.quick else full

    @property
    def sizes(self):
        """Numbers of events."""
        return self.pick((400, 10_000, 100_000, 1_000_000), (400, 10_000))

    def repo(self, files=0, **config):
        repo = Path(mkdtemp(dir=self.folder), "repo")
        (repo / ".specdojo").mkdir(parents=True)
        (repo / ".specdojo/config.toml").write_text(tomli_w.dumps({"base": "main"} | (config or _EVERYDAY)))
        for number in range(files):
            (folder := repo / "src" / str(number // 50)).mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.py").write_text(f"VALUE = {number}\n" * 40)
        for command in (
            "init -q -b main",
            "config user.name Benchmark",
            "config user.email benchmark@example.invalid",
            "config gc.auto 0",
            "config maintenance.auto false",
            "add -A",
            "commit -qm Start",
        ):
            subprocess.run(["git", *command.split()], cwd=repo, check=True)
        return repo

    def history(self, events):
        """A long-lived project with few open tasks. Sections share it, and leave its tasks as they were."""
        if events not in self._histories:
            self._histories[events] = self._with_log(logs.write_history, events)
        return self._histories[events]

    def graph(self, shape, tasks):
        return self._with_log(logs.write_graph, shape, tasks)

    def _with_log(self, write, *arguments):
        repo = self.repo()
        state(repo).mkdir()
        with (state(repo) / "events.jsonl").open("wb") as file:
            write(file, *arguments)
        specdojo(repo, "exec rebuild")
        specdojo(repo, "exec status --state todo")  # works out the order, as the first tick would have
        return repo
