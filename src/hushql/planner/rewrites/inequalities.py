"""Rewrites a join on inequalities, so that a private row is compared with only a few others.

Without an equality, PostgreSQL and Spark try every pair of rows, however few match. Each rewrite gives the same rows
as the join that it replaces, and reads only public rows to choose its form.
"""

from dataclasses import replace
from itertools import product

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, any_of, call, cast
from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Filter, Join, Relation, Values, extend, keep, where
from hushql.algebra.types import DATE, FLOAT, INTEGER, TIMESTAMP, common
from hushql.planner.keys.domains import Fetch
from hushql.planner.keys.public import comparisons, equalities, residuals

_DAY = 86_400
_MOST_SECONDS = {"day": _DAY, "week": 7 * _DAY, "month": 31 * _DAY, "quarter": 92 * _DAY, "year": 366 * _DAY}
_MOST_FLOAT = 1e300
"""Past this, the arithmetic on buckets could overflow."""
_ROUNDING = 2**-40
"""Far more than the relative error of the few float operations that find a bucket."""


def by_extremes(join: Join) -> Relation | None:
    """A search for a match by one inequality, as a test of the right side's least and greatest values.

    If any value passes the test, one of those two does. It gives None for any other join.
    """
    tests, unequal = residuals(join), comparisons(join, "lt", "le", "ne")
    if join.pairs_rows or len(tests) != 1 or not unequal:
        return None
    (test,), (operator, ours, theirs) = tests, unequal[0]
    assert isinstance(test, Call)
    own = [part for part in conjuncts(join.condition) if columns_of(part) <= set(join.right.columns)]
    outer = [part for part in conjuncts(join.condition) if columns_of(part) <= set(join.left.columns)]
    named = [(value if isinstance(value, Column) else Column(value.type), value) for _, _, value in equalities(join)]
    keys = dict(named)
    ends = {Column(theirs.type): Aggregation(function, theirs) for function in ("min", "max")}
    extremes = Aggregate(extend(where(join.right, own), keys), tuple(keys), ends)
    ties = (call(how, value, key) for (how, value, _), (key, _) in zip(equalities(join), named, strict=True))
    rows = Join(join.left, extremes, "left" if keys else "inner", all_of(ties), place=join.place)
    passes = any_of(call(operator, *((ours, end) if test.arguments[0] == ours else (end, ours))) for end in ends)
    found = call("coalesce", all_of([passes, *outer]), False)
    if join.mark:
        return keep(extend(rows, {join.mark: found}), join.columns)
    return keep(Filter(rows, found if join.kind == "semi" else call("not", found)), join.columns)


def bucketed(join: Join, public: Relation, fetch: Fetch) -> Join | None:
    """The join with an equality added, if it confines a private value to an interval that each public row sets.

    The number line is cut into buckets longer than any interval, so a value that matches lies in the bucket where
    the interval starts or in the next. Each public row is listed under both, in a column that the join gains.
    """
    if not (band := _band(join, public)):
        return None
    value, low, high, reach = band
    length, magnitude = call("subtract", high, low), call("greatest", call("abs", low), call("abs", high))
    most = {Column(FLOAT): Aggregation("max", each) for each in (length, magnitude)}
    longest, largest = (max(0.0, each[0].as_py() or 0) for each in fetch(Aggregate(public, (), most)).columns)
    size = longest + reach + (1 + largest + reach) * _ROUNDING
    if largest + size > _MOST_FLOAT:
        return None

    def bucket(position: Expression) -> Expression:
        return cast(call("floor", call("divide", position, size)), INTEGER)

    step, key = Column(INTEGER), Column(INTEGER)
    twice = Join(public, Values((step,), pa.table({"step": [0, 1]})))
    listed = extend(twice, {key: call("add", bucket(low), step)})
    condition = all_of([*conjuncts(join.condition), call("eq", bucket(value), key)])
    if public is join.left:
        return replace(join, left=listed, condition=condition)
    return replace(join, right=listed, condition=condition)


def _band(join: Join, public: Relation) -> tuple[Expression, Expression, Expression, float] | None:
    """Floats for which the join implies `low <= value <= high + reach`. Only `value` is private."""
    lower: list[tuple[Expression, Expression, float]] = []
    upper: list[tuple[Expression, Expression, float]] = []
    for part in residuals(join):
        for _, left, right in comparisons(replace(join, condition=part), "lt", "le"):
            assert isinstance(part, Call)
            bound, private = (left, right) if public is join.left else (right, left)
            if bound.type.numeric or bound.type.temporal:
                (lower if part.arguments[0] == bound else upper).append((bound, *_unshifted(private)))
    for (low, value, below), (high, other, above) in product(lower, upper):
        if value == other and below + above < _MOST_FLOAT:
            return call("add", _position(value), below), _position(low), _position(high), below + above
    return None


def _unshifted(value: Expression) -> tuple[Expression, float]:
    """The expression without its shifts by constants, and how far they can move it. Time is measured in seconds."""
    match value:
        case Call("add" | "subtract" | "add_seconds", (inner, Literal(amount))) if amount is not None:
            distance = abs(float(str(amount)))
        case Call("add", (Literal(amount), inner)) if amount is not None:
            distance = abs(float(str(amount)))
        case Call("add_months", (inner, Literal(int(months)))):
            distance = (abs(months) + 1) * _MOST_SECONDS["month"]
        case Call("date_trunc", (Literal(str(unit)), inner)):
            distance = _MOST_SECONDS.get(unit, _DAY)
        case Call("cast", (inner,)) if (inner.type, value.type) == (TIMESTAMP, DATE):
            distance = _DAY
        case Call("cast", (inner,)) if common(inner.type, value.type) == value.type:
            distance = 0
        case _:
            return value, 0.0
    base, further = _unshifted(inner)
    return base, distance + further


def _position(value: Expression) -> Expression:
    return call("epoch", cast(value, TIMESTAMP)) if value.type.temporal else cast(value, FLOAT)
