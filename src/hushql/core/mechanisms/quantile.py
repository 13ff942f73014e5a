"""Quantiles by the exponential mechanism, over a public range of integers.

Rows are weighted so that an owner has at most `bound` rows' weight in all. In a cell of total weight n, the
candidate with weight `below` under it and `at` on it loses max(below - target, target - below - at). The
target is a fixed fraction of n plus a constant, which a pick may keep a margin away from both ends.

An owner who adds weight w to the cell raises `below`, `below + at` and the target each by between 0 and w,
so a loss moves by at most w. For the median, whose target needs no margin and moves by w/2, it moves by at
most w/2. Choosing with probability proportional to exp(-loss / scale) so costs that owner twice that over
`scale`, and their weights over all cells add up to at most the bound.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from secrets import randbelow

import numpy as np
from numpy.typing import NDArray

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast, clamp, present, when
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, OwnerJoin, Relation, extend
from hushql.algebra.types import INTEGER, WIDE
from hushql.core.accounting import Step
from hushql.core.mechanisms import noise
from hushql.core.request import Cost, Pick, Quantile
from hushql.core.units.ownership import by_owner

ROW = 2**20
"""The weight of a whole row."""
MAX_CELLS = 10_000
MAX_POSITION = 2**40

_MISS = 1e-3
"""The chance that a pick with a full margin on each side lands outside the data."""
_ROUNDING = 8
"""Steps by which rounding may move a loss in one cell: the target, and the log of a width at two stages."""
_FLOAT_ERROR = Fraction(1, 10**12)
"""The epsilon that float error in those logs may cost in each cell. All cells take a tenth of the least epsilon."""
_FEW, _BLOCK = 100, 256
"""Up to the first number of stretches need no blocks. A block has at most the second, which limits float error."""
_FARTHEST = noise.LIMIT // 4

_Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Ranks:
    """A quantile's public settings, once the bound on each owner's rows has been released."""

    quantile: Quantile
    most_rows: int
    cells: int

    @property
    def bound(self) -> int:
        """The bound in rows, kept low enough for `share` to be exact and for every score to fit in 62 bits."""
        return min(self.most_rows, 2**24, math.floor(min(pick.epsilon for pick in self.quantile.picks) * 2**33))

    def weights(self, rows: Relation, cell: Column, owner: Column) -> Relation:
        """The statement that gives each cell and position, with the weight of the rows there."""
        quantile, position, count, norm, weight = self.quantile, *map(Column, (INTEGER, INTEGER, WIDE, WIDE))
        raw = Column(INTEGER)
        rows = Filter(extend(rows, {raw: quantile.position}), present(raw))
        if quantile.fraction in (0, 1):
            extreme = Column(INTEGER)
            rows = Aggregate(rows, (owner, cell), {extreme: Aggregation("max" if quantile.fraction else "min", raw)})
            raw = extreme
        rows = extend(rows, {position: clamp(raw, quantile.low, quantile.high)})
        counts = by_owner(rows, owner, (cell, position), {count: Aggregation("count")})
        scaled = when(
            call("le", norm, self.bound),
            call("multiply", count, ROW),
            call("share", count, norm, self.bound * ROW),
        )
        weighed = OwnerJoin(counts, owner, {norm: Aggregation("clip_sum", cast(count, WIDE))})
        return Aggregate(weighed, (cell, position), {weight: Aggregation("sum", scaled)})

    @property
    def sensitivity(self) -> int:
        """The most that one owner moves the losses, added up over all cells, with what rounding adds."""
        moves = self.bound * ROW // (2 if self.quantile.fraction == Fraction(1, 2) else 1)
        return moves + self.cells * _ROUNDING

    def scale(self, pick: Pick) -> float:
        return noise.scale_for(2 * self.sensitivity, pick.epsilon - self.cells * _FLOAT_ERROR)

    def margin(self, pick: Pick) -> int:
        return math.ceil(self.scale(pick) * math.log((self.quantile.high - self.quantile.low + 1) / _MISS)) + 64

    def target(self, pick: Pick, total: int) -> int:
        wanted = math.floor(self.quantile.fraction * total + pick.offset * ROW + pick.lean * round(self.scale(pick)))
        if self.quantile.fraction == Fraction(1, 2) or not pick.keeps_margin:
            return wanted
        margin = self.margin(pick)
        return min(max(wanted, min(margin, total // 2)), max(total - margin, total // 2))

    def runs(self, pick: Pick, weights: Mapping[int, int]) -> tuple[_Integers, _Integers, _Integers]:
        """All candidates, as stretches with one loss: the first of each, how many there are, and the loss.

        Stretches with no weight take turns with the positions that have some. The weights of fewer than 2^40 rows, and
        a target that is clamped, leave every loss under 2^62.
        """
        positions, at = (np.fromiter(each, np.int64, len(weights)) for each in (weights, weights.values()))
        order = positions.argsort()
        edges, below = np.zeros((2, 2 * len(order) + 2), dtype=np.int64)
        edges[0], edges[-1] = self.quantile.low, self.quantile.high + 1
        edges[1:-1:2], edges[2:-1:2], below[2:-1:2] = positions[order], positions[order] + 1, at[order]
        below, widths = below.cumsum(), edges[1:] - edges[:-1]
        target = max(-_FARTHEST, min(self.target(pick, int(below[-1])), _FARTHEST))
        losses = np.maximum(below[:-1] - target, target - below[1:])
        return edges[:-1][widths > 0], widths[widths > 0], losses[widths > 0]


@dataclass(frozen=True)
class RankChoice(Step[list[int]]):
    """Makes one pick in every cell, given the weight at each position there."""

    ranks: Ranks
    pick: Pick
    weights: Sequence[Mapping[int, int]]

    @property
    def cost(self) -> Cost:
        ranks = self.ranks
        return Cost(2 * ranks.sensitivity / Fraction(ranks.scale(self.pick)) + ranks.cells * _FLOAT_ERROR)

    def draw(self) -> list[int]:
        scale = self.ranks.scale(self.pick)
        return [_choose(*self.ranks.runs(self.pick, each), scale) for each in self.weights]


def _choose(starts: _Integers, widths: _Integers, losses: _Integers, scale: float) -> int:
    """Draws a block of stretches, a stretch in it, and a candidate in that, each by its total probability.

    A draw takes time for each option, so the blocks are about as many as the stretches in each.
    """
    first, size = 0, len(starts) if len(starts) <= _FEW else min(math.isqrt(len(starts)), _BLOCK)
    if size < len(starts):
        firsts = np.arange(0, len(starts), size)
        least = np.minimum.reduceat(losses, firsts)
        masses = np.add.reduceat(widths * np.exp((least.repeat(size)[: len(starts)] - losses) / scale), firsts)
        first = int(firsts[noise.softmax(_scores(masses, least, scale), scale)])
    block = slice(first, first + size)
    chosen = first + noise.softmax(_scores(widths[block], losses[block], scale), scale)
    return int(starts[chosen]) + randbelow(int(widths[chosen]))


def _scores(masses: NDArray[np.float64] | _Integers, losses: _Integers, scale: float) -> _Integers:
    found: _Integers = np.rint(scale * np.log(masses)).astype(np.int64) - losses
    return found
