"""The TypeScript SpecDojo, on the same work."""

import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

from tests.benchmarks.measure import process

MOST_TASKS = 200
_TASK = "--task T-MAIN-t0001-010 --by a1 --msg benchmark"


class Peer:
    def __init__(self, checkout, generator, folder):
        self._program = checkout / "dist" / "specdojo.js"
        self._generator = generator
        self._folder = folder
        self._histories = {}

    def run(self, repo, words):
        return process("node", self._program, *words.split(), cwd=repo)

    def project(self, tasks, events=0):
        top = mkdtemp(dir=self._folder)
        arguments = [top, str(tasks), str(events), "0", *["--untracked-history"] * bool(events)]
        subprocess.run([sys.executable, self._generator, *arguments], check=True, stdout=subprocess.DEVNULL)
        return Path(top, "repo")

    def history(self, events):
        """Like ours, it has a task for every 20 events (up to a point), and one routine that resumes."""
        if events not in self._histories:
            repo = self._histories[events] = self.project(min(events // 20, MOST_TASKS), events)
            for routine in (repo / "routines").glob("rtn-*"):
                routine.unlink()
            night = "id: rtn-night\ninterval: 1h\naction: {kind: exec-resume}\n"
            (repo / "routines/rtn-night.yaml").write_text(night)
            self.run(repo, "routine run --due")
        return self._histories[events]

    def fire(self, repo):
        (repo / "routines/generated/routine-state.json").unlink()
        return self.run(repo, "routine run --due")

    def note(self, repo):
        return self.run(repo, f"exec note {_TASK}")

    def claim(self, repo):
        sample = self.run(repo, f"exec claim {_TASK}")
        max((repo / "execution/exec/events").glob("*_claim_*")).unlink()  # far quicker than its `release`
        return sample

    def run_tasks(self, tasks):
        repo = self.project(tasks)
        self.run(repo, "exec refresh")
        sample = self.run(repo, "exec run --auto --loop --parallel 1")
        assert len(list((repo / "docs").glob("t*.md"))) == tasks, "the TypeScript tool left tasks undone"
        return sample
