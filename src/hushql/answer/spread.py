"""Carries the noise through the rest of the query, so that any expression over aggregates gets an interval.

The query is run once for each draw of plausible true values, all in one statement. Each noisy column has a
*drawn column* that holds the drawn value. Filters, joins, groups and limits keep reading the shown values, so
every draw has the same rows as the answer.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushql.algebra.aggregates import NEIGHBOURS, RANKINGS, Aggregation, Frame, renamed_order
from hushql.algebra.build import all_of, any_of, call, cast, present, when
from hushql.algebra.expressions import Call, Column, Expression, columns_of, in_order, substitute
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Relation,
    Released,
    Union,
    Values,
    Window,
    extend,
    keep,
    walk,
)
from hushql.algebra.rewrite import copied
from hushql.algebra.tables import table_of
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER, Value
from hushql.answer.draws import ReleasedTable

CLEAR, BESIDE_FAINT, FAINT, ESTIMATED = range(4)
"""A row's mark. Each level is further from a sound measurement than the last. The second comes from a window."""

Interval = list[Value] | None

_MARKED, _DRAWN = 1, 2
_FEW = 0.2
"""A rank or a mean over many rows is marked if more than this share of them are."""


@dataclass(frozen=True)
class Spread:
    relation: Relation
    draw: Column
    mark: Column
    """A group of cells has the lowest mark among them, and a joined row the higher of its two."""
    drawn: dict[Column, Column]
    """The drawn column of each noisy column."""


@dataclass(frozen=True)
class Finished:
    """One run's answer, by column."""

    values: Mapping[Column, list[Value]]
    noisy: Container[Column]
    intervals: Mapping[Column, list[Interval]]
    marks: NDArray[np.int64]


class Spreader:
    """Builds relations that carry the draws. They hold no rows themselves, and read the tables from `supply`."""

    def __init__(self, runs: Sequence[Sequence[ReleasedTable]], count: int) -> None:
        self._runs, self._count = runs, count

    def supply(self, index: int) -> list[pa.Table]:
        """Each run's table with that index. The shown tables come first, then those with marks, and then the draws."""
        form, place = divmod(index, len(self._runs[0]))
        tables = [each[place] for each in self._runs]
        if form == _MARKED:
            return [_marked(table) for table in tables]
        return [self._drawn(table) if form == _DRAWN else table.shown for table in tables]

    def spread(self, node: Relation) -> Spread | None:
        """The relation with a row for each draw, or None if its columns hold no noise."""
        match node:
            case Released():
                return self._released(node)
            case Join():
                return self._join(node)
            case Union():
                return self._union(node)
            case Project() if node.items and all(map(is_as_shown, node.items.values())):
                return None
        below = self.spread(node.inputs[0]) if node.inputs else None
        match node, below:
            case Filter(), Spread():
                return replace(below, relation=replace(node, input=below.relation))
            case Project(), Spread():
                return _project(node, below)
            case Aggregate(), Spread():
                return _aggregate(node, below)
            case Window(), Spread():
                return _window(node, below)
            case Limit(), Spread():
                kept, names = copied(node)
                matches = all_of(call("same", column, names[column]) for column in node.columns)
                return replace(below, relation=Join(below.relation, kept, "semi", matches))
        return None

    def _released(self, node: Released) -> Spread:
        table, requests = self._runs[0][node.index], len(self._runs[0])
        noisy = [node.heading[table.request.heading.index(column)] for column in table.noisy_columns]
        cell, again, draw, mark = Column(INTEGER), Column(INTEGER), Column(INTEGER), Column(INTEGER)
        drawn = {column: column.twin() for column in noisy}
        both = Join(
            Released((*node.heading, cell, mark), _MARKED * requests + node.index, node.key_count),
            Released((again, draw, *drawn.values()), _DRAWN * requests + node.index, 2),
            "inner",
            call("eq", cell, again),
        )
        return Spread(both, draw, mark, drawn)

    def _drawn(self, table: ReleasedTable) -> pa.Table:
        cells, numbers = np.divmod(np.arange(table.cells * self._count, dtype=np.int32), self._count)
        draws = table.draws(self._count).values()
        return table_of([pa.array(each.ravel(), from_pandas=True) for each in (cells, numbers, *draws)], len(cells))

    def _repeated(self, node: Relation) -> Spread:
        draw, mark = Column(INTEGER), Column(INTEGER)
        numbers = Values((draw,), table_of([pa.array(np.arange(self._count))], self._count))
        return Spread(extend(Join(node, numbers), {mark: cast(None, INTEGER)}), draw, mark, {})

    def _join(self, node: Join) -> Spread | None:
        left, right = self.spread(node.left), self.spread(node.right) if node.pairs_rows else None
        if right is None and (left is None or node.kind != "full"):
            return left and replace(left, relation=replace(node, left=left.relation))
        if right and left is None and node.kind == "inner":
            return replace(right, relation=replace(node, right=right.relation))
        left, right = left or self._repeated(node.left), right or self._repeated(node.right)
        condition = all_of([node.condition, call("eq", left.draw, right.draw)])
        draw, mark = left.draw.twin(), left.mark.twin()
        merged = {
            draw: call("coalesce", left.draw, right.draw),
            mark: call("greatest", left.mark, right.mark),
        }
        joined = replace(node, left=left.relation, right=right.relation, condition=condition)
        return Spread(extend(joined, merged), draw, mark, left.drawn | right.drawn)

    def _union(self, node: Union) -> Spread | None:
        found = [self.spread(branch) for branch in node.branches]
        if not any(found):
            return None
        parts = [
            (part or self._repeated(branch), branch.columns) for part, branch in zip(found, node.branches, strict=True)
        ]
        places = [i for i in range(len(node.heading)) if any(columns[i] in part.drawn for part, columns in parts)]
        branches = []
        for part, columns in parts:
            picked = (
                *columns,
                part.draw,
                part.mark,
                *(part.drawn.get(columns[i], columns[i]) for i in places),
            )
            branches.append(Project(part.relation, {column.twin(): column for column in picked}))
        draw, mark, drawn = (
            Column(INTEGER),
            Column(INTEGER),
            {node.heading[i]: node.heading[i].twin() for i in places},
        )
        return Spread(Union((*node.heading, draw, mark, *drawn.values()), tuple(branches)), draw, mark, drawn)


