"""The ladder measures sums with no bound on what one owner adds, by sorting the owners by size first.

The *rungs* are ascending sizes. An owner's values are divided by their norm, so that they weigh 1 in all. That weight
is then split between the rungs a and b around the norm n, with (n - a) / (b - a) of it on b. Multiplying each entry by
its rung gives the values back. Under the first rung a is 0, and above the last all the weight is on the last.

So one owner moves the table of rungs and sums by at most 1 (L1), however large their values are. Adding entries
together, over sums or over signs, moves it no further. Every entry gets noise, whether or not anybody is there. The
rungs of a round depend only on earlier noisy readings, and the accountant adds up the rounds' costs.

In integers a weight of 1 is `STEPS`. The engine truncates each of an owner's shares by under a step, which moves
their part on b by under a / (b - a) steps. That is at most 7 between two edges. Rounding the entry down adds one step,
and the entry on a is what remains of the shares. One owner therefore adds under 18 more steps for each sum.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from hushql.core.accounting import Accountant
from hushql.core.bounding.clip import STEPS, Buckets, BucketSum
from hushql.core.bounding.rounds import EDGES, Reading, Round
from hushql.core.mechanisms.noise import Laplace
from hushql.errors import EngineError

_ROUNDING = 18
_IS_EDGE = frozenset(EDGES)


class Ladder:
    """Measures the rounds that a guide asks for."""

    def __init__(self, accountant: Accountant, exact: Buckets, epsilon: Fraction) -> None:
        self._accountant, self._exact, self._left, self._is_open = accountant, exact, epsilon, True

    def measure(self, wanted: Round) -> Reading:
        rungs, exact = tuple(wanted.rungs), self._exact
        self._spend(wanted.epsilon, rungs)
        weights = _weights(exact.by_sum if wanted.by_cell else exact.pooled, rungs)
        by_cell = np.zeros((2, wanted.by_cell, exact.width), dtype=object)
        pooled = np.zeros((2, len(rungs) - wanted.by_cell), dtype=object)
        for rung, is_negative, place, weight in weights:
            side = int(is_negative and rung >= wanted.netted)
            if rung < wanted.by_cell:
                by_cell[side, rung, place] += -weight if side else weight
            else:
                pooled[side, rung - wanted.by_cell] += -weight if side else weight
        # Nobody adds to the negative sign of a netted rung, so it is no entry and stays 0.
        is_entry = np.array([[True] * len(rungs), [rung >= wanted.netted for rung in range(len(rungs))]])
        in_cells, in_pool = np.hsplit(is_entry, [wanted.by_cell])
        entries = [*by_cell[in_cells].ravel(), *pooled[in_pool]]
        step = Laplace(entries, STEPS + _ROUNDING * exact.width, wanted.epsilon)
        noisy = np.array(self._accountant.take(step), dtype=np.float64) / STEPS
        reading = Reading(wanted, np.zeros(by_cell.shape), np.zeros(pooled.shape), step.scale / STEPS)
        first, rest = np.split(noisy, [in_cells.sum() * exact.width])
        reading.by_cell[in_cells], reading.pooled[in_pool] = first.reshape(-1, exact.width), rest
        return reading

    def count_distinct(self, distinct: Buckets, bound: int, epsilon: Fraction) -> float:
        """The noisy number of values if each owner keeps `bound` of theirs. One more owner adds at most that many."""
        self._spend(epsilon, (bound,))
        return self._accountant.take(Laplace([distinct.within(bound)], bound, epsilon))[0]

    def close(self, bound: int) -> Fraction:
        """Checks the guide's bound, and gives the epsilon that is left.

        A later round would be priced at another release's stability, so there can be none.
        """
        self._spend(Fraction(0), (bound,))
        self._is_open = False
        return self._left

    def _spend(self, epsilon: Fraction, sizes: tuple[int, ...]) -> None:
        """A size that is no edge could split a bucket. One that is not Python's integer could overflow on a sum."""
        are_edges = all(type(size) is int and size in _IS_EDGE for size in sizes) and list(sizes) == sorted(set(sizes))
        if not (are_edges and self._is_open):
            raise EngineError("A round of the ladder is malformed. This is a fault in hushql; please report it.")
        self._left -= epsilon


def _weights(buckets: Iterable[BucketSum], rungs: tuple[int, ...]) -> Iterable[tuple[int, bool, int, int]]:
    """What the owners put on the rungs, in steps: the rung's number, the sign, the sum's number and the weight."""
    gaps: dict[tuple[int, bool, int], list[int]] = defaultdict(lambda: [0, 0])
    for edge, is_negative, place, exact, shares in buckets:
        gap = gaps[bisect_left(rungs, edge), is_negative, place]
        gap[0] += exact
        gap[1] += shares
    for (above, is_negative, place), (exact, shares) in gaps.items():
        upper = 0
        if above < len(rungs):
            low = rungs[above - 1] if above else 0
            upper = (exact * STEPS - low * shares) // (rungs[above] - low)
            yield above, is_negative, place, upper
        if above:
            yield above - 1, is_negative, place, shares - upper
