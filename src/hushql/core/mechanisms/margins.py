"""Decides whether a two-way table is too sparse to measure cell by cell, and measures its margins if so.

Each input to the noise is a function of the clipped sums that moves no more than they do, in L1: it adds cells
together, or splits each cell into what lies under a level and over it.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

from hushql.core.accounting import Accountant
from hushql.core.mechanisms.noise import Laplace

_DENSE = 2
"""Cells that average this many noise scales are worth measuring."""
_CONCENTRATED = 0.3
"""Cells are also worth measuring if this share of the total would stand clear of the noise."""
_LEAST_ON_CELLS, _MOST_ON_CELLS = Fraction(1, 20), Fraction(1, 2)
_ON_CELLS = 10
"""The cells get this share of epsilon over the root of their number, which lets them contradict the margins."""


def is_sparse(
    accountant: Accountant, sums: Sequence[int], sensitivity: int, spent: Fraction, otherwise: Fraction
) -> bool:
    """Tests, at a cost of `spent`, whether noise at the epsilon `otherwise` would drown the cells."""
    scale = sensitivity / otherwise
    level = math.ceil(scale * Fraction(math.log(len(sums))) / 2)
    over = sum(each - level for each in sums if each > level)
    under, over = accountant.take(Laplace([sum(sums) - over, over], sensitivity, spent))
    return under + over < _DENSE * scale * len(sums) and over < _CONCENTRATED * (under + over)


def margin_steps(sums: Sequence[int], width: int, sensitivity: int, epsilon: Fraction) -> list[Laplace]:
    """Noise on the cells, on the sums of the table's rows, and on those of its columns. The longer margin gets more."""
    rows = [sum(sums[start : start + width]) for start in range(0, len(sums), width)]
    columns = [sum(sums[start::width]) for start in range(width)]
    on_cells = min(_MOST_ON_CELLS, max(_LEAST_ON_CELLS, Fraction(_ON_CELLS, math.isqrt(len(sums)))))
    share = (1 - on_cells) / Fraction(1 + math.sqrt(width / len(rows)))
    parts = ((sums, on_cells), (rows, share), (columns, 1 - on_cells - share))
    return [Laplace(values, sensitivity, epsilon * part) for values, part in parts]
