"""Lays an overview out as lines of text. Their colours are click's, which drops them where they don't belong."""

import re
from collections.abc import Iterator

from click import style, unstyle
from rich.cells import cell_len, chop_cells, set_cell_size

from specdojo.text.printable import one_line, printable
from specdojo.views.items import Item, Overview, Section

_COLOURS = {
    "review": "magenta",
    "verifying": "cyan",
    "blocked": "red",
    "doing": "cyan",
    "deferred": "yellow",
    "held": "yellow",
    "done": "green",
}
_COUNTED = {"review": "to review"}
_INDENT = " " * len("  cancelled ")
_NARROWEST, _WIDEST = 40, 120
_WIDEST_NAME_COLUMN = 24
_SHORTEST_TITLE = 12
_UNWRAPPED = 600  # for output that has no width: what any sensible line stays under
_WORD = r"`[^`]*`\S*|\S+"  # a command in backticks counts as one


def lines(overview: Overview, width: int | None) -> list[str]:
    """Prose is wrapped to `width` and titles are cut to it. Ids and commands are always whole."""
    page = _Page(overview, width and min(max(width, _NARROWEST), _WIDEST))
    return list(page.lines())


def rows_taken(shown: list[str], width: int) -> int:
    """How many rows the lines fill on a terminal, which folds any that is too long."""
    return sum(max(1, -(-cell_len(unstyle(line)) // width)) for line in shown)


class _Page:
    def __init__(self, overview: Overview, width: int | None) -> None:
        self._overview = overview
        self._aligns_right = width is not None
        self._width = width or _UNWRAPPED
        names = (cell_len(item.name) for section in overview.sections for item in section.items)
        self._name_column = max((cells for cells in names if cells <= _WIDEST_NAME_COLUMN), default=0)

    def lines(self) -> Iterator[str]:
        overview = self._overview
        yield self._summary()
        yield from (style(line, dim=True) for line in _wrap(overview.night, self._width))
        if not any(overview.counts.values()):
            yield 'Add one: specdojo task add fix-login --prompt "Fix the login redirect"'
        for warning in overview.warnings:
            yield ""
            yield from (style(line, fg="yellow") for line in _wrap(warning, self._width))
        for section in overview.sections:
            yield ""
            yield from self._section(section)

    def _summary(self) -> str:
        counts = self._overview.counts
        parts = [
            style(f"{n:,} {_COUNTED.get(state, state)}", fg=_COLOURS.get(state))
            for state, n in counts.items()
            if n
        ]
        return f"{style(one_line(self._overview.project), bold=True)}: {', '.join(parts) or 'no tasks yet'}"

    def _section(self, section: Section) -> Iterator[str]:
        urgent = section is self._overview.needs_you
        yield style(f"{section.heading} ({section.total:,})", bold=True, fg="red" if urgent else None)
        yield from (f"  {line}" for line in _wrap(section.note, self._width - 2))
        for item in section.items:
            yield from self._headline(item)
            yield from (_INDENT + line for line in self._details(item))
        if section.left_out and section.items:
            yield style(f"  and {section.left_out:,} more: {section.command_for_all}", dim=True)

    def _headline(self, item: Item) -> Iterator[str]:
        name, title, aside = printable(item.name), one_line(item.title), one_line(item.aside)
        label = style(item.label.ljust(len(_INDENT) - 3), fg=_COLOURS.get(item.label))
        gap = " " * (max(self._name_column - cell_len(name), 0) + 2)
        start = f"  {label} {style(name, bold=True)}"
        margin = f"  {style(aside, dim=True)}" if aside else ""
        room = self._width - cell_len(unstyle(start + gap + margin))
        if room < _SHORTEST_TITLE:
            yield start
            start, gap = _INDENT, ""
            room = max(self._width - cell_len(unstyle(start + margin)), _SHORTEST_TITLE)
        title = _cut(title, room)
        yield f"{start}{gap}{set_cell_size(title, room) if self._aligns_right else title}{margin}".rstrip()

    def _details(self, item: Item) -> Iterator[str]:
        room = self._width - len(_INDENT)
        yield from _wrap(item.story, room)
        for quote in item.quotes:
            rows = _wrap(quote, room - 2)
            rows[1:] = [_cut(" ".join(rows[1:]), room - 2)] if rows[1:] else []
            yield from (style(f"│ {_cut(row, room - 2)}", dim=True) for row in rows)
        if item.progress:
            yield style(f"│ {_cut(one_line(item.progress), room - 2)}", dim=True)
        yield from _wrap(item.outlook, room)
        column = max((len(remedy.purpose) for remedy in item.remedies), default=0) + 1
        for remedy in item.remedies:
            command = printable(remedy.command).replace("\n", " ")
            yield f"{style(f'{remedy.purpose}:'.ljust(column), dim=True)} {style(command, fg='cyan')}"


def _cut(text: str, cells: int) -> str:
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def _wrap(text: str, cells: int) -> list[str]:
    """Breaks between words. A long path or command stays whole, but Japanese has no spaces to break at."""
    rows: list[str] = []
    for word in re.findall(_WORD, one_line(text)) if text else ():
        if cell_len(word) > max(cells, len(word)):
            rows[-1:] = chop_cells(" ".join([*rows[-1:], word]), cells)
        elif rows and cell_len(rows[-1]) + 1 + cell_len(word) <= cells:
            rows[-1] += f" {word}"
        else:
            rows.append(word)
    return rows