def marks_of(table: ReleasedTable) -> NDArray[np.int64]:
    return np.where(table.estimated, ESTIMATED, np.where(table.faint(), FAINT, CLEAR))


def _marked(table: ReleasedTable) -> pa.Table:
    return table_of([*table.shown.columns, pa.array(np.arange(table.cells)), pa.array(marks_of(table))], table.cells)


def is_as_shown(value: Expression) -> bool:
    """Whether the planner asks for the value to be the same in every draw."""
    return isinstance(value, Call) and value.operator == "shown"


def _project(node: Project, below: Spread) -> Spread:
    noisy = {column: value for column, value in node.items.items() if columns_of(value) & below.drawn.keys()}
    drawn = {column: column.twin() for column in noisy}
    items: dict[Column, Expression] = {**node.items, below.draw: below.draw, below.mark: below.mark}
    items |= {drawn[column]: as_drawn(value, below.drawn) for column, value in noisy.items()}
    return replace(below, relation=Project(below.relation, items), drawn=drawn)


def as_drawn(value: Expression, drawn: dict[Column, Column]) -> Expression:
    """The value in one draw. One that has no draw must not gain one from COALESCE, GREATEST or CASE."""
    if isinstance(value, Column) or is_as_shown(value):
        return _as_drawn(value, drawn)
    inputs = in_order(columns_of(value) & drawn.keys())
    has_draws = all_of(any_of([present(drawn[each]), call("is_null", each)]) for each in inputs)
    return when(has_draws, _as_drawn(value, drawn))


def _as_drawn(value: Expression, drawn: dict[Column, Column]) -> Expression:
    if not isinstance(value, Call):
        return substitute(value, drawn)
    if is_as_shown(value) or value.columns.isdisjoint(drawn):
        return value
    return replace(value, arguments=tuple(_as_drawn(each, drawn) for each in value.arguments))


