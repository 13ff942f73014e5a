"""The cells of a breakdown that are never shown: rest cells, and listed NULL keys that do not stand out.

What they hold is in the totals, so the parts that are shown add up to less. Where it cannot be told from nothing, as
when every month was discovered, it is shown as nothing. The totals' intervals still allow for it.
"""

import math
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from hushql.algebra.expressions import Column
from hushql.algebra.types import Value
from hushql.answer.denoise import Floats
from hushql.answer.draws import ReleasedTable
from hushql.planner.breakdowns import Breakdown
from hushql.planner.keys.emptiness import NULL_IS_CLEAR

_STANDS_OUT = math.log(200)
"""In scales of noise. Empty cells are taken to hold something in about one answer out of 200."""


class Unknown(Enum):
    KEY = auto()
    """Stands for a key of a rest cell."""


Label = tuple[Value | Unknown, ...]


class RestCells:
    """`dropped` marks the cells that are shown as empty."""

    def __init__(self, table: ReleasedTable, request: Breakdown) -> None:
        layout, self._table = request.layout, table
        self._known = {key: np.ones(table.cells, dtype=np.bool_) for key in layout.keys}
        for level in (level for chain in layout.chains for level in reversed(chain)):
            self._known |= dict.fromkeys(level.keys, table[level.known] > 0)
        signs = {part: each.sign for each in request.quantities.values() for part in each.parts}
        measured = [total for total in table.totals if not table.has_too_few_people(total)]
        parts = [(table[x], table[total.noise_column], signs.get(x, 0)) for total in measured for x in total.parts]
        strength = _strength(parts, table.cells)
        shown = {key: known.copy() for key, known in self._known.items()}
        for key in layout.nullable:
            shown[key] &= np.array([row != (None,) for row in table.keys([key])], np.bool_) | (strength > NULL_IS_CLEAR)
        hidden = ~np.all([*shown.values(), np.ones(table.cells, dtype=np.bool_)], axis=0)
        faint = hidden & (strength <= _STANDS_OUT + math.log(max(1, hidden.sum()))) & self._has_siblings(shown, hidden)
        together = [(x[faint].sum(keepdims=True), np.hypot.reduce(y[faint], keepdims=True), z) for x, y, z in parts]
        self.dropped = faint & (_strength(together, 1) <= _STANDS_OUT)
        self._shown = shown

    def keep_all(self) -> None:
        self.dropped = np.zeros_like(self.dropped)

    @property
    def left_out(self) -> list[Column]:
        """The keys by which some cells are hidden that are not shown as empty."""
        return [key for key, shown in self._shown.items() if (~shown & ~self.dropped).any()]

    def labels(self, keys: Sequence[Column]) -> list[Label]:
        """Each cell's values of those keys."""
        columns = (zip(self._table.keys([key]), self._known[key], strict=True) for key in keys)
        values = [[value if is_known else Unknown.KEY for (value,), is_known in each] for each in columns]
        return list(zip(*values, strict=True)) if keys else [()] * self._table.cells

    def _has_siblings(self, shown: dict[Column, NDArray[np.bool_]], hidden: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The hidden cells beside which some cell is shown. Any other is all that there is of its subtotal."""
        found, patterns = np.zeros_like(hidden), np.array([*shown.values()]).reshape(len(shown), len(hidden)).T
        for pattern in np.unique(patterns[hidden], axis=0) if hidden.any() else ():
            labels = self.labels([key for key, is_shown in zip(shown, pattern, strict=True) if is_shown])
            visible = {label for label, is_hidden in zip(labels, hidden, strict=True) if not is_hidden}
            found |= (patterns == pattern).all(axis=1) & np.array([label in visible for label in labels])
        return found


def _strength(parts: Sequence[tuple[Floats, Floats, int]], cells: int) -> Floats:
    """How far each cell's clearest part is from zero, in scales of its noise, allowing for the number of parts."""
    sizes = [(sign * values if sign else np.abs(values)) / np.maximum(scales, 1e-300) for values, scales, sign in parts]
    return np.asarray(np.max([*sizes, np.zeros(cells)], axis=0) - math.log(max(1, len(parts))))
