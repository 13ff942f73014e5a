"""The months, weeks or days in which a time can fall, for keys that read it no more finely than that."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction

from hushql.algebra.build import call, convert
from hushql.algebra.expressions import Call, Column, Expression, Literal, calls_in, columns_of
from hushql.algebra.ranges import DAY, Range, implied_by, moment, range_of
from hushql.algebra.types import DATE, Value
from hushql.analysis.extremes import without_rounding
from hushql.analysis.outline import Outline

_MOST_DAYS = 80_000
_ROUNDING = 366 * DAY
"""Rounding moves a time back by no more than this."""
_WITHIN = {
    "month": ("year", "quarter", "month", "decade"),
    "week": ("week", "isoyear"),
    "day": ("year", "quarter", "month", "decade", "week", "isoyear", "day", "dow", "isodow", "doy"),
}
"""For each length of period, the parts of a time that are the same all through one."""
_FORMATS = {"month": r"[YymbB%]|-m", "week": r"[VG%]", "day": r"[YymdbBaAjUWVGuw%]|-[mdj]"}


class Periods:
    """The longest periods that settle the keys, and for each time that has a range, the start of each of them."""

    def __init__(
        self,
        keys: Sequence[Expression],
        conditions: Sequence[Expression],
        source: Callable[[Column], tuple[Outline, Expression]],
    ) -> None:
        readings = [each for key in keys for each in calls_in(key) if _reads_column(each) and _settles("day", each)]
        dates = [key for key in keys if isinstance(key, Column) and key.type == DATE]
        self.unit = next((unit for unit in _WITHIN if not dates and all(_settles(unit, r) for r in readings)), "day")
        times = [each for each in columns_of(*keys, *conditions) if each.type.temporal]
        implied = implied_by(conditions)
        ranges = _narrowed(
            {each: Outline.range(*source(each)) & implied.get(each, Range()) for each in times}, conditions
        )
        self.starts: dict[Column, list[Value]] = {}
        for time in columns_of(*keys).intersection(times):
            outline, column = source(time)
            ends = ranges[time].ends
            if ends and ends[1] - ends[0] <= _MOST_DAYS * DAY:
                starts = [convert(each, time.type) for each in self._between(*ends)]
                self.starts[time] = starts + [None] * (not columns_of(column) <= outline.required)

    def settle(self, reading: Call) -> bool:
        """Whether the operator gives the same for every time in one period."""
        return _settles(self.unit, reading)

    def start_of(self, time: Expression) -> Expression:
        return call("date_trunc", self.unit, time)

    def _between(self, low: Fraction, high: Fraction) -> list[datetime]:
        days = (moment(Fraction(day * DAY)) for day in range(low // DAY, high // DAY + 1))
        if self.unit == "month":
            days = (day.replace(day=1) for day in days)
        elif self.unit == "week":
            days = (day - timedelta(days=day.weekday()) for day in days)
        return list(dict.fromkeys(days))


def _reads_column(reading: Call) -> bool:
    """Whether it takes a time that has not been rounded."""
    times = (each for each in reading.arguments if each.type.temporal)
    uncast = (each.arguments[0] if isinstance(each, Call) and each.operator == "cast" else each for each in times)
    return any(isinstance(each, Column) for each in uncast) and (reading.operator != "cast" or reading.type == DATE)


def _settles(unit: str, reading: Call) -> bool:
    match reading.operator, reading.arguments:
        case "date_diff", (Literal("week"), *_):
            return unit == "day"
        case "date_trunc" | "date_part" | "date_diff", (Literal(part), *_):
            return part in _WITHIN[unit]
        case "strftime", (_, Literal(str(form))):
            return "%" not in re.sub(f"%({_FORMATS[unit]})", "", form)
        case "last_day" | "monthname", _:
            return unit != "week"
        case "dayname", _:
            return unit == "day"
        case "cast", _:
            return unit == "day" and reading.type == DATE
    return False


def _narrowed(ranges: dict[Expression, Range], conditions: Sequence[Expression]) -> dict[Expression, Range]:
    """The ranges of some times, each also limited by the times that it is compared with."""
    pairs = [
        sides
        for each in conditions
        if isinstance(each, Call) and each.operator in ("lt", "le", "eq") and each.arguments[0].type.temporal
        for sides in (each.arguments, each.arguments[::-1])[: 2 if each.operator == "eq" else 1]
    ]
    for a, b in pairs * 2:
        early, late = without_rounding(a), without_rounding(b)
        slack = _ROUNDING if early != a else 0
        low, high = range_of(early, ranges).low, range_of(late, ranges).high
        if early in ranges and high is not None:
            ranges[early] &= Range(high=high + slack)
        if late in ranges and low is not None:
            ranges[late] &= Range(low=low - slack)
    return ranges
