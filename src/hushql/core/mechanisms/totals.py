"""From a total's exact sums to its released columns. Every path through here spends all of the total's epsilon."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from hushql.algebra.expressions import Column
from hushql.core.bounding.clip import Buckets, fixed_bound, resolution
from hushql.core.bounding.search import EDGES, Choice, choose_bound, choose_distinct_bound
from hushql.core.mechanisms import margins, noise
from hushql.core.request import Margins, Search, Total
from hushql.core.units.weights import WeightedSums

Exact = Buckets | WeightedSums
Columns = dict[Column, Any]
"""For each column, a value for every cell, or one for all. A column that is left out is 0."""

_EUCLID_SHARE = Fraction(3, 20)
"""Of the noise's epsilon, for choosing a second bound when a delta allows Gaussian noise."""
_WHOLE_SHARE = Fraction(1, 10)
"""Of a sparse table's epsilon, for its grand total."""
_MEDIANS = 0.6745 / math.log(2)
"""The median size of Gaussian noise over that of Laplace noise, each at scale 1."""


@dataclass(frozen=True)
class Measured:
    columns: Columns
    bound: int


def bound_for(total: Total, exact: Exact, epsilon: Fraction, cells: int) -> Choice:
    if not isinstance(total.bound, Search) or isinstance(exact, WeightedSums):
        return Choice(fixed_bound(total) or 1, epsilon)
    if total.distinct:
        return choose_distinct_bound(exact.within, total.bound, epsilon, cells)
    return choose_bound(exact.owners, total.bound, resolution(total), epsilon, cells)


def facts(total: Total, choice: Choice, scale: float) -> Columns:
    unit = float(resolution(total))
    return {
        total.noise_column: scale,
        total.bound_column: choice.bound * unit,
        total.lost_column: choice.lost * unit,
        total.too_few_column: choice.blind,
    }


def measure(exact: Exact, euclid: Exact | None, width: int) -> Measured:
    """`euclid` holds the same sums by Euclidean norm, if the total has a delta. `width` is the last key list's."""
    total, cells = exact.total, exact.cells
    if total.margins and (sparse := _by_margins(total.margins, exact, width)):
        return sparse
    spare = total.epsilon * _EUCLID_SHARE if euclid else Fraction(0)
    choice = bound_for(total, exact, total.epsilon - spare, cells)
    sums, steps, sensitivity = exact.clipped(choice.bound)
    step, columns = float(choice.bound * resolution(total)) / steps, Columns()
    if total.pool:
        # Adding cells together brings two sets of sums no further apart.
        pooled = [sum(sums[i * cells : (i + 1) * cells]) for i in range(len(total.parts))]
        drawn = noise.laplace(pooled, sensitivity, total.pool.epsilon)
        columns |= dict(zip(total.pool.columns, np.multiply(drawn, step), strict=True))
        columns[total.pool.noise_column] = noise.scale_for(sensitivity, total.pool.epsilon) * step
    if euclid:
        least = choice.bound * resolution(total) / math.isqrt(max(1, len(sums)))
        second = bound_for(replace(total, bound=Search(spare, least, least)), euclid, choice.epsilon, cells)
        choice = replace(choice, epsilon=second.epsilon)
        if _MEDIANS * noise.sigma_for(second.bound, second.epsilon, total.delta) < choice.bound / choice.epsilon:
            return Measured(columns | _gaussian(total, euclid, replace(second, blind=choice.blind)), choice.bound)
    columns |= _parts(total, noise.laplace(sums, sensitivity, choice.epsilon), step)
    return Measured(columns | facts(total, choice, noise.scale_for(sensitivity, choice.epsilon) * step), choice.bound)


def _parts(total: Total, noisy: list[int], step: float) -> Columns:
    values = np.array(noisy, dtype=np.float64).reshape(len(total.parts), len(noisy) // len(total.parts))
    return dict(zip(total.parts, values * step, strict=True))


def _gaussian(total: Total, euclid: Exact, choice: Choice) -> Columns:
    """Its `noise_column` is the scale of Laplace noise with the same variance."""
    sums, steps, sensitivity = euclid.clipped(choice.bound)
    step = float(choice.bound * resolution(total)) / steps
    scale = noise.sigma_for(sensitivity, choice.epsilon, total.delta) * step / math.sqrt(2)
    noisy = noise.gaussian(sums, sensitivity, choice.epsilon, total.delta)
    return _parts(total, noisy, step) | facts(total, choice, scale) | {total.gaussian_column: True}


def _lowest_edge(search: Search, total: Total) -> int:
    return next((edge for edge in EDGES if edge * resolution(total) >= search.lowest), EDGES[-1])


def _by_margins(wanted: Margins, exact: Exact, width: int) -> Measured | None:
    """The table's shape comes from every owner at one weight, and its size from a grand total with its own bound."""
    total, search = exact.total, exact.total.bound
    bound = _lowest_edge(search, total) if isinstance(search, Search) else fixed_bound(total) or 1
    sums, steps, sensitivity = exact.clipped(bound)
    if not sums or not margins.is_sparse(sums, sensitivity, wanted.epsilon, total.epsilon):
        return None
    epsilon = sum(cost for _, cost in total.costs) - wanted.epsilon
    step, choice, columns = float(bound * resolution(total)) / steps, Choice(bound, epsilon), Columns()
    if isinstance(search, Search):
        half, epsilon = epsilon * _WHOLE_SHARE / 2, epsilon * (1 - _WHOLE_SHARE)
        choice = bound_for(replace(total, bound=replace(search, epsilon=half)), exact, half, 1)
        whole, whole_steps, whole_sensitivity = exact.clipped(choice.bound)
        [drawn] = noise.laplace([sum(whole)], whole_sensitivity, choice.epsilon)
        columns[wanted.whole_column] = drawn * float(choice.bound * resolution(total)) / whole_steps
    cells, by_row, by_column = margins.measure(sums, width, sensitivity, epsilon)
    columns |= {
        wanted.width_column: width,
        wanted.row_column: np.repeat(by_row.values, width) * step,
        wanted.row_noise_column: by_row.scale * step,
        wanted.column_column: np.tile(by_column.values, len(by_row.values)) * step,
        wanted.column_noise_column: by_column.scale * step,
    }
    return Measured(
        columns | _parts(total, cells.values, step) | facts(total, choice, cells.scale * step), choice.bound
    )
