"""Turns a column's noisy counts into the rows that each cell is taken to have, and gathers the cells into bins."""

import numpy as np
from numpy.typing import NDArray

from hushql.core.bounding.rounds import Floats
from hushql.synthesis.model import Codes

_LIKELY, _UNLIKELY = (0.8, 7.0), (1.8, 11.0)
"""In scales of noise: the count above which a cell is evidence of rows, and the evidence that a run needs."""
_CLEAR = (2.0, 5.0)
"""A count is faint if it is under a hundredth of all, with that limit kept between these."""
_STRETCH, _EDGE = 0.1, 0.2
"""Shares of the values' whole span, and of the counts nearby."""
_WINDOW = 5
_MOST_BINS, _MOST_ORDERED_BINS = 100, 32
_OWN_BIN = 3
"""A category has a bin to itself if its rows are this many scales of a pair's noise."""


def occupied(counts: Floats, is_likely: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of some ordered cells hold rows, given their counts in scales of noise, and where rows are expected.

    Occupied cells come in runs, and starting one has a price. So a faint cell is believed beside a full one,
    and a lone cell far from the rest only if noise could hardly have made it. This is Viterbi's algorithm.
    """
    levels, prices = (np.where(is_likely, likely, other) for likely, other in zip(_LIKELY, _UNLIKELY, strict=True))
    empty, full, switches = 0.0, -np.inf, []
    for gain, price in zip((counts.clip(-1) - levels).tolist(), prices.tolist(), strict=True):
        switches.append((full > empty, empty - price > full))
        empty, full = max(empty, full), max(full, empty - price) + gain
    found = [full > empty]
    for switched in switches[:0:-1]:
        found.append(found[-1] != switched[found[-1]])
    return np.array(found[::-1], bool)[: len(counts)]


def trimmed(kept: NDArray[np.bool_], counts: Floats, edges: Floats) -> NDArray[np.bool_]:
    """Without the faint ranges at either end that would stretch the values far, or that lie just past a sharp edge."""
    places, clear = np.flatnonzero(kept).tolist(), np.clip(counts[kept].sum() / 100, *_CLEAR)
    for end, inner in ((-1, slice(-4, None)), (0, slice(4))):
        while places[1:] and counts[last := places[end]] < clear:
            is_narrow = edges[last + 1] - edges[last] < _STRETCH * (edges[places[-1] + 1] - edges[places[0]])
            if is_narrow and counts[last] > _EDGE * counts[places[inner]].max():
                break
            places.pop(end)
    return np.isin(np.arange(len(kept)), places)


def smoothed(counts: Floats, widths: Floats, scale: float) -> Floats:
    """Moves each count towards its neighbours' density, as far as noise could explain their differences."""

    def around(each: Floats) -> Floats:
        return np.convolve(each, np.ones(_WINDOW))[_WINDOW // 2 :][: len(each)]

    residuals = counts - around(counts) * (widths / around(widths))
    noise = 2 * scale**2 * around(np.ones(len(counts)))
    return np.asarray(counts - residuals * noise / np.maximum(around(residuals**2), noise))


def without_negatives(counts: Floats, total: float) -> Floats:
    """Takes one amount off every count, and stops at 0, so that the noise on empty cells adds no rows to the total."""
    ranked = np.sort(counts)[::-1]
    level = ((ranked.cumsum() - total) / np.arange(1, len(ranked) + 1)).max(initial=0)
    return np.asarray((counts - level).clip(0))


def category_bins(counts: Floats, scale: float) -> Codes:
    """A bin for each category whose relations could be measured at that scale of noise, and one for all the rest."""
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.where((counts > _OWN_BIN * scale) & (ranks < _MOST_BINS - 1), ranks + 1, 0)


def ordered_bins(counts: Floats, is_point: NDArray[np.bool_], scale: float) -> Codes:
    """Runs of cells with about equal numbers of rows, as many as that scale of noise allows. A peak is its own bin."""
    wanted = np.clip(np.sqrt(counts.sum() / scale / 6), 3, _MOST_ORDERED_BINS)
    is_peak = is_point & (counts > counts.sum() / wanted)
    rest = counts[~is_peak].sum()
    size = max(np.sqrt(rest * counts.sum()) / wanted, min(_OWN_BIN * scale, counts.sum() / 3))
    if np.count_nonzero(counts) <= _MOST_ORDERED_BINS:
        size = min(size, 3 * _OWN_BIN * scale)
    bins, current, held, is_closed = np.zeros(len(counts), np.int64), 0, 0.0, False
    for place, count in enumerate(counts.tolist()):
        if count and held and (is_closed or is_peak[place] or (held + count / 2 > size and count + held > size)):
            current, held = current + 1, 0.0
        bins[place], held, is_closed = current, held + count, bool(is_peak[place]) if count else is_closed
    return bins
