"""Carries the noise through the rest of the query, so that any expression over aggregates gets an interval.

The query is run once for each draw of plausible true values, all in one statement. Each noisy column has a
*drawn column* that holds the drawn value. Filters, joins, groups and limits keep reading the shown values, so
every draw has the same rows as the answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hushql.algebra.aggregates import RANKINGS, Aggregation, renamed_order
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
)
from hushql.algebra.rewrite import copied
from hushql.algebra.tables import table_of
from hushql.algebra.types import INTEGER
from hushql.answer.draws import ReleasedTable, draw_count

CLEAR, FAINT, ESTIMATED = range(3)
"""A cell's mark. Each level is further from a sound measurement than the one before."""

_MARKED, _DRAWN = 1, 2


@dataclass(frozen=True)
class Spread:
    relation: Relation
    draw: Column
    mark: Column
    """A group of cells has the lowest mark among them, and a joined row the higher of its two."""
    drawn: dict[Column, Column]
    """The drawn column of each noisy column."""


class Spreader:
    """Builds relations that carry the draws. They hold no rows themselves, and read the tables from `supply`."""

    def __init__(self, runs: Sequence[Sequence[ReleasedTable]]) -> None:
        self._runs = runs
        self._count = draw_count(max((table.cells for tables in runs for table in tables), default=0))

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
            case Project() if node.items and all(map(_is_as_shown, node.items.values())):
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
        noisy = [node.heading[table.request.heading.index(column)] for column in table.draws(1)]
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


def _marked(table: ReleasedTable) -> pa.Table:
    marks = np.select([table.estimated, table.faint()], [ESTIMATED, FAINT], CLEAR)
    return table_of([*table.shown.columns, pa.array(np.arange(table.cells)), pa.array(marks)], table.cells)


def _is_as_shown(value: Expression) -> bool:
    """Whether the planner asks for the value to be the same in every draw."""
    return isinstance(value, Call) and value.operator == "shown"


def _project(node: Project, below: Spread) -> Spread:
    noisy = {column: value for column, value in node.items.items() if columns_of(value) & below.drawn.keys()}
    drawn = {column: column.twin() for column in noisy}
    items: dict[Column, Expression] = {**node.items, below.draw: below.draw, below.mark: below.mark}
    for column, value in noisy.items():
        if isinstance(value, Column):
            items[drawn[column]] = below.drawn[value]
            continue
        # A value that has no draw must not gain one from COALESCE, GREATEST or CASE.
        inputs = in_order(columns_of(value) & below.drawn.keys())
        has_draws = all_of(any_of([present(below.drawn[each]), call("is_null", each)]) for each in inputs)
        items[drawn[column]] = when(has_draws, _as_drawn(value, below.drawn))
    return replace(below, relation=Project(below.relation, items), drawn=drawn)


def _as_drawn(value: Expression, drawn: dict[Column, Column]) -> Expression:
    if not isinstance(value, Call):
        return substitute(value, drawn)
    if _is_as_shown(value) or value.columns.isdisjoint(drawn):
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
    if not columns_of(*(node.reads if ranks else node.item.reads)) & below.drawn.keys():
        return replace(below, relation=real)
    drawn_column, order = node.column.twin(), renamed_order(node.order, below.drawn) if ranks else node.order
    both = replace(real, input=real, column=drawn_column, item=node.item.renamed(below.drawn), order=order)
    return replace(below, relation=both, drawn={**below.drawn, node.column: drawn_column})
