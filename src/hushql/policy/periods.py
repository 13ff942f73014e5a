"""The periods by which a budget renews. They follow the calendar in UTC, and a week begins on Monday."""

from datetime import date, timedelta
from enum import StrEnum

from hushql.errors import Error


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"
    NEVER = "never"

    def around(self, day: date) -> tuple[date, date]:
        """The first day of the period that holds `day`, and the first day of the next."""
        match self:
            case Period.DAY:
                return day, day + timedelta(1)
            case Period.WEEK:
                monday = day - timedelta(day.weekday())
                return monday, monday + timedelta(7)
            case Period.MONTH:
                return _months_around(day, 1)
            case Period.QUARTER:
                return _months_around(day, 3)
            case Period.YEAR:
                return _months_around(day, 12)
            case Period.NEVER:
                return date.min, date.max

    def is_longer_than(self, other: "Period") -> bool:
        return list(Period).index(self) > list(Period).index(other)


def _months_around(day: date, length: int) -> tuple[date, date]:
    first = (day.month - 1) // length * length
    years, following = divmod(first + length, 12)
    return date(day.year, first + 1, 1), date(day.year + years, following + 1, 1)


def read_period(text: str) -> Period:
    try:
        return Period(text)
    except ValueError:
        raise Error(f"renews must be one of {', '.join(Period)}, not {str(text)[:40]!r}.") from None
