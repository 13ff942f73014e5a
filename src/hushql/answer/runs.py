"""Reads one relation for many runs at once, where each run has released tables of its own.

The runs' tables are stacked, with a column that numbers the run. Every operator above them is then made to
keep runs apart, so that each gets the rows that it would get alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from hushql.algebra.aggregates import Aggregation, SortKey
from hushql.algebra.build import all_of, call
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import (
    Aggregate,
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
    where,
)
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.algebra.tables import Row, rows_of, table_of
from hushql.algebra.types import INTEGER

Read = Callable[[Relation, tuple[SortKey, ...]], pa.Table]
"""Reads a relation over public tables and rows that it carries, in order."""

Supply = Callable[[int], Sequence[pa.Table]]
"""What a `Released` node with that index stands for, in each run."""

_Stacked = tuple[Relation, Column]
"""All runs' rows, and the column that numbers them. The other columns keep their order, which breaks ties."""


def read_runs(
    relation: Relation, order: tuple[SortKey, ...], count: int, supply: Supply, read: Read
) -> list[list[Row]]:
    """The relation's rows in each of `count` runs, from one statement."""
    supply = cache(supply)
    if count == 1:
        return [rows_of(read(_filled(relation, supply), order), relation.columns)]
    rows, run = _Stacker(count, supply).stacked(relation)
    rows = keep(rows, (run, *relation.columns))
    found: dict[object, list[Row]] = {number: [] for number in range(count)}
    for row in rows_of(read(rows, order), rows.columns):
        found[row[0]].append(row[1:])
    return list(found.values())


def _filled(relation: Relation, supply: Supply) -> Relation:
    def fill(node: Relation, inputs: list[Relation]) -> Relation:
        return Values(node.heading, supply(node.index)[0]) if isinstance(node, Released) else with_inputs(node, inputs)

    return rebuilt(relation, fill)


class _Stacker:
    def __init__(self, count: int, supply: Supply) -> None:
        self._count, self._supply = count, supply
        self._varying: dict[Relation, _Stacked] = {}

    def stacked(self, relation: Relation) -> _Stacked:
        for node in walk(relation):
            if isinstance(node, Released) or any(each in self._varying for each in node.inputs):
                self._varying[node] = self._rewritten(node)
        return self._each_run(relation)

    def _numbers(self) -> _Stacked:
        run = Column(INTEGER)
        return Values((run,), table_of([pa.array(np.arange(self._count))], self._count)), run

    def _each_run(self, node: Relation) -> _Stacked:
        """The relation's rows for every run. One that is the same in all runs is repeated."""
        if node in self._varying:
            return self._varying[node]
        numbers, run = self._numbers()
        return Join(node, numbers), run

    def _rewritten(self, node: Relation) -> _Stacked:
        match node:
            case Released():
                return self._released(node)
            case Join():
                return self._join(node)
            case Union():
                return self._union(node)
        below, run = self._varying[node.inputs[0]]
        match node:
            case Project():
                return Project(below, {**node.items, run: run}), run
            case Aggregate(keys=()):
                return self._one_row_each(node, below, run)
            case Aggregate():
                return replace(node, input=below, keys=(*node.keys, run)), run
            case Window():
                return replace(node, input=below, partition=(*node.partition, run)), run
            case Limit():
                return _limit(node, below, run), run
        return with_inputs(node, [below]), run

    def _released(self, node: Released) -> _Stacked:
        tables, run = self._supply(node.index), Column(INTEGER)
        numbers = np.repeat(np.arange(self._count, dtype=np.int32), [table.num_rows for table in tables])
        # DuckDB pays for each chunk that it is handed, so the runs' small tables are merged first.
        rows = pa.concat_tables(tables, promote_options="permissive").combine_chunks()
        return Values((*node.heading, run), table_of([*rows.columns, pa.array(numbers)], len(numbers))), run

    def _join(self, node: Join) -> _Stacked:
        if node.right not in self._varying and node.kind != "full":
            left, run = self._varying[node.left]
            return replace(node, left=left), run
        if node.left not in self._varying and node.kind == "inner":
            right, run = self._varying[node.right]
            return replace(node, right=right), run
        (left, run), (right, shared) = self._each_run(node.left), self._each_run(node.right)
        # Both sides may come from one node, and so have one run column.
        other, either = run.twin(), run.twin()
        right = keep(extend(right, {other: shared}), (*node.right.columns, other))
        joined = replace(node, left=left, right=right, condition=all_of([node.condition, call("eq", run, other)]))
        number = call("coalesce", run, other) if node.kind == "full" else run
        return keep(extend(joined, {either: number}), (*node.columns, either)), either

    def _union(self, node: Union) -> _Stacked:
        branches, run = [], Column(INTEGER)
        for branch in node.branches:
            rows, own = self._each_run(branch)
            branches.append(keep(rows, (*branch.columns, own)))
        return Union((*node.heading, run), tuple(branches)), run

    def _one_row_each(self, node: Aggregate, below: Relation, run: Column) -> _Stacked:
        """An aggregate without keys, with a row for every run. With no input, counts are 0 and all else NULL."""
        found = {column: column.twin() for column in node.items}
        grouped = Aggregate(below, (run,), {found[column]: item for column, item in node.items.items()})
        numbers, every = self._numbers()
        items: dict[Column, Expression] = {
            column: call("coalesce", found[column], 0) if item.function == "count" else found[column]
            for column, item in node.items.items()
        }
        return Project(Join(numbers, grouped, "left", call("eq", every, run)), {**items, every: every}), every


def _limit(node: Limit, below: Relation, run: Column) -> Relation:
    place = Column(INTEGER)
    conditions = [call("lt", node.offset, place)]
    if node.count is not None:
        conditions.append(call("le", place, node.offset + node.count))
    return keep(where(Window(below, place, Aggregation("row_number"), (run,), node.order), conditions), below.columns)
