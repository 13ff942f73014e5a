"""Judges from released values whether clipping cost a count of shared values more than noise did."""

import numpy as np

from hushql.answer.draws import ReleasedTable
from hushql.core.request import NoisySums
from hushql.display.notes import Note, NoteKind

_SKEW = 0.04
"""Warn when the owners who were probably cut make up this share of the count even after the cut."""
_CUT, _CUT_FOR_A_CELL = 25, 10
"""The search for such a count's bound cuts about this many owners over its epsilon, or this many for each cell."""


def is_overclipped(table: ReleasedTable, total: NoisySums) -> bool:
    """Only a distinct count of values that owners share can be. Any other total has what was clipped put back."""
    if not table.finding(total).shares_values:
        return False
    cut = max(_CUT, _CUT_FOR_A_CELL * table.cells) / float(total.epsilon)
    return cut * table.first(total.bound_column) > _SKEW * sum(float(np.abs(table[part]).sum()) for part in total.parts)


def clipping_note(total: NoisySums) -> Note:
    text = f"Clipping the heaviest people may well have left {total.purpose} too low, by more than the noise."
    return Note(text, NoteKind.OVERCLIPPED)
