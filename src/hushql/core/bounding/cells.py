"""The cells of a release: every combination of its key lists, numbered."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, literal
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Join, Relation, Released, extend
from hushql.algebra.tables import Row, table_of, values
from hushql.algebra.types import INTEGER

MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class KeySlots:
    """The key lists as a statement sees them: tables that are supplied when it runs, after the earlier releases."""

    lists: tuple[tuple[tuple[Column, ...], tuple[bool, ...]], ...]
    """Each list's columns, and whether each of those holds a NULL."""
    first: int

    def assign(self, rows: Relation, once: bool = False) -> tuple[Relation, Column]:
        """The rows with the number of their cell. Rows in no cell are left out.

        With `once`, no row is in two cells even if a list repeats a key.
        """
        number: Expression = literal(0)
        for index, (columns, nulls) in enumerate(self.lists, self.first):
            listed, offset = tuple(column.twin() for column in columns), Column(INTEGER)
            keys: Relation = Released((*listed, offset), index, len(listed))
            if once:
                first = Column(INTEGER)
                keys, offset = Aggregate(keys, listed, {first: Aggregation("min", offset)}), first
            operators = ("same" if has_null else "eq" for has_null in nulls)
            rows = Join(rows, keys, "inner", all_of(map(call, operators, columns, listed)))
            number = offset if number == literal(0) else call("add", number, offset)
        cell = Column(INTEGER)
        return extend(rows, {cell: number}), cell


@dataclass(frozen=True)
class Cells:
    lists: Sequence[tuple[tuple[Column, ...], pa.Table]]
    """Key columns with their values, which are public or already released."""

    @cached_property
    def count(self) -> int:
        return math.prod(table.num_rows for _, table in self.lists)

    def _strides(self) -> list[int]:
        return [math.prod(table.num_rows for _, table in self.lists[i + 1 :]) for i in range(len(self.lists))]

    def with_keys(self, columns: tuple[Column, ...], keys: Sequence[Row]) -> "Cells":
        return Cells([*self.lists, (columns, values(columns, keys).rows)])

    def slots(self, first: int) -> KeySlots:
        """Places for these lists in a statement that has `first` earlier releases."""
        lists = tuple(
            (columns, tuple(bool(each.null_count) for each in table.columns)) for columns, table in self.lists
        )
        return KeySlots(lists, first)

    def numbered_lists(self) -> list[pa.Table]:
        """The tables that fill those places. A cell's number is the sum of its keys' last columns."""
        return [
            table_of([*table.columns, pa.array(np.arange(table.num_rows, dtype=np.int64) * stride)], table.num_rows)
            for (_, table), stride in zip(self.lists, self._strides(), strict=True)
        ]

    def groups(self, within: Sequence[Column]) -> list[list[int]]:
        """The cells, gathered by their values of those keys."""
        columns = (column for columns, _ in self.lists for column in columns)
        keys = [array.to_pylist() for column, array in zip(columns, self.key_arrays, strict=True) if column in within]
        found = defaultdict(list)
        for cell in range(self.count):
            found[tuple(each[cell] for each in keys)].append(cell)
        return list(found.values())

    @cached_property
    def key_arrays(self) -> list[pa.ChunkedArray]:
        """Each key column, with a value for each cell. They come from the lists, never from a private row."""
        numbers = np.arange(self.count)
        return [
            array.take(numbers // max(stride, 1) % max(table.num_rows, 1))
            for (_, table), stride in zip(self.lists, self._strides(), strict=True)
            for array in table.columns
        ]
