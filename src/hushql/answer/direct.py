"""Finishes the usual kind of query on arrays, which takes a small part of the time and memory that an engine would.

That is a query whose every row comes from one cell of each released table, by way of arithmetic, filters and limits.
It gets the rows, marks and intervals that `spread.py` defines. Any other raises `NeedsEngine`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import Column, Expression, columns_of, conjuncts, equated
from hushql.algebra.relations import Aggregate, Filter, Join, Limit, Project, Relation, Released, walk
from hushql.algebra.tables import table_of, values_of
from hushql.algebra.types import Kind, Value
from hushql.answer.alike import CellDraws, Places, cell_draws, is_monotone
from hushql.answer.arithmetic import Calculator, NeedsEngine, as_floats, as_values
from hushql.answer.denoise import Floats
from hushql.answer.draws import TAIL, ReleasedTable, draw_count
from hushql.answer.spread import Finished, Interval, as_drawn, is_as_shown, marks_of
from hushql.deadline import check_time

_BLOCK = 2**15
"""Draws are worked on about this many at a time, so that they stay in the processor's cache."""
_MOST_DRAWS = draw_count(1)

_Array: TypeAlias = Floats | pa.ChunkedArray
"""A released key stays as it is. Anything that is worked out is an array of floats."""


@dataclass(frozen=True)
class _Rows:
    shown: Mapping[Column, _Array]
    marks: NDArray[np.int64]
    noisy: frozenset[Column]
    draws: Callable[[Places], Mapping[Column, Floats]]
    """For the rows in some places, each noisy column's values by row and draw."""

    @property
    def exact(self) -> set[Column]:
        return self.shown.keys() - self.noisy

    def take(self, places: Places) -> "_Rows":
        shown = {column: array.take(places) for column, array in self.shown.items()}
        return _Rows(shown, self.marks[places], self.noisy, lambda some: self.draws(places[some]))

    def floats(self, column: Column) -> Floats:
        array = self.shown[column]
        return array if isinstance(array, np.ndarray) else as_floats(array, column.type)

    def arrow(self, column: Column) -> pa.Array:
        array = self.shown[column]
        return pa.array(array, from_pandas=True) if isinstance(array, np.ndarray) else array

    def calculated(self, expression: Expression) -> Floats:
        return np.broadcast_to(Calculator(self.floats, self.noisy, self.nulls)(expression), len(self.marks))

    def nulls(self, column: Column) -> Floats:
        return np.asarray(self.arrow(column).is_null(), dtype=np.float64)

    def values(self, column: Column) -> list[Value]:
        array = self.shown[column]
        if not isinstance(array, np.ndarray):
            return values_of(array, column)
        if column.type.kind is Kind.DECIMAL and column not in self.noisy:
            raise NeedsEngine
        return as_values(array, column.type)


def finish_directly(
    relation: Relation,
    order: Sequence[SortKey],
    outputs: Sequence[Column],
    tables: Sequence[ReleasedTable],
    count: int,
) -> Finished:
    """The relation's rows, with intervals for the outputs from `count` draws."""
    nodes = list(walk(relation))
    if not all(isinstance(node, Released | Project | Filter | Limit | Join | Aggregate) for node in nodes):
        raise NeedsEngine
    found = dict[Relation, _Rows]()
    draws = cache(lambda index: cell_draws(tables[index], count, _needs_only_ends(found)))
    with np.errstate(all="ignore"):
        for node in nodes:
            check_time()
            match node, [found[each] for each in node.inputs]:
                case Released(), _:
                    found[node] = _released(node, tables[node.index], partial(draws, node.index))
                case Project(), [below]:
                    found[node] = _projected(node, below)
                case Filter(), [below]:
                    found[node] = _filtered(below, [node.condition])
                case Limit(), [below]:
                    places = _sorted(below, [*node.order, *map(SortKey, node.columns)])
                    found[node] = below.take(places[node.offset :][: node.count])
                case Join(), [left, right]:
                    found[node] = _joined(node, left, right)
                case Aggregate(), [below]:
                    found[node] = _summarized(node, below)
        rows = found[relation]
        rows = rows.take(_sorted(rows, [*order, *map(SortKey, sorted(outputs, key=rows.noisy.__contains__))]))
        ends = _ends(rows, {each for each in outputs if each in rows.noisy and each.type.numeric})
    draws.cache_clear()
    intervals = {column: _intervals(pair[0], pair[1], column) for column, pair in ends.items()}
    return Finished({each: rows.values(each) for each in relation.columns}, rows.noisy, intervals, rows.marks)


def _needs_only_ends(found: Mapping[Relation, _Rows]) -> bool:
    """Whether there is one noisy value in a row, and all that is made of it keeps the order of its draws."""
    sources = sum(len(rows.noisy) for node, rows in found.items() if isinstance(node, Released))
    projections = (node for node in found if isinstance(node, Project))
    return sources == 1 and all(
        is_monotone(each, found[node.input].noisy) for node in projections for each in node.reads
    )


def _released(node: Released, table: ReleasedTable, draws: Callable[[], Mapping[Column, CellDraws]]) -> _Rows:
    shown = dict(zip(node.heading, table.shown.columns, strict=True))
    noisy = {node.heading[table.request.heading.index(column)]: column for column in table.noisy_columns}
    return _Rows(
        shown, marks_of(table), frozenset(noisy), lambda some: {new: draws()[old](some) for new, old in noisy.items()}
    )


