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
from hushql.core.request import NoisySums
from hushql.estimation.cells import Estimated
from hushql.planner.breakdowns import Breakdown
from hushql.planner.keys.emptiness import NULL_IS_CLEAR

_STANDS_OUT = math.log(200)
"""In scales of noise. Empty cells are taken to hold something in about one answer out of 200."""
_HINT, _LARGE = 1.5, 0.04


class Unknown(Enum):
    KEY = auto()
    """Stands for a key of a rest cell."""


Label = tuple[Value | Unknown, ...]
_Evidence = tuple[Floats, Floats, int]
"""Values that are 0 in an empty cell, the scales of their noise, and their sign if it is known."""


class RestCells:
    """`dropped` marks the cells that are shown as empty."""

    def __init__(self, table: ReleasedTable, request: Breakdown) -> None:
        layout, self._table = request.layout, table
        self._known = {key: np.ones(table.cells, dtype=np.bool_) for key in layout.keys}
        for level in (level for chain in layout.chains for level in reversed(chain)):
            self._known |= dict.fromkeys(level.keys, table[level.known] > 0)
        signs = {part: each.sign for each in request.quantities.values() for part in each.parts}
        measured = [total for total in table.totals if not table.has_too_few_people(total)]
        values = {
            total: [(table[x], table[total.noise_column], signs.get(x, 0)) for x in total.parts] for total in measured
        }
        evidence = [each for total in measured for each in _people(table, total) or values[total]]
        is_clear = _strength([each for own in values.values() for each in own], table.cells) > NULL_IS_CLEAR
        shown = {key: known.copy() for key, known in self._known.items()}
        for key in layout.nullable:
            shown[key] &= np.array([row != (None,) for row in table.keys([key])], np.bool_) | is_clear
        hidden = ~np.all([*shown.values(), np.ones(table.cells, dtype=np.bool_)], axis=0)
        faint = hidden & (_strength(evidence, table.cells) <= _STANDS_OUT + math.log(max(1, hidden.sum())))
        faint &= self._has_siblings(shown, hidden)
        is_discovered = any(level.is_discovered for chain in layout.chains for level in chain)
        self.dropped = faint & (not _hold_rows(faint, evidence, is_discovered))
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


def _people(table: ReleasedTable, total: NoisySums) -> list[_Evidence]:
    """The ladder sees people in a cell far more clearly than it sees what they add."""
    sides = finding.sides if isinstance(finding := table.finding(total), Estimated) else ()
    return [(each, np.ones(table.cells), 1) for side in sides for each in np.split(side.people, len(total.parts))]


def _hold_rows(cells: NDArray[np.bool_], evidence: Sequence[_Evidence], is_discovered: bool) -> bool:
    """Whether the cells, taken together, are not to be shown as empty.

    Discovery often misses keys. There a mere hint is enough, if what it hints at is a large part of the whole.
    """
    together = [(x[cells].sum(keepdims=True), np.hypot.reduce(y[cells], keepdims=True), z) for x, y, z in evidence]
    large = [
        each for each, (values, *_) in zip(together, evidence, strict=True) if abs(each[0]) > _LARGE * abs(values.sum())
    ]
    return bool(_strength(together, 1) > _STANDS_OUT or (is_discovered and _strength(large, 1) > _HINT))


def _strength(parts: Sequence[_Evidence], cells: int) -> Floats:
    """How far each cell's clearest part is from zero, in scales of its noise, allowing for the number of parts."""
    sizes = [(sign * values if sign else np.abs(values)) / np.maximum(scales, 1e-300) for values, scales, sign in parts]
    return np.asarray(np.max([*sizes, np.zeros(cells)], axis=0) - math.log(max(1, len(parts))))
