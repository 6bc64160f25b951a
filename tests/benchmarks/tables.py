"""Results as Markdown."""

from typing import NamedTuple


class Check(NamedTuple):
    work: str
    measured: str
    target: str
    met: bool


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.1 else 1 if seconds >= 0.01 else 2}f} ms"


def cell(sample):
    if sample is None:
        return ""
    return duration(sample.seconds) + (f", {sample.mib:.0f} MiB" if sample.mib else "")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def checks_table(checks):
    rows = [[*check[:3], "yes" if check.met else "**no**"] for check in checks]
    return table(["Work", "Measured", "Target", "Met"], rows)


def at_most(work, sample, baseline, times, of):
    ratio = sample.seconds / baseline.seconds
    measured = f"{ratio:.2f}x ({duration(sample.seconds)} against {duration(baseline.seconds)})"
    return Check(work, measured, f"at most {times:g}x {of}", ratio <= times)


def faster(work, sample, peer, times):
    ratio = peer.seconds / sample.seconds
    measured = f"{ratio:.1f}x faster ({duration(sample.seconds)} against {duration(peer.seconds)})"
    return Check(work, measured, f"{times}x faster than the TypeScript tool", ratio >= times)


def under_mib(work, mib, most):
    return Check(work, f"{mib:.1f} MiB", f"under {most} MiB", mib < most)


def linear(work, small, large, growth):
    """`large` is `growth` times the work of `small`. A quarter more is allowed for indexes and noise."""
    return at_most(work, large, small, growth * 1.25, f"the time for 1/{growth} of it (linear)")