def _projected(node: Project, below: _Rows) -> _Rows:
    items = node.items.items()
    shown = {new: below.shown[old] if isinstance(old, Column) else below.calculated(old) for new, old in items}
    if items and all(map(is_as_shown, node.items.values())):
        return _Rows(shown, np.zeros_like(below.marks), frozenset(), lambda _: {})
    noisy = {column: value for column, value in items if columns_of(value) & below.noisy}
    twins = {column: column.twin() for column in below.noisy}
    drawn = {column: as_drawn(value, twins) for column, value in noisy.items()}
    floats, nulls = cache(below.floats), cache(below.nulls)

    def draws(some: Places) -> dict[Column, Floats]:
        given = {twins[column]: values for column, values in below.draws(some).items()}
        calculate = Calculator(
            lambda column: given[column] if column in given else floats(column)[some, None],
            {*twins, *given},
            lambda column: np.isnan(given[column]) * 1.0 if column in given else nulls(column)[some, None],
        )
        return {column: calculate(value) for column, value in drawn.items()}

    return _Rows(shown, below.marks, frozenset(noisy), draws)


def _filtered(rows: _Rows, conditions: Iterable[Expression]) -> _Rows:
    for condition in conditions:
        rows = rows.take(np.flatnonzero(rows.calculated(condition) == 1))
    return rows


def _joined(node: Join, left: _Rows, right: _Rows) -> _Rows:
    """An inner join in which the keys that are equated, if any, pick at most one row on the right."""
    read = [{each.index for each in walk(side) if isinstance(each, Released)} for side in node.inputs]
    # The draws do not say how two cells of one table vary together.
    if node.kind != "inner" or (left.noisy and right.noisy and read[0] & read[1]):
        raise NeedsEngine
    keys, others = [], []
    for part in conjuncts(node.condition):
        pairs = [(a, b) for a, b in equated([part], "same") if a in left.exact and b in right.exact]
        keys += pairs
        others += [] if pairs else [part]
    ours, theirs = ([pair[side] for pair in keys] for side in range(2))
    places = {key: place for place, key in enumerate(_keys(right, theirs))}
    if len(places) < len(right.marks):
        raise NeedsEngine
    matches = np.array([places.get(key, -1) for key in _keys(left, ours)], dtype=np.intp)
    a, b = left.take(np.flatnonzero(matches >= 0)), right.take(matches[matches >= 0])
    marks = np.maximum(a.marks, b.marks)
    rows = _Rows({**a.shown, **b.shown}, marks, a.noisy | b.noisy, lambda some: {**a.draws(some), **b.draws(some)})
    return _filtered(rows, others)


def _summarized(node: Aggregate, below: _Rows) -> _Rows:
    """Counts and maxima over all rows, by which the planner tells groups from empty cells. They need no draws."""
    shown = {}
    for column, item in node.items.items():
        if node.keys or item.distinct or item.argument is None or item.function not in ("count", "max"):
            raise NeedsEngine
        values = below.calculated(item.argument)
        found = np.sum(~np.isnan(values)) if item.function == "count" else np.fmax.reduce(values, initial=np.nan)
        shown[column] = np.array([found], dtype=np.float64)
    if not (shown and len(below.marks)):
        raise NeedsEngine

    def draws(_: Places) -> NoReturn:
        raise NeedsEngine

    noisy = frozenset(column for column, item in node.items.items() if columns_of(*item.reads) & below.noisy)
    return _Rows(shown, below.marks.min(keepdims=True), noisy, draws)


def _keys(rows: _Rows, columns: Sequence[Column]) -> Iterable[tuple[Value, ...]]:
    return zip(*map(rows.values, columns), strict=True) if columns else [()] * len(rows.marks)


def _sorted(rows: _Rows, order: Iterable[SortKey]) -> Places:
    arrays, descending = [], []
    for key in order:
        array = rows.arrow(key.column)
        if array.null_count:
            arrays.append(array.is_null())
            descending.append(key.nulls_first)
        arrays.append(array)
        descending.append(key.descending)
    if len(rows.marks) < 2 or not arrays:
        return np.arange(len(rows.marks))
    keys = [(f"c{i}", "descending" if each else "ascending") for i, each in enumerate(descending)]
    return np.asarray(pc.sort_indices(table_of(arrays, len(rows.marks)), keys), dtype=np.intp)


def _ends(rows: _Rows, columns: set[Column]) -> dict[Column, Floats]:
    """For each column, the low ends and the high ends. A cell that is NULL in too many draws has none."""
    length, start, count = len(rows.marks), 0, _MOST_DRAWS
    found = {column: np.empty((2, length)) for column in columns}
    while columns and start < length:
        check_time()
        some = np.arange(start, min(start + _BLOCK // count, length))
        draws = rows.draws(some)
        for column, ends in found.items():
            ends[:, start : start + len(some)] = _quantiles(draws[column])
        start, count = start + len(some), max(each.shape[1] for each in draws.values())
    # An interval always holds the value that is shown.
    return {
        column: np.array([np.minimum(low, rows.floats(column)), np.maximum(high, rows.floats(column))])
        for column, (low, high) in found.items()
    }


def _quantiles(draws: Floats) -> list[Floats]:
    """Each row's two ends, as `quantile_disc` picks them."""
    ordered, (length, count) = np.sort(draws), draws.shape
    known = count - np.isnan(ordered).sum(axis=1) if np.isnan(ordered[:, -1]).any() else np.array(count)
    ranks = (np.maximum(known - np.floor(known - known * each).astype(np.intp), 1) - 1 for each in (TAIL, 1 - TAIL))
    return [np.where(known >= count * (1 - TAIL), ordered[np.arange(length), each], np.nan) for each in ranks]


def _intervals(lows: Floats, highs: Floats, column: Column) -> list[Interval]:
    pairs = zip(as_values(lows, column.type), as_values(highs, column.type), strict=True)
    return [None if low is None else [low, high] for low, high in pairs]
