"""Learns how columns go together: it chooses the marginal that the model gets most wrong, measures it, and fits again.

This is the loop of MWEM (Hardt, Ligett and McSherry, 2012) and AIM (McKenna and others, 2022), with Laplace noise.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from hushql.core.bounding.rounds import Floats
from hushql.synthesis.measuring import Columns, Marginals, Purse
from hushql.synthesis.model import Codes, Factor, Model, Reading, cells_of, model_cells

_CHOOSING = 0.12
"""The share of each round's epsilon that goes to the choice."""
_PER_COLUMN = 1.8
_FEWEST_PER_COLUMN, _MOST_PER_COLUMN = 0.5, 4.0
_MOST_MEASURED = 80
_MOST_ROUNDS = 16
"""With more marginals than this, several are chosen between two fits."""
_NOISE_KEPT = 0.7
"""About this share of a marginal's noise is left after the fit, so a choice must promise to remove more error."""
_SPREADS = {1: 3.0, 2: 1.2, 3: 0.6}
"""By the number of a factor's columns."""
_MOST_CELLS, _MOST_MODEL_CELLS = 5_000, 60_000
_MOST_TRIPLES = 300
_PREDICTING_ROWS = 100_000
"""The model's marginals are counted in a sample of this size. In a much smaller one, chance would look like error."""
_SWEEPS, _LAST_SWEEPS = 3, 30
_LEAST_VARIANCE = 1e-14


def learn(marginals: Marginals, readings: list[Reading], purse: Purse) -> list[Factor]:
    """Spends the purse, and gives the fitted factors. `readings` starts with each column's own, in order."""
    sizes = [len(each.shares) for each in readings]
    wanted = _marginals_wanted(sum(size > 1 for size in sizes), purse)
    # The sample only stands in for the model's marginals, so it need not be a fresh one.
    generator, too_large = np.random.default_rng(0), set[Columns]()
    model = Model(sizes, [each.factor for each in readings])
    for count in map(len, np.array_split(range(wanted), min(wanted, _MOST_ROUNDS))):
        codes = model.sample(_PREDICTING_ROWS, generator)
        expected = {
            columns: _counts(codes, columns, sizes) * (purse.rows / _PREDICTING_ROWS)
            for columns in _candidates(sizes, [each.factor.columns for each in readings])
            if columns not in too_large
        }
        for _ in range(min(count, len(expected))):
            epsilon, wanted = float(purse.left) / wanted, wanted - 1
            noise = purse.scale(epsilon * (1 - _CHOOSING)) * _NOISE_KEPT
            offered = [(columns, rows, noise * len(rows)) for columns, rows in expected.items()]
            chosen = offered[marginals.choose(offered, purse.take(epsilon * _CHOOSING)) if offered[1:] else 0][0]
            del expected[chosen]
            if model_cells(sizes, [chosen, *(each.factor.columns for each in readings)]) > _MOST_MODEL_CELLS:
                too_large.add(chosen)
                continue
            spent = purse.take(epsilon * (1 - _CHOOSING))
            _add(readings, chosen, marginals.measure(chosen, spent) / purse.rows, purse.scale(spent) / purse.rows)
        model = Model(sizes, [each.factor for each in readings])
        model.fit(readings, _SWEEPS)
    model.fit(readings, _LAST_SWEEPS)
    return [each.factor for each in readings]


def own_reading(column: int, shares: Floats, variance: float) -> Reading:
    """The reading of one column's shares, which are all above 0."""
    effects = np.log(shares * len(shares))
    return Reading(Factor((column,), effects), shares, max(variance, _LEAST_VARIANCE), _SPREADS[1])


def pair_epsilon(columns: int, purse: Purse) -> float:
    """About how much of the purse each marginal will get."""
    return float(purse.left) * (1 - _CHOOSING) / _marginals_wanted(columns, purse)


def _marginals_wanted(varied: int, purse: Purse) -> int:
    """More marginals are worth their split of epsilon where the rows stand further above the noise."""
    signal = purse.rows / purse.scale(purse.left)
    each = np.clip(_PER_COLUMN * (signal / (2_500 * varied)) ** 0.3, _FEWEST_PER_COLUMN, _MOST_PER_COLUMN)
    return min(round(each * varied), math.comb(varied, 2) + math.comb(varied, 3), _MOST_MEASURED)


def _cells(columns: Columns, sizes: Sequence[int]) -> int:
    return math.prod(sizes[each] for each in columns)


def _counts(codes: Sequence[Codes], columns: Columns, sizes: Sequence[int]) -> Floats:
    return np.bincount(cells_of(codes, columns, sizes, len(codes[0])), minlength=_cells(columns, sizes)).astype(float)


def _candidates(sizes: Sequence[int], measured: Sequence[Columns]) -> Iterator[Columns]:
    """Every pair, and the smallest triples of which two pairs have been measured."""
    yield from combinations((column for column, size in enumerate(sizes) if size > 1), 2)
    pairs = {pair for columns in measured for pair in combinations(columns, 2)}
    triples = {tuple(sorted(both)) for a, b in combinations(pairs, 2) if len(both := {*a, *b}) == 3}
    ranked = sorted((cells, each) for each in triples if (cells := _cells(each, sizes)) <= _MOST_CELLS)
    yield from (each for _, each in ranked[:_MOST_TRIPLES])


def _add(readings: list[Reading], columns: Columns, shares: Floats, scale: float) -> None:
    """Adds a reading, or averages it with an earlier one of the same marginal."""
    variance = max(2 * scale**2, _LEAST_VARIANCE)
    if earlier := next((each for each in readings if each.factor.columns == columns), None):
        weight = earlier.variance / (earlier.variance + variance)
        earlier.shares, earlier.variance = earlier.shares + weight * (shares - earlier.shares), weight * variance
    else:
        readings.append(Reading(Factor(columns, np.zeros(shares.shape)), shares, variance, _SPREADS[len(columns)]))
