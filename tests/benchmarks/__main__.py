"""Measures specdojo beside its baselines, and prints the results as Markdown.

Times are medians of interleaved samples, and memory is the highest peak. The projects, about 2 GB of them,
are made under TMPDIR. A missed target is reported, and is no error.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import (
    commands,
    graphs,
    landing,
    library,
    machine,
    replay,
    repositories,
    running,
    scripts,
)
from tests.benchmarks.peer import Peer
from tests.benchmarks.projects import Bench
from tests.benchmarks.tables import Check, checks_table

# A section yields paragraphs and checks, and its docstring is its heading.
SECTIONS = {
    section.__name__: section
    for section in (
        commands.ticks,
        commands.commands,
        repositories.repositories,
        replay.rebuild,
        library.library,
        library.appends,
        graphs.load,
        graphs.graphs,
        running.overhead,
        landing.verifies,
        landing.review,
        running.sleepers,
        running.flood,
        scripts.classify,
        scripts.importing,
    )
}


def _arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:10} {run.__doc__}" for name, run in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", choices=SECTIONS, metavar="SECTION", help="default: all")
    parser.add_argument("--quick", action="store_true", help="small projects and few samples")
    parser.add_argument(
        "--peer", type=Path, metavar="PATH", help="a built checkout of the TypeScript SpecDojo"
    )
    parser.add_argument(
        "--peer-generator",
        type=Path,
        metavar="SCRIPT",
        help="a Python script that, given DIR TASKS EVENTS DUE [--untracked-history], makes DIR/repo for the peer",
    )
    arguments = parser.parse_args()
    if bool(arguments.peer) != bool(arguments.peer_generator):
        parser.error("--peer and --peer-generator go together")
    if arguments.peer and not (arguments.peer / "dist/specdojo.js").is_file():
        parser.error(f"{arguments.peer} has no dist/specdojo.js: run `npm ci && npm run build` there")
    return arguments


def _isolate():
    """A developer's git hooks or Python settings must not be what is measured."""
    for name in [name for name in os.environ if name.startswith("GIT_") or name == "PYTHONDONTWRITEBYTECODE"]:
        del os.environ[name]
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")


def _show(paragraph):
    print(paragraph, end="\n\n", flush=True)


def _run(section, bench):
    _show(f"## {section.__doc__}")
    os.sync()  # writing back the last section's files would slow this one's fsyncs
    began, checks = time.monotonic(), []
    for result in section(bench):
        if isinstance(result, Check):
            checks.append(result)
        else:
            _show(result)
    if checks:
        _show(checks_table(checks))
    print(f"[{section.__name__} took {time.monotonic() - began:.0f} s]", file=sys.stderr)
    return checks


def main():
    arguments = _arguments()
    _isolate()
    with TemporaryDirectory(prefix="specdojo-benchmarks-") as name:
        folder = Path(name).resolve()
        os.environ["XDG_STATE_HOME"] = str(folder / "state")
        peer = arguments.peer and Peer(arguments.peer.resolve(), arguments.peer_generator.resolve(), folder)
        bench = Bench(folder, arguments.quick, peer)
        _show("# Benchmarks" + " (quick: too small and too few to quote)" * arguments.quick)
        _show(machine.describe(folder, with_node=bool(peer)))
        checks = [check for name in arguments.sections or SECTIONS for check in _run(SECTIONS[name], bench)]
    if checks:
        _show(f"{sum(check.met for check in checks)} of {len(checks)} targets met.")


if __name__ == "__main__":
    main()
