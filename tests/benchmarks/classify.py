"""How much longer, and how much more memory, it takes to classify a huge run than a small one.

    python tests/benchmarks/classify.py

Writes up to 600 MB to the temporary directory. Exits 1 if a huge run takes 0.2 s or 20 MiB more.
"""

import json
import sys
import tempfile
import time
import tracemalloc
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from specdojo.providers.reading import classify, classify_files

MB = 1_000_000
MOST_SECONDS, MOST_MIB = 0.2, 20
BANNER = "You've hit your session limit · resets 11am (UTC)"
EVENT = json.dumps({"type": "user", "message": {"content": f"{BANNER} " * 18}}) + "\n"
RESULT = json.dumps({"type": "result", "is_error": True, "result": BANNER}) + "\n"
PROSE = "src/api.ts(429,3): error TS1005: ';' expected. Compiling… 🙂\n"

# Name: provider, the start, what is repeated, its total size, the end, the right kind.
RUNS = {
    "small": ("claude", "", EVENT, 2000, RESULT, "session_limit"),
    "600 MB of events": ("claude", "", EVENT, 600 * MB, RESULT, "session_limit"),
    "600 MB of text": ("custom", "", PROSE, 600 * MB, BANNER, "session_limit"),
    "a 100 MB line, then the error": (
        "claude",
        '{"text": "',
        "x",
        100 * MB,
        '"}\n' + RESULT,
        "session_limit",
    ),
    "a 100 MB last line": ("custom", '{"text": "', f"{BANNER} ", 100 * MB, '"}\n', "failure"),
}


def write(path, start, repeated, size, end):
    block = repeated.encode() * max(1, min(size, MB) // len(repeated.encode()))
    with path.open("wb") as file:
        file.write(start.encode())
        file.writelines(block for _ in range(size // len(block)))
        file.write(end.encode())


def measure(read, kind):
    """The best time of five, in seconds, and the peak of allocated memory, in MiB."""
    times = []
    for _ in range(5):
        started = time.perf_counter()
        assert read().kind == kind
        times.append(time.perf_counter() - started)
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak / 2**20


def main():
    run = {"exit_code": 1, "observed_at": datetime(2027, 1, 5, 9, tzinfo=UTC), "tz": UTC}
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        stderr.touch()
        for name, (provider, *output, kind) in RUNS.items():
            write(stdout, *output)
            read = partial(classify_files, provider, stdout=stdout, stderr=stderr, environment={}, **run)
            results[name] = measure(read, kind)
            if stdout.stat().st_size < 200 * MB:
                read = partial(classify, provider, stdout=stdout.read_text("utf-8"), stderr="", **run)
                results[f"{name} (as a string)"] = measure(read, kind)
    for name, (seconds, mib) in results.items():
        print(f"{name:45} {seconds * 1000:6.1f} ms {mib:6.1f} MiB")
    small_seconds, small_mib = results["small"]
    return any(
        s - small_seconds >= MOST_SECONDS or mib - small_mib >= MOST_MIB for s, mib in results.values()
    )


if __name__ == "__main__":
    sys.exit(main())
