"""Estimates a sparse two-way table from its noisy margins, as if its two keys were independent."""

import numpy as np
from numpy.typing import NDArray

from hushql.answer.denoise import Floats, standing_out

_LEVELS = 60
_ROUNDS = 60
_MOST = 20_000
"""The distribution of a longer margin is learnt from this many of its values."""


def deconvolved(noisy: Floats, scale: float) -> Floats:
    """Each value's posterior median, under the distribution on non-negative values that best explains them all.

    That is the maximum-likelihood prior of Kiefer and Wolfowitz, found by expectation-maximization.
    """
    clear = 12 * scale
    levels = np.concatenate([[0.0], np.geomspace(scale / 20, 2 * clear, _LEVELS)])
    likelihoods = np.exp(-np.abs(np.clip(noisy, 0, 2 * clear)[:, None] - levels) / scale)
    sample, prior = likelihoods[:: 1 + len(noisy) // _MOST], np.ones(len(levels))
    for _ in range(_ROUNDS):
        prior = prior * (sample / (sample @ prior)[:, None]).mean(axis=0)
    below = np.cumsum(likelihoods * prior, axis=1)
    return np.where(noisy > clear, noisy, levels[(below < below[:, -1:] / 2).sum(axis=1)])


def estimated(
    cells: Floats, cell_scale: float, rows: Floats, columns: Floats, mass: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """Cells that stand out stay as measured. The rest share out what is left of the margins, and are marked."""
    measured = standing_out(cells, cell_scale) & (cells > 0)
    known = np.where(measured, cells, 0).reshape(len(rows), len(columns))
    by_row, by_column = np.maximum(rows - known.sum(axis=1), 0), np.maximum(columns - known.sum(axis=0), 0)
    shape = np.where(measured, 0, np.outer(by_row, by_column).ravel())
    return known.ravel() + shape / max(mass - known.sum(), by_row.sum(), by_column.sum(), cell_scale), ~measured
