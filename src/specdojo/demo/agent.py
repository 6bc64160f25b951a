"""A fake agent: `python agent.py NAME`. It writes a line for its task, and on cue runs into a limit."""

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

# For each (agent, task) that is limited: the words, and how many seconds away the reset is.
_LIMITS = {
    ("amber", "greeting"): ("You've hit your 5-hour limit · resets {reset:%Y-%m-%dT%H:%M:%SZ}", 11),
    ("blue", "farewell"): ("429 Too Many Requests; retry-after: {seconds}", 7800),
}


def main(name: str) -> int:
    task = os.environ["SPECDOJO_TASK"]
    sys.stdin.read()
    limit = _LIMITS.get((name, task))
    with Path(f"{task}.txt").open("a") as file:
        print(f"{name} wrote {'the first half' if limit else 'the rest'}", file=file)
    if limit is None:
        print(f"Finished {task}.txt")
        return 0
    words, seconds = limit
    print(
        words.format(reset=datetime.now(UTC) + timedelta(seconds=seconds), seconds=seconds), file=sys.stderr
    )
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
