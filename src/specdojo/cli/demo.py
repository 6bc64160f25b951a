"""`specdojo demo`."""

import tempfile
from pathlib import Path

import click

from specdojo.demo.tour import tour


@click.command()
def demo() -> None:
    """Watch a night with a limit, and the review that follows, in 15 seconds and with no account.

    It drives the real commands in a scratch repository, which it leaves for you to explore.

    \b
    Example:
      specdojo demo
    """
    tour(Path(tempfile.mkdtemp(prefix="specdojo-demo-")).resolve() / "repo")