def _aggregate(node: Aggregate, below: Spread) -> Spread:
    noisy = {column: item for column, item in node.items.items() if columns_of(*item.reads) & below.drawn.keys()}
    drawn, mark = {column: column.twin() for column in noisy}, below.mark.twin()
    items = {**node.items, mark: Aggregation("min", below.mark)}
    items |= {drawn[column]: item.renamed(below.drawn) for column, item in noisy.items()}
    for key in (each for each in node.keys if each in below.drawn):
        drawn[key] = key.twin()
        items[drawn[key]] = Aggregation("min", below.drawn[key])
    return Spread(Aggregate(below.relation, (*node.keys, below.draw), items), below.draw, mark, drawn)


def _window(node: Window, below: Spread) -> Spread:
    # The answer's own columns come first, so that ties fall as they do there.
    rows = keep(below.relation, (*node.input.columns, below.draw, below.mark, *below.drawn.values()))
    real = replace(node, input=rows, partition=(*node.partition, below.draw))
    ranks = node.item.function in RANKINGS
    noisy = in_order(columns_of(*(node.reads if ranks else node.item.reads)) & below.drawn.keys())
    if not noisy:
        spread = replace(below, relation=real)
        return spread if node.item.argument else _with_others_marks(real, spread)
    found, lacking, drawn_column = node.column.twin(), Column(BOOLEAN), node.column.twin()
    order = renamed_order(node.order, below.drawn) if ranks else node.order
    both = replace(real, input=real, column=found, item=node.item.renamed(below.drawn), order=order)
    # A value that has no draw would otherwise be skipped, as a NULL is, and leave the interval too narrow.
    lacks = any_of(all_of([present(each), call("is_null", below.drawn[each])]) for each in noisy)
    checked = replace(real, input=both, column=lacking, item=_over_rows_read(node, lacks), frame=_frame_read(node))
    relation = extend(checked, {drawn_column: when(call("not", lacking), found)})
    return _with_others_marks(real, replace(below, relation=relation, drawn={**below.drawn, node.column: drawn_column}))


def _over_rows_read(node: Window, value: Expression) -> Aggregation:
    """The value in the one row that the window picks, or else its highest in the frame."""
    return replace(node.item, argument=value) if node.item.function in NEIGHBOURS else Aggregation("max", value)


def _frame_read(node: Window) -> Frame:
    return Frame("rows", None, None) if node.item.function in RANKINGS else node.frame


def _with_others_marks(node: Window, spread: Spread) -> Spread:
    """Gives each row the mark of the rows that its window reads, if that is higher than its own.

    A row that is picked, or is in a moving frame, passes its mark on. Among many rows a few faint ones do not. They
    leave a total or a highest value as sound as its interval says, however many they are.
    """
    function, moves = node.item.function, None not in (node.frame.start, node.frame.end)
    if function in ("sum", "max") and not moves:
        return spread
    # A rank counts the rows before it.
    frame = Frame() if function in ("row_number", "rank", "dense_rank") else _frame_read(node)
    highest, share, mark = spread.mark.twin(), Column(FLOAT), spread.mark.twin()
    rows = replace(node, input=spread.relation, column=highest, item=_over_rows_read(node, spread.mark), frame=frame)
    # A mark that another window has passed to a row goes further only if that window's value does.
    least = BESIDE_FAINT if _reads_a_window(node) else FAINT
    passes = call("le", least, highest)
    if not (moves or function in (*NEIGHBOURS, "min")):
        is_marked = when(call("le", least, spread.mark), 1, 0)
        rows = replace(rows, input=rows, column=share, item=Aggregation("avg", is_marked))
        passes = call("lt", _FEW, share)
    marked = extend(rows, {mark: call("greatest", spread.mark, when(passes, BESIDE_FAINT))})
    return replace(spread, relation=marked, mark=mark)


def _reads_a_window(node: Window) -> bool:
    computed: set[Column] = set()
    for each in walk(node.input):
        if isinstance(each, Window):
            computed.add(each.column)
        elif isinstance(each, Project):
            computed.update([column for column, value in each.items.items() if columns_of(value) & computed])
    return not computed.isdisjoint(columns_of(*node.reads))
