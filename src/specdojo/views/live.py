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
from specdojo.text.printable import printable
from specdojo.views import terminal
from specdojo.views.items import Overview, Section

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
    """The overview on one screen: every heading, and as many items as there is room for."""
    sections = [overview.needs_you, *overview.others]

    def page(shown: list[int]) -> list[str]:
        needs_you, *others = map(Section.first, sections, shown, strict=True)
        return terminal.lines(replace(overview, needs_you=needs_you, others=others), width)

    shown = [0] * len(sections)
    growing = [index for index, section in enumerate(sections) if section.items]
    while growing:
        # Sections take turns, and each is one item ahead of the less urgent one below it.
        index = min(growing, key=lambda index: shown[index] + index)
        more = [number + (position == index) for position, number in enumerate(shown)]
        if terminal.rows_taken(page(more), width) <= height:
            shown = more
        if shown != more or shown[index] == len(sections[index].items):
            growing.remove(index)
    return page(shown)
