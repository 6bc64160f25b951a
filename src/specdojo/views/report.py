"""The HTML report: one page that needs no script, no other file and no network."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from heapq import nlargest

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from specdojo.core.events import Event
from specdojo.store.projection import Projection
from specdojo.text import phrases
from specdojo.text.printable import printable
from specdojo.views import story
from specdojo.views.charts import Chart, charts_of
from specdojo.views.overview import overview
from specdojo.views.timeline import Period, lanes_of
from specdojo.workspace import Workspace, require

MOST_EVENTS = 20_000
MOST_ROWS = 1_000
_MOST_ITEMS = 200
_LONGEST_STORY = 1_500
_COLOURS = 6  # as in the style sheet


def render_report(workspace: Workspace) -> str:
    store = workspace.store
    present = overview(workspace, _MOST_ITEMS)
    events = store.events(MOST_EVENTS)
    every_chart = charts_of(lanes_of(events), present.now)
    charts = _within_bounds(every_chart)
    names = {row.lane.name for chart in charts for row in chart.tasks}

    def find_tasks(board: Projection) -> dict[str, object]:
        return {name: require(board, name) for name in names}

    return (
        _environment(present.now)
        .get_template("report.html")
        .render(
            overview=present,
            charts=charts,
            tasks=store.read(find_tasks),
            colours=_colours(charts),
            events_left_out=events[0].seq - 1 if events else 0,
            rows_left_out=_task_rows(every_chart) - _task_rows(charts),
        )
    )


def _task_rows(charts: list[Chart]) -> int:
    return sum(len(chart.tasks) for chart in charts)


def _within_bounds(charts: list[Chart]) -> list[Chart]:
    """The latest charts that fit. If the very latest doesn't, its most recently active tasks."""
    kept, room = [], MOST_ROWS
    for chart in charts:
        room -= len(chart.tasks)
        if room < 0:
            break
        kept.append(chart)
    if kept or not charts:
        return kept
    latest = charts[0]
    recent = {row.lane.name for row in nlargest(MOST_ROWS, latest.tasks, lambda row: row.events[-1].seq)}
    return [replace(latest, rows=[r for r in latest.rows if r.lane.name in recent or not r.lane.is_task])]


def _colours(charts: list[Chart]) -> dict[str, int]:
    periods = (bar.period for chart in charts for row in chart.rows for bar in row.bars)
    agents = sorted({period.label for period in periods if period.activity == "run"})
    return {agent: index % _COLOURS for index, agent in enumerate(agents)}


def _environment(now: datetime) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_without_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": phrases.count,
        "stamp": lambda moment, form: f"{moment.astimezone():{form}}",
        "verb": story.verb,
        "told": _told,
        "extent": partial(_extent, now=now),
    }
    return environment


def _without_controls(value: object) -> object:
    """Escaping leaves control characters alone, and some of them reorder the text around them."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _told(event: Event) -> str:
    """Its times are relative to the event, so they stay true for as long as the page is kept."""
    text = story.tell(event, event.at)
    half = _LONGEST_STORY // 2
    return text if len(text) <= _LONGEST_STORY else f"{text[:half]}\n…\n{text[-half:]}"


def _extent(period: Period, now: datetime) -> str:
    start = phrases.local(period.start.replace(microsecond=0), now)
    if period.end is None:
        return f"since {start}"
    return f"{start} to {phrases.local(period.end, now)} ({phrases.span(period.end - period.start)})"
