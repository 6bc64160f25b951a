"""The benchmarks that are programs of their own."""

import subprocess
import sys
from pathlib import Path

from tests.benchmarks.tables import Check


def _output_of(module, *arguments):
    command = [sys.executable, "-m", f"{__package__}.{module}", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    if done.stderr:
        raise RuntimeError(f"{module} failed:\n{done.stderr}")
    return f"```\n{done.stdout}```", done.returncode == 0


def classify(_):
    """Classifying huge output"""
    output, met = _output_of("classify")
    yield output
    yield Check("Classifying a huge run", "see above", "under 0.2 s and 20 MiB more than a small one", met)


def importing(bench):
    """Importing a TypeScript SpecDojo project"""
    output, met = _output_of("importing", *bench.pick((), ("2000", "100")))
    yield output
    if not bench.quick:
        yield Check("`import` of 100,000 events", "see above", "under 15 s", met)
