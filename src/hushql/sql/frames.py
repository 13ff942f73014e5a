"""Binds a window's frame.

The algebra has RANGE offsets only on an integer or a float. So any other key becomes a float that counts its smallest
steps, which are whole numbers and add up exactly. Months differ in length, so a frame of months becomes one frame for
each number of days that they can have, and each row uses the one that fits its own date.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import product

from sqlglot import exp

from hushql.algebra.aggregates import Frame
from hushql.algebra.build import all_of, call, cast, literal
from hushql.algebra.expressions import TRUE, Expression, TypeMismatch
from hushql.algebra.ranges import DAY
from hushql.algebra.types import DATE, FLOAT, INTEGER, TIMESTAMP, Meaning, Type
from hushql.sql.calendar import Interval, interval_of, shifted
from hushql.sql.deferred import Over
from hushql.sql.parse import only, refuse
from hushql.sql.typer import Typer
from hushql.sql.units import CLOCK_UNITS, MONTHS
from hushql.sql.zones import is_moment, local_time, utc_time

Framings = list[tuple[Expression, Over]]
"""Windows, each with the condition under which a row uses it. The last is for all the remaining rows."""

_MOST_MONTHS = 1_200
_MICROSECOND_PLACES = 6
"""A decimal with more places than a time has is compared as a plain float."""


@dataclass(frozen=True)
class _Offset:
    """An end of a frame. It is negative before the current row. Between times, `amount` is in seconds."""

    amount: Decimal
    months: int = 0


@dataclass(frozen=True)
class Frames:
    typer: Typer
    bind: Callable[[exp.Expr], Expression]

    def __call__(self, over: Over, spec: exp.WindowSpec) -> Framings:
        only(spec, "kind", "start", "start_side", "end", "end_side")
        unit = spec.text("kind").lower()
        if unit not in ("rows", "range"):
            raise refuse(spec, f"a {unit.upper()} frame is not supported.", "Use ROWS, or RANGE over a dense_rank().")
        key = over.order[0].value.type if unit == "range" and len(over.order) == 1 else None
        ends = [self._end(spec, "start", "preceding", key), self._end(spec, "end", "following", key)]
        if key and any(each and (each.amount or each.months) for each in ends):
            return _by_distance(self._on_the_right_clock(over, spec), ends, spec)
        counts = [int(each.amount) if each else None for each in ends]
        return [(TRUE, replace(over, frame=Frame("rows" if unit == "rows" else "range", *_in_order(counts, spec))))]

    def _on_the_right_clock(self, over: Over, spec: exp.WindowSpec) -> Over:
        """Between moments, days and months are those of the local calendar, while hours really pass."""
        (order,) = over.order
        if not is_moment(order.value):
            return over
        written = (each for each in (spec.args.get("start"), spec.args.get("end")) if isinstance(each, exp.Expr))
        units = {unit for each in written for _, unit in interval_of(each, self.bind, self.typer) or ()}
        convert = utc_time if units <= CLOCK_UNITS.keys() else local_time
        return replace(over, order=(replace(order, value=convert(order.value, self.typer.zone)),))

    def _end(self, spec: exp.WindowSpec, end: str, open_side: str, key: Type | None) -> _Offset | None:
        """Gives None for an unbounded end. `key` is the type along which a RANGE frame can measure, if it has one."""
        node, side = spec.args.get(end) or "CURRENT ROW", spec.text(f"{end}_side").lower()
        if node == "CURRENT ROW" or (node == "UNBOUNDED" and side == open_side):
            return _Offset(Decimal()) if node == "CURRENT ROW" else None
        if not isinstance(node, exp.Expr):
            raise _backwards(spec)
        if spec.text("kind").lower() == "rows":
            size = self._count(node, "ROWS takes a whole number of rows.", "For an INTERVAL, use RANGE.")
        elif (
            key is None
            or not (key.numeric or key.temporal)
            or (key.is_duration and key.meaning not in (Meaning.DURATION, Meaning.TIME))
        ):
            raise refuse(
                spec,
                "a RANGE frame with an offset needs exactly one ORDER BY key, which is a number, a date or a time.",
                "Order by one such key, or use ROWS.",
            )
        else:
            size = self._distance(node, key)
        if size.amount < 0:
            raise refuse(node, "an offset cannot be negative.", "Say which way with PRECEDING or FOLLOWING.")
        return _Offset(-size.amount, -size.months) if side == "preceding" else size

    def _count(self, node: exp.Expr, reason: str, advice: str) -> _Offset:
        is_interval = interval_of(node, self.bind, self.typer)
        if is_interval or type(count := self.typer.constant(self.bind(node), "an offset")) is not int:
            raise refuse(node, reason, advice)
        return _Offset(Decimal(count))

    def _distance(self, node: exp.Expr, key: Type) -> _Offset:
        interval, is_time = interval_of(node, self.bind, self.typer), key.temporal or key.is_duration
        if is_time and interval:
            return self._length(interval, key)
        mismatch = "this offset is not of the same kind as the ORDER BY key."
        advice = "Write it as an interval, such as INTERVAL 7 DAY." if is_time else "Write it as a number."
        if key == DATE:
            return _Offset(self._count(node, mismatch, advice).amount * DAY)
        size = None if is_time or interval else self.typer.constant(self.bind(node), "an offset")
        if isinstance(size, bool) or not isinstance(size, int | float | Decimal):
            raise refuse(node, mismatch, advice)
        return _Offset(Decimal(str(size)))

    def _length(self, interval: Interval, key: Type) -> _Offset:
        def reached(by_months: bool) -> datetime:
            terms = [term for term in interval if (term[1] in MONTHS) == by_months]
            moment = self.typer.constant(shifted(self.typer, literal(datetime.min), terms, 1), "an offset")
            if not isinstance(moment, datetime) or moment.year > 1 + _MOST_MONTHS // 12:
                raise TypeMismatch(f"an offset must be from 0 to {_MOST_MONTHS // 12} years")
            return moment

        month, micros = reached(True), (reached(False) - datetime.min) // timedelta(microseconds=1)
        if month != datetime.min and not key.temporal:
            raise TypeMismatch("a month has no fixed length, so give a duration's offset in days")
        return _Offset(Decimal(micros).scaleb(-_MICROSECOND_PLACES), 12 * (month.year - 1) + month.month - 1)


def _by_distance(over: Over, ends: list[_Offset | None], spec: exp.WindowSpec) -> Framings:
    (order,) = over.order
    key, places = _in_steps(order.value, [each.amount for each in ends if each])
    number = int if key.type == INTEGER else float
    spans = sorted({each.months for each in ends if each and each.months})
    framings = []
    for lengths in product(*map(_days_in, spans)):
        days = dict(zip(spans, lengths, strict=True))
        offsets = [number((x.amount + days.get(x.months, 0) * DAY).scaleb(places)) if x else None for x in ends]
        test = all_of(_spans(order.value, *each, order.descending) for each in days.items())
        framings.append(
            (test, Over(over.partition, (replace(order, value=key),), Frame("range", *_in_order(offsets, spec))))
        )
    return framings


def _in_steps(key: Expression, offsets: list[Decimal]) -> tuple[Expression, int]:
    """Gives the key as an integer or a float, and the power of ten by which that has multiplied it."""
    places = max(key.type.scale, *(-int(each.normalize().as_tuple().exponent) for each in offsets))
    if key.type.temporal:
        key, places = call("epoch", key), _MICROSECOND_PLACES
    elif key.type == INTEGER and not places:
        return key, 0
    elif key.type == FLOAT or places > _MICROSECOND_PLACES:
        return cast(key, FLOAT), 0
    return call("round", call("multiply", cast(key, FLOAT), 10.0**places), 0), places


@cache
def _days_in(months: int) -> range:
    """The numbers of days that so many months in a row can have. The calendar repeats every 400 years."""
    starts = [date(1 + i // 12, 1 + i % 12, 1).toordinal() for i in range(400 * 12 + abs(months))]
    lengths = {(b - a) * (1 if months > 0 else -1) for a, b in zip(starts, starts[abs(months) :], strict=False)}
    return range(min(lengths), max(lengths) + 1)


def _spans(time: Expression, months: int, days: int, descending: bool) -> Expression:
    """Whether that many months from the time, in the direction of the order, are that many days."""
    way, time = -1 if descending else 1, cast(time, TIMESTAMP)
    return call("eq", call("date_diff", "day", time, call("add_months", time, way * months)), way * days)


def _in_order(ends: Sequence[float | None], spec: exp.WindowSpec) -> tuple[float | None, float | None]:
    start, end = ends
    if start is not None and end is not None and start > end:
        raise _backwards(spec)
    return start, end


def _backwards(spec: exp.WindowSpec) -> Exception:
    return refuse(spec, "this frame can end before it starts.", "Put the start before the end.")
