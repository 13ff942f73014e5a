"""The least and greatest values that an expression can take, given those of its columns."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from fractions import Fraction

from hushql.algebra.expressions import Call, Expression, Literal
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, TEXT, TIMESTAMP, Kind, Type, Value
from hushql.algebra.zones import shift

DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = Fraction(1, 10**6)
_HUGE = 10**300
_PART_RANGES = {
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (1, 53),
    "day": (1, 31),
    "doy": (1, 366),
    "dow": (0, 6),
    "isodow": (1, 7),
    "hour": (0, 23),
    "minute": (0, 59),
    "second": (0, 59),
}


@dataclass(frozen=True)
class Range:
    """An interval that includes its ends. An end that is None is open. Times count seconds from 1970."""

    low: Fraction | None = None
    high: Fraction | None = None

    @property
    def ends(self) -> tuple[Fraction, Fraction] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    def __and__(self, other: "Range") -> "Range":
        lows = [each for each in (self.low, other.low) if each is not None]
        highs = [each for each in (self.high, other.high) if each is not None]
        return Range(max(lows, default=None), min(highs, default=None))


def number(value: Value) -> Fraction | None:
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment - _EPOCH) // timedelta(microseconds=1) * _MICROSECOND
    return None if value is None or isinstance(value, str | time | timedelta) else Fraction(value)


def moment(seconds: Fraction) -> datetime:
    """Gives the timestamp that many seconds from 1970, clamped to the years 1 to 9999."""
    micros = timedelta(microseconds=math.floor(seconds / _MICROSECOND))
    return _EPOCH + max(datetime.min - _EPOCH, min(micros, datetime.max - _EPOCH))


def step(kind: Type) -> Fraction:
    """Gives the distance between consecutive values of a type, which is 0 for floats."""
    if kind.exact:
        return Fraction(1, 10**kind.scale)
    return {DATE: Fraction(DAY), TIMESTAMP: _MICROSECOND}.get(kind, Fraction(0))


def implied_by(conditions: Iterable[Expression]) -> dict[Expression, Range]:
    """Gives a range for each expression that the conditions compare with constants, where they are all true."""
    found: dict[Expression, Range] = {}
    for condition in conditions:
        if not isinstance(condition, Call) or condition.operator not in ("lt", "le", "eq", "in"):
            continue
        first, *rest = condition.arguments
        gap = step(first.type) if condition.operator == "lt" else 0
        subject, within = first, hull([range_of(each, {}) for each in rest])
        if isinstance(first, Literal):
            subject, within = rest[0], range_of(first, {})
        if condition.operator in ("lt", "le") and within.ends:
            below = subject is first
            within = Range(high=within.ends[1] - gap) if below else Range(low=within.ends[0] + gap)
        elif condition.operator in ("lt", "le"):
            continue
        found[subject] = found.get(subject, Range()) & within
        match subject:
            case Call("date_part", (Literal("year"), day)):
                low = None if within.low is None else _start_of_year(within.low)
                high = None if within.high is None else _start_of_year(within.high + 1) - step(day.type)
                found[day] = found.get(day, Range()) & Range(low, high)
    return found


def _start_of_year(year: Fraction) -> Fraction:
    """Gives the first second of a year. A year outside the calendar gives the calendar's start or end."""
    return Fraction((date(min(max(int(year), 1), 9999), 1, 1) - _EPOCH.date()).days + 365 * (year > 9999)) * DAY


def range_of(expression: Expression, known: Mapping[Expression, Range]) -> Range:
    if isinstance(expression, Literal):
        return Range(number(expression.value), number(expression.value))
    found = known.get(expression, Range())
    if expression.type == BOOLEAN:
        return Range(Fraction(0), Fraction(1))
    if isinstance(expression, Call) and expression.type != TEXT:
        derived = _of_call(expression, known)
        ends = [None if end is None or abs(end) > _HUGE else end for end in (derived.low, derived.high)]
        if expression.type == FLOAT:
            ends = [None if end is None else Fraction(float(end)) for end in ends]
        found &= Range(*ends)
    return found


def hull(ranges: list[Range]) -> Range:
    lows = [each.low for each in ranges if each.low is not None]
    highs = [each.high for each in ranges if each.high is not None]
    return Range(
        min(lows) if ranges and len(lows) == len(ranges) else None,
        max(highs) if ranges and len(highs) == len(ranges) else None,
    )


