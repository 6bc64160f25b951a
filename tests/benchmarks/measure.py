"""Takes samples in turn, so that a busy moment slows the work and its baseline alike."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

_STOPWATCH = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py")]
SPECDOJO = Path(sys.executable).with_name("specdojo")


class Sample(NamedTuple):
    seconds: float
    mib: float = 0


def process(*argv, cwd=None):
    """Times a whole process, which must succeed."""
    done = subprocess.run(
        [*_STOPWATCH, *argv], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    code, *figures = done.stdout.split() or [None]
    if code != "0":
        raise RuntimeError(f"`{' '.join(map(str, argv))}` exited {code} in {cwd}:\n{done.stderr}")
    return Sample(*map(float, figures))


def specdojo(repo, words):
    return process(SPECDOJO, *words.split(), cwd=repo)


def call(function):
    began = time.perf_counter()
    function()
    return Sample(time.perf_counter() - began)


def interleave(samplers, rounds):
    """For each sampler, its median time and its highest peak of memory."""
    samples = {key: [] for key in samplers}
    for number in range(rounds):
        # Every other round runs backwards, so that nothing always follows the same neighbour.
        for key in reversed(samplers) if number % 2 else samplers:
            samples[key].append(samplers[key]())
    return {
        key: Sample(median(sample.seconds for sample in taken), max(sample.mib for sample in taken))
        for key, taken in samples.items()
    }
