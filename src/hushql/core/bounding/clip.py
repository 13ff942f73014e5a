"""Sums in which no owner counts for more than a bound, for every possible bound at once.

`buckets.py` has the engine add owners up by the bucket of their norm. Given a bound, buckets up to it count
exactly, and owners above it count as their shares of the bound.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property
from math import ceil, isqrt
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.operators import FIXED_POINT_LIMIT, FRACTION_BITS
from hushql.algebra.tables import arrow_type
from hushql.algebra.types import BOOLEAN, INTEGER, WIDE, Kind
from hushql.core.bounding.cells import MAX_CELLS
from hushql.core.request import Bounded, CellsAbove, DistinctCount, GaussianOption, Search, TopCells, Total

STEPS = 2**30
"""The most steps into which a bound is divided."""
_NARROW = 2**62
"""Two integers under this size add up within 64 bits."""

OWNERS = -1
"""A row with this in place of a part's number counts the owners in a bucket."""
HEADING = {"total": INTEGER, "part": INTEGER, "cell": INTEGER, "edge": WIDE, "negative": BOOLEAN}
HEADING |= {"exact": WIDE, "shares": WIDE}

BucketSum = tuple[int, bool, int, int, int]
"""A bucket's edge, whether the values are the negative ones, the sum's number, and their exact sum and shares."""


class Norm(Enum):
    """What a contribution bound applies to."""

    SUM = auto()
    """An owner's absolute values over all cells, added up (L1)."""
    MAX = auto()
    """What an owner adds to each cell by itself."""
    EUCLID = auto()
    RANK = auto()
    """How many of their distinct values an owner keeps."""


@dataclass(frozen=True, eq=False)
class Sums:
    """The exact sums that the engine must compute for a measurement."""

    measurement: Bounded
    norm: Norm

    @property
    def parts(self) -> list[Aggregation]:
        return list(self.measurement.parts.values())

    @property
    def is_distinct(self) -> bool:
        return self.norm is Norm.RANK

    @property
    def resolution(self) -> Fraction:
        """The value that 1 stands for in the fixed point in which the sums are taken."""
        whole = self.is_distinct or all(part.type.kind is Kind.INTEGER for part in self.parts)
        return Fraction(1, 1 if whole else 2**FRACTION_BITS)

    @property
    def fixed_bound(self) -> int | None:
        """The plan's own bound in fixed point, if it has one. It needs no proof, since the clip enforces it."""
        bound = self.measurement.bound
        return None if isinstance(bound, Search) else min(max(1, ceil(bound / self.resolution)), FIXED_POINT_LIMIT)


def sums_for(measurement: Bounded) -> list[Sums]:
    """The sums that a measurement needs. Only a single choice among all cells may bound each cell by itself."""
    match measurement:
        case TopCells(within=()) | CellsAbove():
            return [Sums(measurement, Norm.MAX)]
        case Total(gaussian=GaussianOption()):
            return [Sums(measurement, Norm.SUM), Sums(measurement, Norm.EUCLID)]
        case DistinctCount(bound=bound):
            # A search also counts each owner's values apart from the other owners'.
            return [Sums(measurement, Norm.RANK)] + [Sums(measurement, Norm.SUM)] * isinstance(bound, Search)
    return [Sums(measurement, Norm.SUM)]


