"""Aggregate and window functions that cannot fail and do not depend on row order.

Each is some plain aggregates, or *states*, and an expression that finishes it from them.
"""

from collections.abc import Iterable
from decimal import Decimal

from hushql.algebra.aggregates import NARROW_DIGITS, RANKINGS, SUM_LIMIT, Aggregation, Frame
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Window
from hushql.algebra.types import FLOAT, INTEGER, TEXT, TIMESTAMP, WIDE, Type, decimal
from hushql.engines.compiler.ordering import (
    BY_PEERS,
    SQUARABLE,
    framing,
    order_by,
    ordering,
    range_ordering,
    sort_keys,
)
from hushql.engines.remote import numbers, texts
from hushql.engines.remote.scalars import RemoteScalars

_FAR = 2**30
"""No partition has this many rows."""


class Functions:
    def __init__(self, scalars: RemoteScalars) -> None:
        self._scalars, self._sql = scalars, scalars.dialect
        self._states: dict[str, str] = {}
        self.earlier: list[str] = []
        """The items of a SELECT further in, which the states refer to."""

    @property
    def states(self) -> list[str]:
        """The items of the inner SELECT, which the expressions given so far refer to."""
        return [f"{sql} AS {name}" for sql, name in self._states.items()]

    def _state(self, sql: str) -> str:
        return self._states.setdefault(sql, f"s{len(self._states) + 1}")

    def aggregate(self, item: Aggregation, over: str = "") -> str:
        sql = self._sql
        if item.argument is None:
            return self._state(f"count(*){over}")
        value, kind = self._scalars(item.argument), item.argument.type
        match item.function:
            case "count" if item.distinct and over:
                return sql.cast(sql.of_array("distinct", self._state(sql.collected(value, over))), INTEGER)
            case "count":
                return self._state(f"count({'DISTINCT ' * item.distinct}{value}){over}")
            case "min" | "max":
                return self._state(f"{sql.extreme(item.function, kind)}({value}){over}")
            case "clip_sum":
                return self._state(sql.summed(value, WIDE, False, over))
            case "sum":
                return self._sum(value, kind, item, over)
            case "avg":
                total = self._sum(value, kind, Aggregation("sum", item.argument), over)
                return f"({sql.cast(total, FLOAT)} / nullif({self._state(f'count({value}){over}')}, 0))"
            case "paired_avg":
                return self.aggregate(Aggregation("avg", item.paired_argument), over)
            case "covar_pop" | "paired_var":
                pair = item.reads[:2] if item.function == "covar_pop" else (item.paired_argument,) * 2
                x, y = (numbers.saturated(sql, self._scalars(each), numbers.real(sql, SQUARABLE)) for each in pair)
                return sql.covariance(self._state(sql.collected(sql.pair(x, y), over)))
            case "first" | "string_agg":
                keys = [(self._scalars(key.column), key.descending, key.nulls_first) for key in sort_keys(item.order)]
                array = self._state(sql.in_order(value, [*keys, (value, False, False)]))
                if item.function == "first":
                    return sql.element(array, "1")
                if item.distinct:
                    array = sql.of_array("unique", array)
                return sql.cast(texts.capped(sql.joined(array, sql.text(str(item.setting)))), TEXT)
        if kind == FLOAT and item.function not in ("mode", "quantile_disc"):
            value = numbers.saturated(sql, value, numbers.real(sql, SQUARABLE))
        array = self._state(sql.collected(value, over))
        if isinstance(item.setting, float):
            return self._quantile(array, item, kind)
        return sql.of_array(item.function, array)

    def _sum(self, value: str, kind: Type, item: Aggregation, over: str) -> str:
        """Adds exactly, so order does not matter. A float, or a decimal that could overflow, is added in two parts."""
        sql = self._sql
        if item.distinct and (over or kind == FLOAT):
            raise sql.refusal("SUM(DISTINCT …) of floats or in a window", "Take the distinct values in a subquery.")
        if kind == INTEGER or (kind.exact and (kind.digits <= NARROW_DIGITS or sql.has_unbounded_sums)):
            return sql.narrow(self._state(sql.summed(value, kind, item.distinct, over)), item.type)
        unit = numbers.real(sql, SUM_LIMIT) if kind == FLOAT else sql.cast(str(SUM_LIMIT), decimal(19, 0))
        bounded = numbers.saturated(sql, value, unit)
        if kind == FLOAT:
            fraction = sql.floating("rint", sql.let(f"({{0}} - {sql.floating('trunc', '{0}')}) * {unit}", value))
            halves = sql.truncated(bounded), sql.cast(fraction, INTEGER)
            sums = [self._state(sql.summed(each, INTEGER, False, over)) for each in halves]
            return f"({sql.cast(sums[0], FLOAT)} + {sql.cast(sums[1], FLOAT)} / {unit})"
        narrow = sql.cast(bounded, decimal(19 + kind.scale, kind.scale))
        if 19 + kind.scale <= 28:
            return sql.narrow(self._state(sql.summed(narrow, kind, False, over)), item.type)
        small, roomy = decimal(kind.scale + 1, kind.scale), decimal(37, kind.scale)
        parts = sql.cast(sql.let("{0} - mod({0}, 1)", narrow), decimal(19, 0)), sql.cast(f"mod({narrow}, 1)", small)
        return f"({' + '.join(sql.narrow(self._state(sql.summed(each, kind, False, over)), roomy) for each in parts)})"

    def _quantile(self, array: str, item: Aggregation, kind: Type) -> str:
        sql, size = self._sql, self._sql.cast(self._sql.of_array("size", array), FLOAT)
        fraction, ranked = numbers.real(sql, float(item.setting or 0)), sql.of_array("sorted", array)
        if item.function == "quantile_disc":
            return sql.element(ranked, f"CAST(greatest({size} - floor({size} - {size} * {fraction}), 1) AS INT)")
        place = f"(greatest({size} - 1, 0) * {fraction})"
        low, high = (sql.element(ranked, f"CAST({way}({place}) + 1 AS INT)") for way in ("floor", "ceil"))
        share = f"({place} - floor({place}))"
        if kind == FLOAT:
            # A gap too small to matter could underflow.
            gap = "CASE WHEN {1} - {0} > 1e-280 AND {2} > 1e-20 THEN {1} - {0} ELSE 0 END"
            return sql.let(
                f"CASE WHEN {{0}} + {gap} * {{2}} > {{1}} THEN {{1}} ELSE {{0}} + {gap} * {{2}} END", low, high, share
            )
        # In whole units of the type. DuckDB rounds a timestamp, and drops a decimal's further digits.
        a, b = (sql.cast(f"{each} * {10**kind.scale}", INTEGER) for each in ("{0}", "{1}"))
        gap = f"({sql.cast(f'{b} - {a}', FLOAT)} * {{2}})"
        way = f"CASE WHEN {a} + {gap} < 0 THEN ceil({gap} - 1e-6) ELSE floor({gap} + 1e-6) END"
        units = f"({a} + {sql.cast(sql.floating('rint', gap) if kind == TIMESTAMP else way, INTEGER)})"
        between = sql.cast(f"least({units}, {b}) * {Decimal(1).scaleb(-kind.scale):f}", kind)
        return sql.let(between, low, high, share)

    def window(self, node: Window) -> str:
        """Gives a window function's SQL. Ties that could change the result are broken by all the row's columns."""
        item, frame, name = node.item, node.frame, node.item.function
        peers = ordering(self._scalars, node.order)
        total = ordering(self._scalars, node.order, node.input.columns)
        arguments = [self._scalars(item.argument)] if item.argument else []
        if name in ("lag", "lead", "nth_value") and int(item.setting or 0) >= _FAR:
            return self._sql.cast("NULL", item.type)
        if name in ("ntile", "lag", "lead", "nth_value"):
            arguments.append(str(min(int(item.setting or 0), _FAR)))
        plain = f"{name}({', '.join(arguments)})"
        if name in (*RANKINGS, "lag", "lead"):
            over = self._over(node.partition, (peers if name in BY_PEERS else total) or ["CAST(NULL AS INT)"])
            return self._sql.cast(self._state(plain + over), item.type)
        keys = range_ordering(self._scalars, node.order, frame) if frame.unit == "range" else total
        over = self._over(node.partition, keys, frame)
        if name not in ("first_value", "last_value", "nth_value"):
            return self.aggregate(item, over)
        if frame.unit == "rows":
            return self._state(plain + over)
        # The frame ends at the partition's end or at the peers', and among peers only the total order decides.
        among_peers = frame.has_distance or (frame.end if name == "last_value" else frame.start) == 0
        if among_peers and name == "nth_value":
            raise self._sql.refusal(
                "nth_value over a RANGE from the current row or with an offset", "Use a ROWS frame."
            )
        partition = [*node.partition, *(key.column for key in node.order if among_peers)]
        picked = plain + self._over(partition, total, Frame("rows", None, None))
        if frame.has_distance:
            # All peers then hold the same value, so it does not matter which one the engine puts at the frame's end.
            self.earlier.append(f"{picked} AS picked")
            return self._state(f"{name}(picked){over}")
        found = self._state(picked)
        return f"CASE WHEN {self._state(f'count(*){over}')} >= {item.setting or 1} THEN {found} END"

    def _over(self, partition: Iterable[Column], keys: list[str], frame: Frame | None = None) -> str:
        columns = ", ".join(map(self._scalars, dict.fromkeys(partition)))
        clauses = f"PARTITION BY {columns}" * bool(columns)
        if frame and frame.unit == "range" and not keys:
            frame = Frame("rows", None, None)
        clauses += order_by(keys or ["CAST(NULL AS INT)"] * bool(frame))
        if frame and frame.unit == "rows":
            frame = Frame("rows", *(each and max(-_FAR, min(each, _FAR)) for each in (frame.start, frame.end)))
        return f" OVER ({clauses.strip()}{framing(frame) if frame else ''})"
