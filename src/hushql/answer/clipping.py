"""Judges from released values whether clipping cost a total more than noise did."""

import numpy as np

from hushql.answer.draws import ReleasedTable
from hushql.core.bounding.search import SLOPE
from hushql.core.request import DistinctCount, NoisySums, Search
from hushql.display.notes import Note, NoteKind
from hushql.planner.aggregates.tail import TYPICAL_NOISE

_SKEW = 0.04
"""Warn when the owners who were probably cut make up this share of a distinct count even after the cut."""
_DISTINCT_CUT = 4
"""The search for a distinct count's bound stops about this many times sooner than the pick of a sum's."""


def is_overclipped(table: ReleasedTable, total: NoisySums) -> bool:
    if not isinstance(total.bound, Search) or total.bound.noise_weight > 1:
        return False
    if not isinstance(total, DistinctCount):
        # At the lowest bound there is nothing under it to show a tail, and the estimate is only a guess.
        noise = TYPICAL_NOISE * table.first(total.noise_column) * table.cells
        return table.first(total.bound_column) > total.bound.lowest and table.first(total.lost_column) > noise
    # This search estimates no loss, so judge by how many owners it tends to cut.
    cut = _DISTINCT_CUT * max(SLOPE / total.bound.epsilon, table.cells / total.epsilon)
    size = sum(float(np.abs(table[part]).sum()) for part in total.parts)
    return float(cut) * table.first(total.bound_column) > _SKEW * size


def clipping_note(table: ReleasedTable, total: NoisySums) -> Note:
    """The warning that a total is overclipped. Clipping pulls it towards zero, so its sign gives the direction."""
    way = "low" if sum(float(table[part].sum()) for part in total.parts) >= 0 else "high"
    text = f"Clipping the heaviest people may well have left {total.purpose} too {way}, by more than the noise."
    return Note(text, NoteKind.OVERCLIPPED)