@dataclass(frozen=True)
class Buckets:
    """What the engine returned for one `Sums`. It is exact, so it must never leave the core."""

    sums: Sums
    cells: int
    rows: pa.Table
    _known: dict[int, tuple[list[int], int, int]] = field(default_factory=dict)
    """Results of `clipped`, since the owner's tools draw many times from the same sums."""

    @property
    def width(self) -> int:
        """How many sums the ladder can tell apart. Only under an L1 norm do an owner's shares of them add up to 1."""
        return max(1, self.cells * len(self.sums.parts)) if self.sums.norm is Norm.SUM else 1

    @cached_property
    def by_sum(self) -> list[BucketSum]:
        """The ladder's input. Under another norm than L1, each owner stands for one value at their bucket's edge."""
        rows = self.rows if self.sums.norm is Norm.SUM else self.rows.filter(pc.equal(self.rows["part"], OWNERS))
        found = zip(*(_integers(rows[name]).tolist() for name in HEADING), strict=True)
        if self.sums.norm is not Norm.SUM:
            return [(edge, False, 0, owners * edge, owners * STEPS) for *_, edge, _, owners, _ in found]
        return [
            (edge, bool(sign), part * self.cells + cell, exact, shares)
            for _, part, cell, edge, sign, exact, shares in found
        ]

    @cached_property
    def pooled(self) -> list[BucketSum]:
        """The same, with all the sums taken as one."""
        if self.sums.norm is not Norm.SUM:
            return self.by_sum
        edges, groups = np.unique(_integers(self.rows["edge"]), return_inverse=True)
        groups = 2 * groups + self.rows["negative"].to_numpy()
        exact, shares = (_added(self.rows[name], groups, 2 * len(edges)).tolist() for name in ("exact", "shares"))
        return [
            (int(edges[i // 2]), bool(i % 2), 0, exact[i], shares[i])
            for i in np.flatnonzero(np.bincount(groups)).tolist()
        ]

    def within(self, bound: int) -> int:
        """The sum over all cells of the buckets up to the bound."""
        kept = pc.and_(pc.not_equal(self.rows["part"], OWNERS), self._up_to(self.rows, bound))
        return int(pc.sum(self.rows["exact"].filter(kept), min_count=0).as_py())

    @staticmethod
    def _up_to(rows: pa.Table, bound: int) -> pa.ChunkedArray:
        return pc.less_equal(rows["edge"], pa.scalar(bound, arrow_type(WIDE)))

    def clipped(self, bound: int) -> tuple[list[int], int, int]:
        """The sums in steps of the bound, the number of those steps, and the sensitivity in steps, under the norm.

        An owner up to the bound adds at most `steps` in all, and so do the shares of one above it. Where a
        step is not exactly 1 in fixed point, rounding down can move each sum by one step more.
        """
        if bound not in self._known:
            if len(self._known) * self.cells > MAX_CELLS:
                self._known.clear()
            self._known[bound] = self._clipped(bound)
        return self._known[bound]

    def _clipped(self, bound: int) -> tuple[list[int], int, int]:
        whole = self.sums.is_distinct or self.sums.fixed_bound is not None
        steps = min(bound, STEPS) if whole else STEPS
        rows = _where(self.rows, pc.not_equal(self.rows["part"], OWNERS))
        within = self._up_to(rows, bound)
        exact, shares = self._sums(rows, within, "exact"), self._sums(rows, pc.invert(within), "shares")
        if int(np.abs(exact).max(initial=0)) * steps >= _NARROW or bound >= _NARROW:
            exact = exact.astype(object)
        sums = (exact * steps // bound + shares).tolist()
        rounded = {Norm.MAX: 1, Norm.EUCLID: isqrt(len(sums)) + 1}.get(self.sums.norm, len(sums))
        return sums, steps, steps if steps == bound else steps + rounded

    def _sums(self, rows: pa.Table, chosen: pa.ChunkedArray, name: str) -> NDArray[Any]:
        """Adds up the named column of the chosen rows, by part and then by cell."""
        parts, cells = (rows[each].filter(chosen).to_numpy() for each in ("part", "cell"))
        return _added(rows[name].filter(chosen), parts * self.cells + cells, self.cells * len(self.sums.parts))


def _added(array: pa.ChunkedArray, groups: NDArray[np.int64], count: int) -> NDArray[Any]:
    """The sum of the wide integers in each of `count` groups. None can overflow."""
    values = _integers(array)
    if max(-int(values.min(initial=0)), int(values.max(initial=0))) * len(values) >= _NARROW:
        values = values.astype(object)
    sums = np.zeros(count, dtype=values.dtype)
    np.add.at(sums, groups, values)
    return sums


def _integers(array: pa.ChunkedArray) -> NDArray[Any]:
    """Wide integers in 64 bits, which is many times quicker, or as Python's if they do not all fit."""
    with suppress(pa.ArrowInvalid):
        return np.asarray(array.cast(pa.int64()).to_numpy())
    return np.array([int(text) for text in array.cast(pa.string()).to_pylist()], dtype=object)


def _where(rows: pa.Table, test: pa.ChunkedArray) -> pa.Table:
    """Filtering copies the rows, which is spared if it would keep them all."""
    return rows if pc.all(test).as_py() else rows.filter(test)


def read_buckets(totals: Sequence[Sums], cells: int, table: pa.Table) -> list[Buckets]:
    table = table.rename_columns(list(HEADING))
    return [Buckets(total, cells, _where(table, pc.equal(table["total"], i))) for i, total in enumerate(totals)]
