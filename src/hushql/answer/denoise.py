"""Where noise swamps most cells of a table, pulls those cells towards their average.

This reads only released values, so it costs nothing. Cells that stand out from the noise are left as they are.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_FEWEST = 10
"""Fewer cells say too little about their own spread."""
_FALSE_DISCOVERIES = 0.02
"""The expected share, among the cells that stand out, of those that are only noise."""
_SURE = 2.5
"""An average within this many standard deviations of zero is taken to be zero."""
_SWAMPED = 0.5
"""Cells are pulled in only if under this share of their variance is signal."""


@dataclass(frozen=True)
class Noisy:
    value: float
    variance: float


def standing_out(values: Floats, scale: float) -> NDArray[np.bool_]:
    """Marks the cells that stand out from the noise, by the rule of Benjamini and Hochberg."""
    chances = np.exp(-np.abs(values) / scale)
    ranked = np.sort(chances)
    passing = ranked[ranked <= _FALSE_DISCOVERIES * np.arange(1, len(values) + 1) / len(values)]
    return np.asarray(chances <= passing.max(initial=-1))


def shrunk(values: Floats, scale: float, pooled: Noisy | None) -> tuple[Floats, NDArray[np.bool_]]:
    """The cells, and which of them are now estimates. `pooled` is a separate measurement of their sum."""
    faint = ~standing_out(values, scale)
    count, variance = int(faint.sum()), 2 * scale**2
    unchanged = values, np.zeros_like(faint)
    if count < max(_FEWEST, len(values) / 2):
        return unchanged
    total = Noisy(float(values[faint].sum()), count * variance)
    if pooled:
        rest = Noisy(pooled.value - float(values[~faint].sum()), pooled.variance + (len(values) - count) * variance)
        trust = total.variance / (total.variance + rest.variance)
        total = Noisy(total.value + trust * (rest.value - total.value), trust * rest.variance)
    centre = total.value / count if abs(total.value) > _SURE * math.sqrt(total.variance) else 0.0
    # With many cells a chance excess of variance would let a great deal of noise through, so more must be shown.
    spread, doubt = float(np.mean((values[faint] - centre) ** 2)), math.sqrt(5 * math.log(count) / count) * variance
    signal = max(spread - variance - doubt, 0.0) / (spread or 1)
    if signal >= _SWAMPED:
        return unchanged
    return np.where(faint, centre + signal * (values - centre), values), faint
