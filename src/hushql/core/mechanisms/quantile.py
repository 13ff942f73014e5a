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
_BLOCK = 256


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

    def runs(self, pick: Pick, weights: Mapping[int, int]) -> list[tuple[int, int, int]]:
        """All candidates, as stretches with one loss: the first of each, how many there are, and the loss."""
        target = self.target(pick, sum(weights.values()))
        found, below, start = [], 0, self.quantile.low
        for position, at in sorted(weights.items()):
            if position > start:
                found.append((start, position - start, abs(below - target)))
            found.append((position, 1, max(below - target, target - below - at)))
            below, start = below + at, position + 1
        if start <= self.quantile.high:
            found.append((start, self.quantile.high + 1 - start, abs(below - target)))
        return found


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
        return list(map(self._choose, self.weights))

    def _choose(self, weights: Mapping[int, int]) -> int:
        """Draws a block of stretches, a stretch in it, and a candidate in that, each by its total probability."""
        runs, scale = self.ranks.runs(self.pick, weights), self.ranks.scale(self.pick)
        losses = np.array([min(loss, noise.LIMIT // 2) for _, _, loss in runs], dtype=np.int64)
        widths = np.array([width for _, width, _ in runs], dtype=np.float64)
        first = 0
        if len(runs) > _BLOCK:
            starts = range(0, len(runs), _BLOCK)
            scores = [_score(losses[i : i + _BLOCK], widths[i : i + _BLOCK], scale) for i in starts]
            first = starts[noise.softmax(scores, scale)]
        block = range(first, min(first + _BLOCK, len(runs)))
        scores = [round(scale * math.log(widths[i])) - int(losses[i]) for i in block]
        start, width, _ = runs[block[noise.softmax(scores, scale)]]
        return start + randbelow(width)


def _score(losses: NDArray[np.int64], widths: NDArray[np.float64], scale: float) -> int:
    least = losses.min()
    return round(scale * math.log(float(np.sum(widths * np.exp((least - losses) / scale))))) - int(least)
