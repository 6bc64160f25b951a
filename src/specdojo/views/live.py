"""Keeps an overview on the screen, and up to date."""

import time
from collections.abc import Callable
from typing import NoReturn

from click import style, unstyle
from msgspec.structs import replace
from rich.console import Console
from rich.live import Live
from rich.text import Text

from specdojo.errors import SpecdojoError
from specdojo.views import terminal
from specdojo.views.items import Overview
from specdojo.views.text import printable

_REFRESH_SECONDS = 1


def watch(look: Callable[[], Overview]) -> NoReturn:
    """Takes over the terminal until interrupted."""
    console, shown = Console(), None
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            size = console.size
            try:
                frame = "\n".join(fitted(look(), size.width, size.height))
            except SpecdojoError as error:  # as while the configuration is being edited
                frame = style(printable(str(error)), fg="red")
            if (frame, size) != shown:
                shown = frame, size
                live.update(Text.from_ansi(unstyle(frame) if console.no_color else frame), refresh=True)
            time.sleep(_REFRESH_SECONDS)


def fitted(overview: Overview, width: int, height: int) -> list[str]:
    """The overview on one screen, if it can be. The longest section gives way first, but each keeps its heading."""
    sections = [section.first(height) for section in (overview.needs_you, *overview.others)]
    while True:
        lines = terminal.lines(replace(overview, needs_you=sections[0], others=sections[1:]), width)
        excess = terminal.rows_taken(lines, width) - height
        if excess <= 0 or not any(section.items for section in sections):
            return lines
        # Among equals the less urgent one gives way, and each place up the page is worth one more item.
        index = max(
            range(len(sections)), key=lambda n: (bool(sections[n].items), len(sections[n].items) + n, n)
        )
        sections[index] = sections[index].first(len(sections[index].items) - 1)
