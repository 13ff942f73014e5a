"""Decides whether a two-way table is too sparse to measure cell by cell, and measures its margins if so.

Everything here is a function of the clipped sums that moves no more than they do, in L1: adding cells together,
and splitting each cell into what lies under a level and over it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from hushql.core.mechanisms import noise

_DENSE = 2
"""Cells that average this many noise scales are worth measuring."""
_CONCENTRATED = 0.3
"""So are cells of which this share of the total would stand clear of the noise."""
_CELLS_SHARE = Fraction(1, 20)
"""Finds the cells that are large enough to contradict the margins."""


def is_sparse(sums: Sequence[int], sensitivity: int, spent: Fraction, otherwise: Fraction) -> bool:
    """`otherwise` is the epsilon with which the cells would be measured."""
    scale = sensitivity / otherwise
    level = math.ceil(scale * Fraction(math.log(len(sums))) / 2)
    over = sum(each - level for each in sums if each > level)
    under, over = noise.laplace([sum(sums) - over, over], sensitivity, spent)
    return under + over < _DENSE * scale * len(sums) and over < _CONCENTRATED * (under + over)


@dataclass(frozen=True)
class Noised:
    values: list[int]
    scale: float


def measure(sums: Sequence[int], width: int, sensitivity: int, epsilon: Fraction) -> tuple[Noised, Noised, Noised]:
    """The cells, the sums of the table's rows, and those of its columns. The longer margin gets more of epsilon."""
    rows = [sum(sums[start : start + width]) for start in range(0, len(sums), width)]
    columns = [sum(sums[start::width]) for start in range(width)]
    share = (1 - _CELLS_SHARE) / Fraction(1 + math.sqrt(width / len(rows)))

    def noised(exact: Sequence[int], part: Fraction) -> Noised:
        return Noised(noise.laplace(exact, sensitivity, epsilon * part), noise.scale_for(sensitivity, epsilon * part))

    return noised(sums, _CELLS_SHARE), noised(rows, share), noised(columns, 1 - _CELLS_SHARE - share)
