"""The cells into which a column's values fall, and the algebra that gives each row its cell's number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushql.algebra.build import call, cast, literal, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Join, Project, Relation, extend
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import values
from hushql.algebra.types import FLOAT, INTEGER, Value
from hushql.core.bounding.rounds import Floats
from hushql.synthesis.measuring import Purse, Stages
from hushql.synthesis.model import Codes

_MOST_TOGETHER = 2_000_000
"""With more rows than this, the columns' cells are read one column at a time, which takes less memory."""


@dataclass(frozen=True)
class Listed:
    """A cell for each value, then one for all other values if it `has_other`, and last one for NULL and the rest."""

    column: Column
    values: Sequence[Value]
    has_other: bool = False

    @property
    def count(self) -> int:
        return len(self.values) + self.has_other + 1

    def coded(self, rows: Relation, codes: Codes) -> tuple[Relation, Expression]:
        """The rows, and the code of each one's cell. `codes` has a code for each cell."""
        rest = when(call("is_null", self.column), int(codes[-1]), int(codes[len(self.values)]))
        if not self.values:
            return rows, rest
        value, code = self.column.twin(), Column(INTEGER)
        known = values([value, code], list(zip(self.values, codes.tolist(), strict=False)))
        return Join(rows, known, "left", call("eq", self.column, value)), call("coalesce", code, rest)


@dataclass(frozen=True, eq=False)
class Ranges:
    """A cell from each edge up to the next, and last one for NULL. A value outside them all counts in the nearest."""

    column: Column
    edges: Floats
    """In steps, or without a step in the values' own unit. A time is a number of seconds from 1970."""
    step: float
    """The values are taken to be multiples of this. It is 0 if they can be anything."""
    known: Sequence[tuple[float, float]] = ()
    """The ends of wider ranges that were found to hold rows."""

    @property
    def count(self) -> int:
        return len(self.edges)

    @property
    def is_point(self) -> NDArray[np.bool_]:
        """For each range, whether it holds one value only."""
        return np.asarray(self.edges[1:] <= self.after(self.edges[:-1]))

    @property
    def is_known(self) -> NDArray[np.bool_]:
        lows, highs = np.array(self.known, float).reshape(-1, 2).T
        return np.asarray(((lows <= self.edges[:-1, None]) & (self.edges[:-1, None] < highs)).any(axis=1))

    def after(self, points: Floats) -> Floats:
        """The edges that end cells which hold just those values."""
        return np.asarray(np.maximum(np.nextafter(points, np.inf), points + (1 if self.step else 1e-300)))

    @property
    def position(self) -> Expression:
        """A row's value, in the unit of the edges."""
        return call("round", call("divide", number(self.column), self.step), 0) if self.step else number(self.column)

    def coded(self, rows: Relation, codes: Codes) -> tuple[Relation, Expression]:
        starts = [0, *(np.flatnonzero(np.diff(codes[:-1])) + 1)]
        position = Column(FLOAT)

        def search(among: Sequence[int]) -> Expression:
            if not (half := len(among) // 2):
                return literal(int(codes[among[0]]))
            is_below = call("lt", position, float(self.edges[among[half]]))
            return when(is_below, search(among[:half]), search(among[half:]))

        found = when(call("is_null", position), int(codes[-1]), search(starts))
        return extend(rows, {position: self.position}), found


Cells = Listed | Ranges


def number(column: Column) -> Expression:
    return call("epoch", column) if column.type.temporal else cast(column, FLOAT)


def coded(rows: Relation, columns: Sequence[Cells], codes: Sequence[Codes] | None = None) -> Relation:
    """A column of codes for each column. Without `codes`, a cell's code is its number."""
    items = {}
    for place, cells in enumerate(columns):
        rows, items[Column(INTEGER)] = cells.coded(rows, codes[place] if codes else np.arange(cells.count))
    return pruned(Project(rows, items), items)


def histograms(
    stages: Stages, rows: Relation, columns: Sequence[Cells], epsilons: Sequence[float], purse: Purse
) -> list[Floats]:
    """The noisy number of rows in each cell of each column."""
    found: list[Floats] = []
    size = len(columns) if purse.rows < _MOST_TOGETHER else 1
    for start in range(0, len(columns), size):
        batch = columns[start : start + size]
        marginals = stages.marginals(coded(rows, batch), [each.count for each in batch], purse.bound)
        found += [marginals.measure((place,), purse.take(epsilons[start + place])) for place in range(len(batch))]
    return found
