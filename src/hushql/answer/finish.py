"""Runs the rest of the query on the released tables, and gives each noisy cell its interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Relation, keep
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import Row, rows_of
from hushql.algebra.types import Value
from hushql.answer.draws import TAIL, Table
from hushql.answer.notes import describe, drowned_inner
from hushql.answer.result import Result
from hushql.answer.spread import Spread, Spreader
from hushql.plan import Plan

Read = Callable[[Relation, tuple[SortKey, ...]], pa.Table]
"""Reads a relation over public and released tables, in order."""

Interval = list[Value] | None


@dataclass(frozen=True)
class _Doubt:
    intervals: dict[Column, Interval]
    faint: bool


def finish(plan: Plan, released: Sequence[pa.Table], read: Read, charge: int | None) -> Result:
    query = plan.finish
    outputs = [column for _, column in query.outputs]
    relation = keep(query.relation, [*outputs, *(key.column for key in query.order)])
    tables = [Table(request, rows) for request, rows in zip(plan.requests, released, strict=True)]
    spread = Spreader(tables).spread(relation) if tables else None
    shadows = spread.shadows if spread else {}
    ties = sorted(outputs, key=lambda column: column in shadows)
    rows = rows_of(read(relation, (*query.order, *map(SortKey, ties))), relation.columns)
    doubts = _doubts(spread, relation, outputs, read) if spread else {}
    drowned, sure = drowned_inner(plan, tables), _Doubt({}, False)
    places = [relation.columns.index(column) for column in outputs]
    shown = [[row[place] for place in places] for row in rows]
    intervals: list[list[Interval]] = [[None] * len(outputs) for _ in rows]
    found = [doubts.get(row, sure) for row in rows]
    for i in (i for i, column in enumerate(outputs) if column in shadows):
        for values, spans, doubt in zip(shown, intervals, found, strict=True):
            values[i] = _plain(values[i])
            spans[i] = _around(doubt.intervals.get(outputs[i]), values[i])
    noisy = [doubt.faint or drowned for doubt in found]
    notes = describe(plan, tables, shown, intervals, noisy)
    names = [name for name, _ in query.outputs]
    return Result(charge, names, shown, intervals, noisy, float(plan.epsilon), float(plan.delta), plan.mechanism, notes)


def _doubts(spread: Spread, real: Relation, outputs: list[Column], read: Read) -> dict[Row, _Doubt]:
    """By row of the answer. A cell that is NULL in more than a tail's worth of draws has no interval."""
    ranged = [
        column for column in outputs if column in spread.shadows and (column.type.numeric or column.type.temporal)
    ]
    calls = [Aggregation("count"), Aggregation("max", spread.faint)]
    for shadow in map(spread.shadows.__getitem__, ranged):
        calls += [
            Aggregation("count", shadow),
            *(Aggregation("quantile_disc", shadow, setting=q) for q in (TAIL, 1 - TAIL)),
        ]
    summary = Aggregate(spread.relation, real.columns, {Column(each.type): each for each in calls})
    found, width = {}, len(real.columns)
    for row in rows_of(read(pruned(summary, summary.columns), ()), summary.columns):
        draws, faint, *rest = row[width:]
        intervals: dict[Column, Interval] = {
            column: [_plain(low), _plain(high)]
            for column, count, low, high in zip(ranged, rest[::3], rest[1::3], rest[2::3], strict=True)
            if isinstance(count, int) and isinstance(draws, int) and count >= draws * (1 - TAIL)
        }
        found[row[:width]] = _Doubt(intervals, bool(faint))
    return found


def _plain(value: Value) -> Value:
    """A noisy number is not exact, so it need not be a Decimal."""
    return float(value) if isinstance(value, Decimal) else value


def _around(interval: Interval, value: Value) -> Interval:
    if interval is None or value is None:
        return None
    low, _, high = sorted([*interval, value])  # type: ignore[type-var]
    return [low, high]