def _map_ends(within: Range, function: Callable[[Fraction], Fraction | int]) -> Range:
    return Range(*(None if end is None else Fraction(function(end)) for end in (within.low, within.high)))


def _rounded_outwards(within: Range, size: Fraction) -> Range:
    return Range(
        None if within.low is None else math.floor(within.low / size) * size,
        None if within.high is None else math.ceil(within.high / size) * size,
    )


def _of_call(call: Call, known: Mapping[Expression, Range]) -> Range:
    arguments = call.arguments
    if call.operator in ("case", "coalesce", "least", "greatest"):
        results = (*arguments[1::2], arguments[-1]) if call.operator == "case" else arguments
        ranges = [range_of(each, known) for each in results if each != Literal(None, each.type)]
        constants = [number(each.value) for each in results if isinstance(each, Literal)]
        for constant in constants if call.operator in ("least", "greatest") else ():
            limit = Range(high=constant) if call.operator == "least" else Range(low=constant)
            ranges = [each & limit for each in ranges]
        return hull(ranges)
    ranges = [range_of(each, known) for each in arguments]
    first = ranges[0]
    match call.operator, arguments:
        case "cast", (source,):
            if call.type == DATE:
                return _map_ends(first, lambda seconds: seconds // DAY * DAY)
            rounds = call.type.exact and (source.type == FLOAT or source.type.scale > call.type.scale)
            return _rounded_outwards(first, step(call.type)) if rounds else first
        case "within" | "epoch", _:
            return first
        case "floor" | "ceil" | "trunc", _:
            return _map_ends(first, getattr(math, call.operator))
        case "round", (_, Literal(int(places))):
            return _rounded_outwards(first, Fraction(10) ** -places)
        case "sign", _:
            return Range(Fraction(-1), Fraction(1))
        case "abs", _:
            return Range(Fraction(0), first.ends and max(map(abs, first.ends)))
        case "date_part", (Literal(str(part)), _) if part in _PART_RANGES:
            return Range(*map(Fraction, _PART_RANGES[part]))
        case "date_part", (Literal("year"), _):
            return _map_ends(ranges[1], lambda seconds: moment(seconds).year)
        case "to_local" | "from_local", (_, Literal(str(zone))):
            return _in_zone(call.operator, first, zone)
        case "remainder", _ if ranges[1].ends:
            most = max(map(abs, ranges[1].ends)) - step(call.type)
            return Range(Fraction(0) if first.low is not None and first.low >= 0 else -most, most)
        case "add" | "subtract" | "multiply" | "divide" | "quotient", _ if first.ends and ranges[1].ends:
            return _arithmetic(call, first.ends, ranges[1].ends)
    return Range()


def _in_zone(operator: str, within: Range, zone: str) -> Range:
    """Shifts a range of times. Where clocks go back near an end, the extreme is beside that change, not at the end."""

    def added(seconds: Fraction) -> int:
        return shift(operator, moment(seconds), zone) // timedelta(seconds=1)

    def candidates(start: Fraction, end: Fraction) -> list[Fraction]:
        times = [start, end]
        if added(start) != added(end):
            seconds = range(math.floor(start), math.ceil(end))
            change = seconds.start + bisect_left(seconds, True, key=lambda each: added(Fraction(each)) != added(start))
            times += [change - _MICROSECOND, Fraction(change)]
        return [each + added(each) for each in times]

    low, high = within.low, within.high
    if low is not None and high is not None and low > high:
        return within
    # No zone has moved its clocks by more than a day, or twice in one day.
    least = None if low is None else min(candidates(low, low + DAY if high is None else min(low + DAY, high)))
    most = None if high is None else max(candidates(high - DAY if low is None else max(high - DAY, low), high))
    return _map_ends(Range(least, most), lambda seconds: number(moment(seconds)) or 0)


def _arithmetic(call: Call, left: tuple[Fraction, Fraction], right: tuple[Fraction, Fraction]) -> Range:
    if call.operator in ("divide", "quotient") and right[0] <= 0 <= right[1]:
        return Range()
    name = {"add": "__add__", "subtract": "__sub__", "multiply": "__mul__"}.get(call.operator, "__truediv__")
    corners = [getattr(a, name)(b) for a in left for b in right]
    within = Range(min(corners), max(corners))
    return _map_ends(within, math.trunc) if call.type.kind is Kind.INTEGER else within
