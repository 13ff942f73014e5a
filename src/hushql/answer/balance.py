"""Weighted least squares: the nearest values to some noisy ones at which given sums are equal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushql.answer.denoise import Floats

Places = NDArray[np.intp]

_MOST_STEPS = 500
_PRECISION = 1e-9
"""The steps end when every imbalance, in units of its own noise, is this share of the greatest at the start."""
_RIDGE = 1e-10
"""Equations repeat one another, and rounding makes them disagree a little. This keeps them solvable."""


@dataclass(frozen=True)
class Equal:
    """For each group, the sum of its values on the left equals that on the right."""

    left: Places
    left_groups: Places
    right: Places
    right_groups: Places


@dataclass(frozen=True)
class Errors:
    """Each value has an error of its own, and a share in one that is common to its block."""

    variances: Floats
    common: Floats
    """The standard deviation of that share, with the sign by which it follows the common error."""
    blocks: Places

    def without(self, fixed: NDArray[np.bool_]) -> "Errors":
        return Errors(self.variances * ~fixed, self.common * ~fixed, self.blocks)

    def times(self, columns: Floats) -> Floats:
        """The covariance matrix times each column."""
        shared = sums_by(self.blocks, self.common[:, None] * columns, int(self.blocks.max()) + 1)[self.blocks]
        return self.variances[:, None] * columns + self.common[:, None] * shared


def sums_by(groups: Places, rows: Floats, count: int) -> Floats:
    """The sum of the rows in each of `count` groups."""
    width = rows.shape[1]
    places = (groups[:, None] * width + np.arange(width)).ravel()
    return np.bincount(places, rows.ravel(), count * width).astype(np.float64).reshape(count, width)


def balanced(values: Floats, errors: Errors, equal: Sequence[Equal]) -> Floats:
    """Each column of the values, moved as little as their errors allow so that it meets the equations.

    With equations A x = 0 and covariance C, that is x - C A' y, where A C A' y = A x. Conjugate gradients find y.
    """
    entries, count = [], 0
    for each in equal:
        entries.append((count + each.left_groups, each.left, np.ones(len(each.left))))
        entries.append((count + each.right_groups, each.right, -np.ones(len(each.right))))
        count += 1 + int(max(each.left_groups.max(initial=0), each.right_groups.max(initial=0)))
    if not count:
        return values
    rows, places, signs = (np.concatenate(each) for each in zip(*entries, strict=True))

    def imbalance(columns: Floats) -> Floats:
        return sums_by(rows, signs[:, None] * columns[places], count)

    def moves(multipliers: Floats) -> Floats:
        return errors.times(sums_by(places, signs[:, None] * multipliers[rows], len(values)))

    scale = sums_by(rows, (errors.variances + errors.common**2)[places, None], count)
    scale, residual = np.where(scale > 0, scale, 1), imbalance(values) * (scale > 0)
    found, direction = np.zeros_like(residual), residual / scale
    size = first = (residual * direction).sum(axis=0)
    for _ in range(_MOST_STEPS):
        if not (is_open := size > _PRECISION**2 * first).any():
            break
        change = imbalance(moves(direction)) + _RIDGE * scale * direction
        step = np.divide(size, (direction * change).sum(axis=0), out=np.zeros_like(size), where=is_open)
        found, residual = found + step * direction, residual - step * change
        size, before = (residual**2 / scale).sum(axis=0), size
        direction = residual / scale + np.divide(size, before, out=np.zeros_like(size), where=is_open) * direction
    return values - moves(found)


def balanced_within_signs(values: Floats, errors: Errors, equal: Sequence[Equal], signs: Floats) -> Floats:
    """The same for one column, with no value on the wrong side of zero. A value that falls there is fixed at zero."""
    fixed = np.zeros(len(values), dtype=np.bool_)
    while True:
        found = balanced(np.where(fixed, 0, values)[:, None], errors.without(fixed), equal)[:, 0]
        if not (wrong := found * signs < 0).any():
            return found
        fixed |= wrong
