"""Estimates a sparse two-way table from its noisy margins as if its keys were independent, and tests that they are."""

import math

import numpy as np
from numpy.typing import NDArray

from hushql.answer.denoise import Floats, standing_out

_LEVELS = 60
_ROUNDS = 60
_MOST = 20_000
"""The distribution of a longer margin is learnt from this many of its values."""
_BLOCKS = (2, 4, 8, 16, 32)
"""Into how many parts the test cuts each key's values. It also tries them one by one."""
_SURPRISE = 7.0
"""Noise alone takes one of the test's statistics past its limit less than once in e to this power."""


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


def contradicts(cells: Floats, scale: float, estimate: Floats, rows: Floats, columns: Floats) -> bool:
    """Whether the noisy cells show a relation between the keys that the estimate from these margins lacks.

    It is a chi-squared test of their differences. Neighbouring cells are also added up in blocks, since a trend, a band
    or a triangle can show there when each of its cells is far under the noise.
    """
    errors = (cells - estimate).reshape(len(rows), len(columns)) / (math.sqrt(2) * scale)
    for parts in (*_BLOCKS, max(errors.shape)):
        blocks = _apart_from_margin(_apart_from_margin(errors, rows, parts).T, columns, parts)
        freedom = (blocks.shape[0] - 1) * (blocks.shape[1] - 1)
        # This is Laurent and Massart's bound, widened for the long tails of Laplace noise in blocks of few cells.
        variance = 2 + 3 * blocks.size / errors.size
        if np.sum(blocks**2) > freedom + math.sqrt(2 * variance * freedom * _SURPRISE) + variance * _SURPRISE:
            return True
    return False


def _apart_from_margin(errors: Floats, margin: Floats, parts: int) -> Floats:
    """Adds up runs of rows, keeping a variance of 1, and removes what an error in the other margin explains."""
    starts = np.unique(np.arange(parts) * len(margin) // parts)
    spread = np.sqrt(np.diff(starts, append=len(margin)))
    blocks, shape = np.add.reduceat(errors, starts) / spread[:, None], np.add.reduceat(margin, starts) / spread
    return np.asarray(blocks - np.outer(shape, shape @ blocks) / (shape @ shape or 1))
