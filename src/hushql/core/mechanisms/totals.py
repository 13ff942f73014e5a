"""Turns a measurement's exact sums into its released columns. Every path spends all of its epsilon."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from hushql.algebra.expressions import Column
from hushql.core.accounting import Accountant
from hushql.core.bounding.clip import Buckets
from hushql.core.bounding.search import EDGES, Choice, choose_bound, choose_distinct_bound
from hushql.core.mechanisms.margins import is_sparse, margin_steps
from hushql.core.mechanisms.noise import Gaussian, Laplace, gaussian_scale
from hushql.core.request import GaussianOption, Margins, NoisySums, Search, Total
from hushql.core.units.weights import WeightedSums

Exact = Buckets | WeightedSums
Columns = dict[Column, Any]
"""For each released column, a value for every cell, or one for all. A column that is left out is 0."""

_EUCLID_SHARE = Fraction(3, 20)
"""The share of the noise's epsilon that goes to choosing a second bound when Gaussian noise is allowed."""
_WHOLE_SHARE = Fraction(1, 10)
"""The share of a sparse table's epsilon that goes to its grand total."""
_MEDIANS = 0.6745 / math.log(2)
"""The median size of Gaussian noise over that of Laplace noise, each at scale 1."""


def bound_for(accountant: Accountant, exact: Exact, bound: Fraction | Search, epsilon: Fraction, cells: int) -> Choice:
    """The bound to clip by, and what is then left of `epsilon` for the noise on that many cells."""
    if not isinstance(bound, Search) or isinstance(exact, WeightedSums):
        return Choice(exact.sums.fixed_bound or 1, epsilon)
    if exact.sums.is_distinct:
        return choose_distinct_bound(accountant, exact.within, bound, epsilon, cells)
    return choose_bound(accountant, exact.owners, bound, exact.sums.resolution, epsilon, cells)


def clipped(exact: Exact, bound: int) -> tuple[list[int], int, float]:
    """The clipped sums as integers, their sensitivity, and their granularity, which is what 1 stands for."""
    sums, steps, sensitivity = exact.clipped(bound)
    return sums, sensitivity, float(bound * exact.sums.resolution) / steps


def bound_columns(exact: Exact, choice: Choice, scale: float) -> Columns:
    resolution = float(exact.sums.resolution)
    values = (scale, choice.bound * resolution, choice.lost * resolution, choice.has_too_few)
    return dict(zip(exact.sums.measurement.bound_heading, values, strict=True))


def measure(accountant: Accountant, total: NoisySums, found: list[Exact], width: int) -> tuple[Columns, int]:
    """The released columns and the bound, given a result for each of `sums_for` and the last key list's length."""
    exact, cells = found[0], found[0].cells
    margins, gaussian = (total.margins, total.gaussian) if isinstance(total, Total) else (None, None)
    if margins and (sparse := _by_margins(accountant, total, margins, exact, width)):
        return sparse
    spare = total.epsilon * _EUCLID_SHARE if gaussian else Fraction(0)
    choice = bound_for(accountant, exact, total.bound, total.epsilon - spare, cells)
    (sums, sensitivity, granularity), columns = clipped(exact, choice.bound), Columns()
    if total.pool:
        # Adding cells together brings two sets of sums no further apart.
        pooled = [sum(sums[i * cells : (i + 1) * cells]) for i in range(len(total.parts))]
        step = Laplace(pooled, sensitivity, total.pool.epsilon)
        columns |= dict(zip(total.pool.columns, np.multiply(accountant.take(step), granularity), strict=True))
        columns[total.pool.noise_column] = step.scale * granularity
    if gaussian and isinstance(total.bound, Search):
        least = choice.bound * exact.sums.resolution / math.isqrt(max(1, len(sums)))
        search = Search(spare, least, least, extrapolate=total.bound.extrapolate)
        second = bound_for(accountant, found[1], search, choice.epsilon, cells)
        choice = replace(choice, epsilon=second.epsilon)
        if _MEDIANS * second.bound * gaussian_scale(second.epsilon, gaussian.delta) < choice.bound / choice.epsilon:
            second = replace(second, has_too_few=choice.has_too_few)
            return columns | _with_gaussian(accountant, gaussian, found[1], second), choice.bound
    step = Laplace(sums, sensitivity, choice.epsilon)
    columns |= _parts(exact, accountant.take(step), granularity)
    return columns | bound_columns(exact, choice, step.scale * granularity), choice.bound


def measure_elastic(accountant: Accountant, total: NoisySums, exact: Exact) -> Columns:
    """Adds Laplace noise at the elastic sensitivity. The scale depends on the data, so it is not released."""
    bound = exact.sums.fixed_bound or 1
    sums, sensitivity, granularity = clipped(exact, bound)
    noisy = accountant.take(Laplace(sums, sensitivity, total.epsilon / accountant.stability))
    return _parts(exact, noisy, granularity) | {total.bound_column: float(bound * exact.sums.resolution)}


def _parts(exact: Exact, noisy: list[int], granularity: float) -> Columns:
    parts = exact.sums.measurement.parts
    return dict(
        zip(parts, np.array(noisy, dtype=np.float64).reshape(len(parts), exact.cells) * granularity, strict=True)
    )


def _with_gaussian(accountant: Accountant, option: GaussianOption, exact: Exact, choice: Choice) -> Columns:
    """Adds Gaussian noise. The scale that is released is that of Laplace noise with the same variance."""
    sums, sensitivity, granularity = clipped(exact, choice.bound)
    step = Gaussian(sums, sensitivity, choice.epsilon, option.delta)
    columns = _parts(exact, accountant.take(step), granularity) | {option.used_column: True}
    return columns | bound_columns(exact, choice, step.scale * granularity / math.sqrt(2))


def _by_margins(
    accountant: Accountant, total: NoisySums, wanted: Margins, exact: Exact, width: int
) -> tuple[Columns, int] | None:
    """Measures the margins, or gives None if the table is not sparse.

    The table's shape comes from every owner at one weight, and its size from a grand total with its own bound.
    """
    search, bound = total.bound, exact.sums.fixed_bound or 1
    if isinstance(search, Search):
        bound = next((edge for edge in EDGES if edge * exact.sums.resolution >= search.lowest), EDGES[-1])
    sums, sensitivity, granularity = clipped(exact, bound)
    if not sums or not is_sparse(accountant, sums, sensitivity, wanted.epsilon, total.epsilon):
        return None
    epsilon = sum(share for _, share in total.shares) - wanted.epsilon
    choice, columns = Choice(bound, epsilon), Columns()
    if isinstance(search, Search):
        half, epsilon = epsilon * _WHOLE_SHARE / 2, epsilon * (1 - _WHOLE_SHARE)
        choice = bound_for(accountant, exact, replace(search, epsilon=half), half, 1)
        whole, whole_sensitivity, whole_granularity = clipped(exact, choice.bound)
        [drawn] = accountant.take(Laplace([sum(whole)], whole_sensitivity, choice.epsilon))
        columns[wanted.whole_column] = drawn * whole_granularity
    steps = margin_steps(sums, width, sensitivity, epsilon)
    (cells, rows, by_column), scales = map(accountant.take, steps), [step.scale * granularity for step in steps]
    columns |= {
        wanted.width_column: width,
        wanted.row_column: np.repeat(rows, width) * granularity,
        wanted.row_noise_column: scales[1],
        wanted.column_column: np.tile(by_column, len(rows)) * granularity,
        wanted.column_noise_column: scales[2],
    }
    return columns | _parts(exact, cells, granularity) | bound_columns(exact, choice, scales[0]), choice.bound
