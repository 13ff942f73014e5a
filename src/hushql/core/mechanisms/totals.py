"""Turns a measurement's exact sums into its released columns."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from hushql.algebra.expressions import Column
from hushql.core.accounting import Accountant
from hushql.core.bounding.clip import Buckets
from hushql.core.bounding.rounds import EDGES, Finding, Floats
from hushql.core.bounding.search import search_with_ladder
from hushql.core.mechanisms.margins import is_sparse, margin_steps
from hushql.core.mechanisms.noise import Gaussian, Laplace, gaussian_scale
from hushql.core.request import GaussianOption, Margins, NoisySums, Search, Total
from hushql.core.units.weights import WeightedSums

Exact = Buckets | WeightedSums
Columns = dict[Column, Any]
"""For each released column, a value for every cell, or one for all. A column that is left out is 0."""

_WHOLE_SHARE = Fraction(1, 10)
"""The share of a sparse table's epsilon that goes to its grand total."""
_MEDIANS = 0.6745 / math.log(2)
"""The median size of Gaussian noise over that of Laplace noise, each at scale 1."""


def bound_for(
    accountant: Accountant,
    exact: Exact,
    epsilon: Fraction,
    sums: int,
    needs_bound: bool = True,
    distinct: Exact | None = None,
) -> tuple[Finding, Fraction]:
    """The bound to clip by, and what is then left of `epsilon` for the noise on that many sums."""
    if exact.sums.fixed_bound or isinstance(exact, WeightedSums) or isinstance(distinct, WeightedSums):
        return Finding(exact.sums.fixed_bound or 1), epsilon
    return search_with_ladder(accountant, exact, epsilon, sums, needs_bound, distinct)


def clipped(exact: Exact, bound: int, growth: float = 1.0) -> tuple[list[int], int, float]:
    """The clipped sums as integers, their sensitivity, and their granularity, which is what 1 stands for."""
    sums, steps, sensitivity = exact.clipped(bound)
    return sums, sensitivity, float(bound * exact.sums.resolution) / steps * growth


def bound_columns(exact: Exact, found: Finding, scale: Any) -> Columns:
    values = (scale, found.bound * float(exact.sums.resolution), found.has_too_few)
    return dict(zip(exact.sums.measurement.bound_heading, values, strict=True))


def measure(accountant: Accountant, total: NoisySums, exacts: list[Exact], width: int) -> tuple[Columns, Finding]:
    """The released columns and the finding, given a result for each of `sums_for` and the last key list's length."""
    exact, cells = exacts[0], exacts[0].cells
    margins, gaussian = (total.margins, total.gaussian) if isinstance(total, Total) else (None, None)
    if margins and (sparse := _by_margins(accountant, total, margins, exact, width)):
        return sparse
    count = cells * len(total.parts)
    if exact.sums.is_distinct:
        found, left = bound_for(accountant, exacts[-1], total.epsilon, count, distinct=exact)
    else:
        found, left = bound_for(accountant, exact, total.epsilon, count, needs_bound=bool(gaussian or total.pool))
    if found.values is not None and found.scales is not None:
        scales = found.scales.reshape(len(total.parts), cells).max(axis=0)
        return _parts(exact, found.values, 1) | bound_columns(exact, found, scales), found
    (sums, sensitivity, granularity), columns = clipped(exact, found.bound, found.growth), Columns()
    if total.pool:
        # Adding cells together brings two sets of sums no further apart.
        pooled = [sum(sums[i * cells : (i + 1) * cells]) for i in range(len(total.parts))]
        step = Laplace(pooled, sensitivity, total.pool.epsilon)
        columns |= dict(zip(total.pool.columns, np.multiply(accountant.take(step), granularity), strict=True))
        columns[total.pool.noise_column] = step.scale * granularity
    if gaussian and not found.has_too_few:
        second, left = bound_for(accountant, exacts[1], left, count)
        size = _MEDIANS * second.bound * second.growth * gaussian_scale(left, gaussian.delta)
        if not second.has_too_few and size < found.bound * found.growth / left:
            return columns | _with_gaussian(accountant, gaussian, exacts[1], second, left), second
    step = Laplace(sums, sensitivity, left)
    columns |= _parts(exact, accountant.take(step), granularity)
    return columns | bound_columns(exact, found, step.scale * granularity), found


def measure_elastic(accountant: Accountant, total: NoisySums, exact: Exact) -> Columns:
    """Adds Laplace noise at the elastic sensitivity. The scale depends on the data, so it is not released."""
    bound = exact.sums.fixed_bound or 1
    sums, sensitivity, granularity = clipped(exact, bound)
    noisy = accountant.take(Laplace(sums, sensitivity, total.epsilon / accountant.stability))
    return _parts(exact, noisy, granularity) | {total.bound_column: float(bound * exact.sums.resolution)}


def _parts(exact: Exact, noisy: list[int] | Floats, granularity: float) -> Columns:
    parts, values = exact.sums.measurement.parts, np.fromiter(noisy, np.float64, len(noisy))
    return dict(zip(parts, values.reshape(len(parts), exact.cells) * granularity, strict=True))


def _with_gaussian(
    accountant: Accountant, option: GaussianOption, exact: Exact, found: Finding, epsilon: Fraction
) -> Columns:
    """Adds Gaussian noise. The scale that is released is that of Laplace noise with the same variance."""
    sums, sensitivity, granularity = clipped(exact, found.bound, found.growth)
    step = Gaussian(sums, sensitivity, epsilon, option.delta)
    columns = _parts(exact, accountant.take(step), granularity) | {option.used_column: True}
    return columns | bound_columns(exact, found, step.scale * granularity / math.sqrt(2))


def _by_margins(
    accountant: Accountant, total: NoisySums, wanted: Margins, exact: Exact, width: int
) -> tuple[Columns, Finding] | None:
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
    found, columns = Finding(bound), Columns()
    if isinstance(search, Search):
        found, left = bound_for(accountant, exact, epsilon * _WHOLE_SHARE, 1)
        whole, whole_sensitivity, whole_granularity = clipped(exact, found.bound, found.growth)
        [drawn] = accountant.take(Laplace([sum(whole)], whole_sensitivity, left))
        columns[wanted.whole_column], epsilon = drawn * whole_granularity, epsilon * (1 - _WHOLE_SHARE)
    steps = margin_steps(sums, width, sensitivity, epsilon)
    (cells, rows, by_column), scales = map(accountant.take, steps), [step.scale * granularity for step in steps]
    columns |= {
        wanted.width_column: width,
        wanted.row_column: np.repeat(rows, width) * granularity,
        wanted.row_noise_column: scales[1],
        wanted.column_column: np.tile(by_column, len(rows)) * granularity,
        wanted.column_noise_column: scales[2],
    }
    return columns | _parts(exact, cells, granularity) | bound_columns(exact, found, scales[0]), Finding(bound)
