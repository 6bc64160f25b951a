"""Times and amounts in words."""

from collections.abc import Sequence
from datetime import datetime, timedelta

_UNITS = ("d", 86400), ("h", 3600), ("min", 60), ("s", 1)


def span(length: timedelta) -> str:
    """The two largest units, as in "2 h 10 min"."""
    seconds = round(abs(length).total_seconds())
    if seconds >= 3600:
        seconds = (seconds + 30) // 60 * 60
    parts: list[str] = []
    for unit, size in _UNITS:
        amount, seconds = divmod(seconds, size)
        if amount or parts:
            parts.append(f"{amount} {unit}" if amount else "")
    return " ".join(filter(None, parts[:2])) or "0 s"


def relative(moment: datetime, now: datetime) -> str:
    if abs(moment - now) < timedelta(seconds=0.5):
        return "now"
    return f"in {span(moment - now)}" if moment > now else f"{span(now - moment)} ago"


def local(moment: datetime, now: datetime) -> str:
    """In this process's zone, with as much of the date as differs from today's."""
    moment, today = moment.astimezone(), now.astimezone()
    time = f"{moment:%H:%M:%S}" if moment.second else f"{moment:%H:%M}"
    if moment.date() == today.date():
        return f"{time} {moment:%Z}"
    year = "" if moment.year == today.year else f" {moment.year}"
    return f"{moment:%a %b} {moment.day}{year} {time} {moment:%Z}"


def when(moment: datetime, now: datetime) -> str:
    return f"{local(moment, now)} ({relative(moment, now)})"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def spending(tokens: int | None, dollars: float | None) -> str:
    """Such as "$0.42, 18k tokens"; empty if neither is known."""
    parts = [] if dollars is None else [f"${dollars:,.2f}" if not 0 < dollars < 0.005 else "under $0.01"]
    if tokens is not None:
        scaled = next(
            (f"{tokens / n:,.1f}{unit} tokens" for unit, n in (("M", 1e6), ("k", 1e3)) if tokens >= n), ""
        )
        parts.append(scaled or count(tokens, "token"))
    return ", ".join(parts)
