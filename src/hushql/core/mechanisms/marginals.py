"""Measures the marginals of a table of small whole numbers, which are called *codes*, and chooses among them.

A marginal counts the rows for each combination of some columns' codes. Rows are weighted, so that an owner with more
than `bound` rows weighs no more in all than one with that many. A weight depends on its owner's rows alone, and is
rounded down. So the exact table is a sum over owners, and one more owner adds weights of at least 0 that come to at
most `bound` rows. Each row lies in one cell of a marginal, so that is also the most that the owner moves any marginal
(L1).

A marginal's *score* is its L1 distance from a table that the caller expects, less a constant. By the triangle
inequality an owner moves it by at most `bound` rows, either way. Adding `bound` to every score changes no choice, and
then all move one way by at most twice that, as `NoisyMax` requires.

The caller is not trusted. It sees noisy counts and choices only, and the accountant pays for each.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast, when
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, OwnerJoin, Relation, extend
from hushql.algebra.types import INTEGER, WIDE
from hushql.core.accounting import Accountant
from hushql.core.bounding.rounds import Floats
from hushql.core.mechanisms.noise import Laplace, NoisyMax
from hushql.core.units.methods import Units
from hushql.core.units.ownership import by_owner
from hushql.deadline import check_time
from hushql.errors import EngineError

ROW = 2**12
"""The weight of a whole row."""
MAX_BOUND = 2**18
"""Up to this bound, `share` is exact."""
MAX_CELLS = 2**17
_MOST_EXPECTED = 2**44
"""In one cell. With `MAX_CELLS` it keeps a score within 62 bits, for any table of under 2^48 rows."""


def joint_weights(units: Units, codes: Sequence[Column], bound: int) -> Relation:
    """The statement for each combination of codes, with the weight of its rows.

    Rows whose weight rounds to 0 stay in the engine, so one owner adds at most `bound * ROW` rows to the result.
    """
    _require(type(bound) is int and 0 < bound <= MAX_BOUND and all(each.type == INTEGER for each in codes))
    count, norm, own, weight = map(Column, (INTEGER, WIDE, INTEGER, WIDE))
    counts = by_owner(units.rows, units.owner, codes, {count: Aggregation("count")})
    weighed = OwnerJoin(counts, units.owner, {norm: Aggregation("clip_sum", cast(count, WIDE))})
    scaled = when(call("le", norm, bound), call("multiply", count, ROW), call("share", count, norm, bound * ROW))
    kept = Filter(extend(weighed, {own: scaled}), call("lt", 0, own))
    return Aggregate(kept, tuple(codes), {weight: Aggregation("sum", own)})


class Marginals:
    """The exact table that `joint_weights` gave. Column i has the codes from 0 to `sizes[i] - 1`."""

    def __init__(self, accountant: Accountant, table: pa.Table, sizes: Sequence[int], bound: int) -> None:
        _require(all(type(size) is int and 0 < size <= MAX_CELLS for size in sizes))
        self._accountant, self._sizes, self._sensitivity = accountant, tuple(sizes), bound * ROW
        *codes, self._weights = (each.cast(pa.int64()).fill_null(0).to_numpy() for each in table.columns)
        # A code that is out of range must not raise, so it counts as the nearest one.
        self._codes = [each.clip(0, size - 1).astype(np.int32) for each, size in zip(codes, sizes, strict=True)]
        self._known: dict[tuple[int, ...], NDArray[np.int64]] = {}

    def measure(self, columns: tuple[int, ...], epsilon: Fraction) -> Floats:
        """The marginal in rows, with an axis for each column, and Laplace noise of scale `bound / epsilon`."""
        exact = self._exact(columns)
        noisy = self._accountant.take(Laplace(exact.ravel().tolist(), self._sensitivity, epsilon))
        return np.array(noisy, dtype=np.float64).reshape(exact.shape) / ROW

    def choose(self, candidates: Sequence[tuple[tuple[int, ...], Floats, float]], epsilon: Fraction) -> int:
        """The place of a candidate with a high score. Each has its columns, the expected rows, and its constant."""
        scores = [
            int(np.abs(self._exact(columns).ravel() - _in_steps(expected)).sum()) - round(constant * ROW)
            for columns, expected, constant in candidates
        ]
        return self._accountant.take(NoisyMax(scores, 2 * self._sensitivity, epsilon))

    def _exact(self, columns: tuple[int, ...]) -> NDArray[np.int64]:
        if columns not in self._known:
            check_time()
            shape, cells = [self._sizes[each] for each in columns], np.zeros(len(self._weights), np.int32)
            _require(math.prod(shape) <= MAX_CELLS)
            for column, size in zip(columns, shape, strict=True):
                cells *= size
                cells += self._codes[column]
            np.add.at(counts := np.zeros(math.prod(shape), np.int64), cells, self._weights)
            self._known[columns] = counts.reshape(shape)
        return self._known[columns]


def _in_steps(rows: Floats) -> NDArray[np.int64]:
    return np.nan_to_num(np.array(rows, dtype=np.float64).ravel() * ROW).clip(0, _MOST_EXPECTED).astype(np.int64)


def _require(holds: bool) -> None:
    if not holds:
        raise EngineError("A marginal is malformed. This is a fault in hushql; please report it.")
