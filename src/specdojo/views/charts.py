"""Lays lanes out on time axes: one chart for each stretch of work, so that a night is not lost in a month."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from specdojo.core.events import Event
from specdojo.views.timeline import Lane, Period

_LONGEST_PAUSE = timedelta(hours=8)
_LONGEST_STRETCH = timedelta(hours=36)
_SHORTEST_AXIS = timedelta(seconds=1)
_MARGIN = 0.04  # shows what goes on beyond the last event
_MOST_TICKS = 9
_TICK_STEPS = [
    *(timedelta(seconds=n) for n in (1, 2, 5, 10, 15, 30)),
    *(timedelta(minutes=n) for n in (1, 2, 5, 10, 15, 30)),
    *(timedelta(hours=n) for n in (1, 2, 3, 6)),
]


@dataclass(frozen=True)
class Bar:
    """A period, from `left` for `width` percent of the axis."""

    period: Period
    left: float
    width: float
    goes_on: bool


@dataclass(frozen=True)
class Row:
    lane: Lane
    bars: list[Bar]
    events: list[Event]


@dataclass(frozen=True)
class Chart:
    start: datetime
    end: datetime
    rows: list[Row]

    @property
    def _length(self) -> timedelta:
        return max(self.end - self.start, _SHORTEST_AXIS) * (1 + _MARGIN)

    def position(self, moment: datetime) -> float:
        return min(max((moment - self.start) / self._length, 0), 1) * 100

    def ticks(self) -> Iterator[tuple[float, str]]:
        """Round local times, each with its position."""
        step = next((step for step in _TICK_STEPS if self._length / step <= _MOST_TICKS), _TICK_STEPS[-1])
        local = self.start.astimezone()
        tick = self.start + -(local - local.replace(hour=0, minute=0, second=0, microsecond=0)) % step
        while tick <= self.end:
            yield self.position(tick), f"{tick.astimezone():{'%H:%M:%S' if step.seconds < 60 else '%H:%M'}}"
            tick += step

    def add(self, lane: Lane, events: list[Event]) -> None:
        bars = []
        for period in lane.periods:
            if period.start <= self.end and (period.end is None or period.end >= self.start):
                left, right = self.position(period.start), self.position(period.end) if period.end else 100
                bars.append(Bar(period, left, right - left, goes_on=right == 100))
        if bars:
            self.rows.append(Row(lane, bars, events))

    @property
    def tasks(self) -> list[Row]:
        return [row for row in self.rows if row.lane.is_task]

    @property
    def accounts(self) -> list[Row]:
        return [row for row in self.rows if not row.lane.is_task]

    def working_times(self) -> dict[str, list[tuple[float, float]]]:
        """For each agent, from where to where on the axis it had any run."""
        times: dict[str, list[tuple[float, float]]] = {}
        runs = (bar for row in self.tasks for bar in row.bars if bar.period.activity == "run")
        for bar in sorted(runs, key=lambda bar: bar.left):
            merged, left, right = times.setdefault(bar.period.label, []), bar.left, bar.left + bar.width
            if merged and left <= merged[-1][1]:
                left, right = merged[-1][0], max(right, merged.pop()[1])
            merged.append((left, right))
        return times

    def tally(self) -> Counter[str]:
        """How many events of each type it covers."""
        return Counter(event.type for row in self.rows for event in row.events)


def charts_of(lanes: list[Lane], now: datetime) -> list[Chart]:
    """The latest chart first. In each, the rows are in the order in which they began."""
    moments = [moment for lane in lanes for moment in _turning_points(lane)]
    running = any(lane.periods[-1].activity == "run" and lane.periods[-1].end is None for lane in lanes)
    if running and now - max(moments) <= _LONGEST_PAUSE:
        moments.append(now)
    charts = [Chart(start, end, []) for start, end in _stretches(sorted(moments))]
    starts = [chart.start for chart in charts]
    for lane in lanes:
        shares: dict[int, list[Event]] = {}
        for event in lane.events:
            shares.setdefault(max(bisect_right(starts, event.at) - 1, 0), []).append(event)
        # An account that is still held from an earlier night explains this one, so it is in every chart.
        for index in shares if lane.is_task else range(len(charts)):
            charts[index].add(lane, shares.get(index, []))
    for chart in charts:
        chart.rows.sort(key=lambda row: row.bars[0].period.start)
    return [chart for chart in reversed(charts) if chart.rows]


def _turning_points(lane: Lane) -> list[datetime]:
    """When an event began or ended a period. An accept does neither, and must not stretch the night to noon."""
    edges = {edge for period in lane.periods for edge in (period.start, period.end)}
    return [event.at for event in lane.events if event.at in edges]


def _stretches(moments: list[datetime]) -> Iterator[tuple[datetime, datetime]]:
    """Counted back from the latest moment, so that the latest stretch is never a stub. Oldest first."""
    found: list[tuple[datetime, datetime]] = []
    for moment in reversed(moments):
        if found and found[-1][0] - moment <= _LONGEST_PAUSE and found[-1][1] - moment <= _LONGEST_STRETCH:
            found[-1] = moment, found[-1][1]
        else:
            found.append((moment, moment))
    return reversed(found)
