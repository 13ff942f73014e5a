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
from hushql.algebra.relations import Aggregate, Join, Relation, Values, extend
from hushql.algebra.tables import table_of
from hushql.algebra.types import INTEGER

MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Cells:
    lists: Sequence[tuple[tuple[Column, ...], pa.Table]]
    """Key columns with their values, which are public or already released."""

    @cached_property
    def count(self) -> int:
        return math.prod(table.num_rows for _, table in self.lists)

    @property
    def columns(self) -> list[Column]:
        return [column for columns, _ in self.lists for column in columns]

    def _strides(self) -> list[int]:
        return [math.prod(table.num_rows for _, table in self.lists[i + 1 :]) for i in range(len(self.lists))]

    def assign(self, rows: Relation, once: bool = False) -> tuple[Relation, Column]:
        """The rows with the number of their cell. Rows in no cell are left out.

        With `once`, no row is in two cells even if a list repeats a key.
        """
        number: Expression = literal(0)
        for (columns, table), stride in zip(self.lists, self._strides(), strict=True):
            listed, offset = tuple(column.twin() for column in columns), Column(INTEGER)
            offsets = pa.array(np.arange(table.num_rows, dtype=np.int64) * stride)
            keys: Relation = Values((*listed, offset), table_of([*table.columns, offsets], table.num_rows))
            if once:
                first = Column(INTEGER)
                keys, offset = Aggregate(keys, listed, {first: Aggregation("min", offset)}), first
            matches = (
                call("same" if array.null_count else "eq", column, key)
                for column, key, array in zip(columns, listed, table.columns, strict=True)
            )
            rows = Join(rows, keys, "inner", all_of(matches))
            number = offset if number == literal(0) else call("add", number, offset)
        cell = Column(INTEGER)
        return extend(rows, {cell: number}), cell

    def groups(self, within: Sequence[Column]) -> list[list[int]]:
        """The cells, gathered by their values of those keys."""
        values = [
            array.to_pylist() for column, array in zip(self.columns, self.key_arrays, strict=True) if column in within
        ]
        found = defaultdict(list)
        for cell in range(self.count):
            found[tuple(each[cell] for each in values)].append(cell)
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
