"""Chooses cells by their scores, and releases which they are but not the scores.

Choosing needs a bound only on what one owner adds to any one cell, however many cells they touch. If no owner
adds less than zero, all scores move the same way, and the *span* is that bound. Otherwise it is twice the bound:
adding a constant to every score changes no ranking, and a threshold's noise absorbs it within the same span.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from hushql.core.accounting import Accountant, Step
from hushql.core.bounding.cells import Cells
from hushql.core.mechanisms.noise import LIMIT, MAX_SCALE, Laplace, NoisyTop, scale_for
from hushql.core.mechanisms.totals import Columns, Exact, bound_columns, bound_for, clipped
from hushql.core.request import CellsAbove, Cost, Selection, TopCells

_LEADERS = 5
"""The search for a bound assumes that the owners whom it clips are spread over at least this many cells."""


def select(accountant: Accountant, selection: Selection, exact: Exact, cells: Cells) -> tuple[list[int], Columns]:
    """The chosen cells, and the columns that are released beside their keys."""
    count, groups = selection.count, cells.groups(selection.within if isinstance(selection, TopCells) else ())
    # Raising the bound helps a winner only through its own share of the clipped owners, while the largest noise
    # among its rivals grows with the number of choices.
    ways, rivals = 1 if selection.floored else 2, math.ceil(math.log(exact.cells + 2))
    noisy_cells = ways * count * rivals * max(count, len(groups), _LEADERS)
    found, left = bound_for(accountant, exact, selection.epsilon, noisy_cells)
    scores, sensitivity, granularity = clipped(exact, found.bound)
    span = sensitivity * ways
    if isinstance(selection, CellsAbove):
        threshold = math.floor(selection.threshold / Fraction(granularity))
        chosen = accountant.take(SparseVector(scores, threshold, count, span, left))
    else:
        chosen = accountant.take(NoisyTop(scores, groups, count, span, left))
    columns = bound_columns(exact, found, scale_for(span * count, left) * granularity)
    return chosen, {selection.rank_column: range(1, len(chosen) + 1), **columns}


@dataclass(frozen=True)
class SparseVector(Step[list[int]]):
    """Finds the first `count` scores above the threshold, in Lyu, Su and Li's monotone form of the technique.

    Moving the threshold's noise by one span keeps every "no" a no, and moving the noise of each "yes" by one
    span keeps it a yes. No other draw moves, so the noes are free. The noisy scores must never be shown.
    """

    scores: Sequence[int]
    threshold: int
    count: int
    span: int
    epsilon: Fraction

    def _noise(self) -> tuple[Laplace, Laplace]:
        """The noise for the threshold, and the noise for the scores."""
        share = 1 / Fraction(1 + self.count ** (2 / 3))
        on_scores = Laplace([0] * len(self.scores), self.span * self.count, self.epsilon * (1 - share))
        return Laplace([0], self.span, self.epsilon * share), on_scores

    @property
    def cost(self) -> Cost:
        return sum((each.cost for each in self._noise()), Cost())

    def draw(self) -> list[int]:
        on_threshold, on_scores = self._noise()
        if max(on_threshold.scale * self.count, on_scores.scale) > MAX_SCALE:
            # Two draws that both saturate would cancel, and leave an exact comparison.
            return []
        level = max(-LIMIT, min(self.threshold, LIMIT)) + on_threshold.draw()[0]
        return [cell for cell, drawn in enumerate(on_scores.draw()) if self.scores[cell] + drawn > level][: self.count]
