"""Intervals as SQL writes them, and the arithmetic of dates and timestamps."""

from collections.abc import Callable

from sqlglot import exp

from hushql.algebra.build import call, cast, literal, meant_as
from hushql.algebra.expressions import Expression, Literal, TypeMismatch
from hushql.algebra.ranges import DAY
from hushql.algebra.types import DATE, DURATION, FLOAT, INTEGER, ROUGH_DURATION, TIMESTAMP, ZONED, Kind, Meaning
from hushql.sql import durations
from hushql.sql.typer import Typer
from hushql.sql.units import CLOCK_UNITS, MONTHS, SECONDS, read_interval, time_unit
from hushql.sql.zones import is_moment, local_time, local_type, utc_time

Interval = list[tuple[Expression, str]]
"""The terms of an interval, each an amount and its unit."""

_DAYS = {unit: size for unit, size in SECONDS.items() if size >= DAY}


def interval_of(node: exp.Expr, bind: Callable[[exp.Expr], Expression], typer: Typer) -> Interval | None:
    """The terms of an interval that is written out, or None if the node is anything else."""
    match node:
        case exp.Paren():
            return interval_of(node.this, bind, typer)
        case exp.Neg() if terms := interval_of(node.this, bind, typer):
            return _times(typer, terms, literal(-1))
        case exp.Add() | exp.Sub() if later := interval_of(node.expression, bind, typer):
            terms = interval_of(node.this, bind, typer)
            return terms and terms + (later if isinstance(node, exp.Add) else _times(typer, later, literal(-1)))
        case exp.Mul():
            for span, times in ((node.this, node.expression), (node.expression, node.this)):
                if terms := interval_of(span, bind, typer):
                    return _times(typer, terms, typer.shared(bind(times)))
        case exp.Cast(this=exp.Literal(is_string=True)) if node.to.is_type("interval"):
            return _written(node.this.name)
        case exp.Interval():
            unit = node.args.get("unit")
            if node.this.is_string:
                return _written(f"{node.this.name} {unit.name if unit else ''}")
            return [(bind(node.this), time_unit(unit and unit.name))]
    return None


def _written(text: str) -> Interval:
    return [(literal(amount), unit) for amount, unit in read_interval(text)]


def _times(typer: Typer, interval: Interval, factor: Expression) -> Interval:
    return [(typer.call("multiply", amount, factor), unit) for amount, unit in interval]


def _total(typer: Typer, interval: Interval, sizes: dict[str, int], sign: int = 1) -> Expression | None:
    """The sum of the terms whose units have a size here, or None if there are none."""
    if any(not amount.type.numeric or unit not in MONTHS | SECONDS for amount, unit in interval):
        raise TypeMismatch(f"an interval is a number of one of {', '.join(MONTHS | SECONDS)}")
    total = None
    for amount, unit in interval:
        if unit in sizes:
            term = typer.call("multiply", amount, sign * sizes[unit])
            total = term if total is None else typer.call("add", total, term)
    return total


def length_of(typer: Typer, interval: Interval) -> Expression:
    """The interval as a duration."""
    seconds = _total(typer, interval, durations.UNIT_SECONDS)
    assert seconds is not None
    has_months = any(unit in MONTHS for _, unit in interval)
    return meant_as(typer.folded(cast(seconds, FLOAT)), ROUGH_DURATION if has_months else DURATION)


def constant_parts(typer: Typer, interval: Interval) -> tuple[int, int, int]:
    """The months, the days and the seconds of an interval that must be a constant."""
    parts = []
    for sizes in (MONTHS, {unit: size // DAY for unit, size in _DAYS.items()}, CLOCK_UNITS):
        amount = typer.constant(_total(typer, interval, sizes) or literal(0), "the interval")
        if type(amount) is not int:
            raise TypeMismatch("the interval must be a whole number of its unit")
        parts.append(amount)
    return parts[0], parts[1], parts[2]


def shifted(typer: Typer, start: Expression, interval: Interval, sign: int) -> Expression:
    """Adds the interval to `start`, or subtracts it if `sign` is -1. All months go first, and then the rest.

    For a moment, months and days are those of the local calendar, while hours are time that has really passed.
    """
    start = typer.coerce(start, TIMESTAMP)
    clocks_change = is_moment(start) and typer.zone != "UTC"
    months, days = (_total(typer, interval, each, sign) for each in (MONTHS, _DAYS if clocks_change else SECONDS))
    if months and months.type.kind is not Kind.INTEGER:
        raise TypeMismatch("only a whole number of months can be added to a date", "Add days instead.")
    time, kind = start, local_type(start) if clocks_change or not is_moment(start) else start.type
    if months:
        time = meant_as(typer.call("add_months", local_time(time, typer.zone), months), kind)
    if days:
        time = meant_as(_plus_seconds(typer, local_time(time, typer.zone), days), kind)
    seconds = _total(typer, interval, CLOCK_UNITS, sign) if clocks_change else None
    return _later(typer, time, seconds) if seconds else time


def _plus_seconds(typer: Typer, time: Expression, seconds: Expression) -> Expression:
    if seconds.type.kind is Kind.INTEGER:
        return typer.call("add_seconds", time, seconds)
    return typer.call("add_microseconds", time, cast(call("multiply", seconds, 1e6), INTEGER))


def _later(typer: Typer, time: Expression, seconds: Expression) -> Expression:
    if not is_moment(time):
        return _plus_seconds(typer, time, seconds)
    return meant_as(_plus_seconds(typer, utc_time(time, typer.zone), seconds), ZONED)


def date_arithmetic(typer: Typer, left: Expression, right: Expression, sign: int) -> Expression:
    """Gives a time plus or minus a duration, a date plus or minus days, or the difference of two times."""
    if sign > 0 and right.type.temporal:
        left, right = right, left
    if left.type == DATE and right.type.kind is Kind.INTEGER:
        return cast(shifted(typer, left, [(right, "day")], sign), DATE)
    if right.type.is_time:
        if left.type != DATE or sign < 0:
            raise TypeMismatch("a time of day can be added only to a date", "CAST it to INTERVAL.")
        return _later(typer, left, meant_as(right, DURATION))
    if left.type.temporal and right.type.meaning is Meaning.DURATION:
        return _later(typer, left, typer.call("multiply", right, sign))
    if left.type.temporal and durations.is_duration(right):
        raise TypeMismatch(
            "a computed interval with months cannot be added to a date", "Write day + INTERVAL (months) MONTH."
        )
    if sign > 0 and isinstance(right, Literal) and isinstance(right.value, str):
        return shifted(typer, left, _written(right.value), sign)
    left, right = typer.unify([left, right])
    if sign > 0 or not (left.type.temporal and right.type.temporal):
        raise TypeMismatch("a timestamp takes an interval, and a date also days", "Write day + INTERVAL 3 DAY.")
    if left.type == right.type == DATE:
        return typer.call("date_diff", "day", right, left)
    if is_moment(left) or is_moment(right):
        left, right = utc_time(left, typer.zone), utc_time(right, typer.zone)
    return durations.elapsed(right, left)
