"""How long `specdojo import` takes for a long history.

    python -m tests.benchmarks.importing [EVENTS [TASKS]]

Writes one small file for each event to the temporary directory. Exits 1 if 100,000 events take 15 s.
"""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measure import call, specdojo

MOST_SECONDS = 15
TASKS_PER_GATE = 10
ROUND = "claim", "block", "unblock", "release"


def write_schedule(folder, tasks):
    """Groups of tasks, each group behind a gate on the one before."""
    lines = ["kind: track", "track: main", "tasks:"]
    for number in range(tasks):
        gate = f"G-{number // TASKS_PER_GATE - 1}" if number >= TASKS_PER_GATE else ""
        lines.append(f"  - {{id: t{number}, name: Task {number}, duration_days: 1, depends_on: [{gate}]}}")
    lines.append("milestones:")
    for group in range(tasks // TASKS_PER_GATE):
        members = ", ".join(f"t{group * TASKS_PER_GATE + place}" for place in range(TASKS_PER_GATE))
        lines.append(f"  - {{id: G-{group}, depends_on: [{members}]}}")
    folder.mkdir()
    (folder / "sch-track-main.yaml").write_text("\n".join(lines))


def write_events(folder, events, tasks):
    folder.mkdir(parents=True)
    for number in range(events):
        at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number)
        task, kind = f"t{number // len(ROUND) % tasks}", ROUND[number % len(ROUND)]
        body = {"v": 1, "ts": f"{at:%FT%TZ}", "type": kind, "task_id": task, "by": "agent", "msg": "history"}
        (folder / f"{at:%Y%m%dT%H%M%SZ}_agent_{task}_{kind}_0000.json").write_text(json.dumps(body, indent=2))


def main(events=100_000, tasks=1000):
    with TemporaryDirectory(prefix="specdojo-import-") as name:
        repo = Path(name)
        subprocess.run(["git", "init", "-q", repo], check=True)
        (repo / ".specdojo").mkdir()
        config = {"projects": {"big": {"schedule_path": "schedule", "execution_path": "execution"}}}
        (repo / ".specdojo/specdojo.config.json").write_text(json.dumps(config))
        write_schedule(repo / "schedule", tasks)
        write_events(folder := repo / "execution/exec/events", events, tasks)

        baseline = call(lambda: [json.loads(path.read_bytes()) for path in folder.iterdir()])
        first, repeat = specdojo(repo, "import"), specdojo(repo, "import")
    print(f"{events:,} events, {tasks:,} tasks")
    print(f"Only reading the files  {baseline.seconds:5.1f} s")
    print(f"specdojo import         {first.seconds:5.1f} s, {first.mib:.0f} MiB")
    print(f"The same again          {repeat.seconds:5.1f} s, {repeat.mib:.0f} MiB")
    return events <= 100_000 and first.seconds >= MOST_SECONDS


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
