"""The schedule's calendar, which turns start dates into working days."""

from datetime import date
from pathlib import Path

from msgspec import Struct

from specdojo.errors import InputError

_DAYS = "mon", "tue", "wed", "thu", "fri", "sat", "sun"


class Calendar(Struct):
    workdays: list[str] = []
    holidays: list[str] = []


class Workdays:
    def __init__(self) -> None:
        self._weekdays = set(range(5))
        self._holidays: set[date] = set()

    def apply(self, path: Path, calendar: Calendar) -> None:
        """A file's calendar replaces the weekdays and adds holidays, for the whole project."""
        self._weekdays = {_weekday(path, name) for name in calendar.workdays} or self._weekdays
        self._holidays.update(day_of(path, holiday) for holiday in calendar.holidays)

    def between(self, first: date, end: date) -> int:
        days = map(date.fromordinal, range(first.toordinal(), end.toordinal()))
        return sum(day.weekday() in self._weekdays and day not in self._holidays for day in days)


def day_of(path: Path, text: str) -> date:
    try:
        return date.fromisoformat(text.strip()[:10])
    except ValueError:
        raise InputError(f"{path}: {text!r} is not a date such as 2026-06-15.") from None


def _weekday(path: Path, name: str) -> int:
    if (short := name.strip()[:3].lower()) not in _DAYS:
        raise InputError(f"{path}: {name!r} in `calendar.workdays` is not a day such as Mon.")
    return _DAYS.index(short)
