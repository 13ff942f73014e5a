"""Lengths of time as a reader sees them."""

from collections.abc import Iterable
from datetime import timedelta

_UNITS = {"days": timedelta(days=1), "hours": timedelta(hours=1), "minutes": timedelta(minutes=1)}


def natural_unit(durations: Iterable[timedelta]) -> tuple[str, timedelta]:
    """The name and the length of the largest unit that goes twice into the longest duration."""
    longest = max(map(abs, durations), default=timedelta())
    return next((each for each in _UNITS.items() if longest >= 2 * each[1]), ("seconds", timedelta(seconds=1)))


def duration_text(duration: timedelta) -> str:
    """The duration in full, such as `3 days 04:05:00`. A minus stands for all of it."""
    size = abs(duration)
    days = f"{size.days} day{'s' * (size.days > 1)}" if size.days else ""
    rest = size - timedelta(days=size.days)
    clock = f"{'0' * (rest < timedelta(hours=10))}{rest}" if rest or not days else ""
    return "-" * (duration < timedelta()) + f"{days} {clock}".strip()
