"""A distribution over codes that is the product of small tables, and its fit to noisy marginals.

The tables are gathered into the cliques of a junction tree, so the whole distribution is never written out.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from hushql.core.bounding.rounds import Floats
from hushql.deadline import check_time
from hushql.synthesis.measuring import Columns

Codes = NDArray[np.int64]

_TINY = 1e-100
_LONGEST_STEP = 1.5
_MOST_EFFECT = 30.0


@dataclass
class Factor:
    """One table of the product, as logarithms, with an axis for each of its columns."""

    columns: Columns
    effects: Floats


@dataclass
class Reading:
    """A noisy marginal in shares of all rows, and the factor that is fitted to it."""

    factor: Factor
    shares: Floats
    variance: float
    spread: float
    """The standard deviation of the factor's effects before the reading. It holds back the cells that noise drowns."""


def elimination(sizes: Sequence[int], joined: Iterable[Columns]) -> list[tuple[int, Columns]]:
    """Each column with its clique: itself and the later columns that it depends on. Small cliques go first."""
    near = {column: {column} for column in range(len(sizes))}
    for columns in joined:
        for column in columns:
            near[column].update(columns)

    def harm(column: int) -> tuple[bool, int]:
        is_filling = any(b not in near[a] for a, b in combinations(near[column], 2))
        return is_filling, math.prod(sizes[each] for each in near[column])

    order = []
    while near:
        clique = near.pop(column := min(near, key=harm))
        for other in clique - {column}:
            near[other] = (near[other] | clique) - {column}
        order.append((column, tuple(sorted(clique))))
    return order


def model_cells(sizes: Sequence[int], joined: Iterable[Columns]) -> int:
    return sum(math.prod(sizes[each] for each in clique) for _, clique in elimination(sizes, joined))


class Model:
    """The distribution of each clique, under the product of the factors."""

    def __init__(self, sizes: Sequence[int], factors: Sequence[Factor]) -> None:
        self._sizes = sizes
        self._cliques = dict(elimination(sizes, (each.columns for each in factors)))
        self._place = {column: place for place, column in enumerate(self._cliques)}
        self._shared = {own: tuple(c for c in clique if c != own) for own, clique in self._cliques.items()}
        self._parent = {own: self._home(shared) for own, shared in self._shared.items() if shared}
        logs = {own: np.zeros([sizes[each] for each in clique]) for own, clique in self._cliques.items()}
        for factor in factors:
            home = self._home(factor.columns)
            logs[home] += self._widened(factor.effects, factor.columns, home)
        self._shares: dict[int, Floats] = {}
        for own, clique in self._cliques.items():
            total = np.logaddexp.reduce(logs[own], axis=clique.index(own), keepdims=True)
            self._shares[own] = np.exp(logs[own] - total) + _TINY
            if own in self._parent:
                logs[self._parent[own]] += self._widened(total, self._shared[own], self._parent[own])
        for own in reversed(self._parent):
            self._agree(own, self._parent[own], self._shared[own])

    def fit(self, readings: Sequence[Reading], sweeps: int) -> None:
        """Moves the readings' factors towards their most probable values, given the noise and each one's spread.

        It is iterative proportional fitting, with a step that noise shortens. A sweep walks the tree, and brings each
        clique up to date on the way in and its parent on the way out.
        """
        own_readings = {own: [r for r in readings if self._home(r.factor.columns) == own] for own in self._cliques}
        children = {own: [each for each, parent in self._parent.items() if parent == own] for own in self._cliques}

        def visit(own: int) -> None:
            for reading in own_readings[own]:
                self._step(own, reading)
            for child in children[own]:
                self._agree(child, own, self._shared[child])
                visit(child)
                self._agree(own, child, self._shared[child])

        for _ in range(sweeps):
            check_time()
            for root in (own for own in self._cliques if own not in self._parent):
                visit(root)

    def sample(self, rows: int, generator: np.random.Generator) -> list[Codes]:
        """The codes of that many rows, by column."""
        codes: dict[int, Codes] = {}
        for own, clique in reversed(self._cliques.items()):
            given = cells_of(codes, self._shared[own], self._sizes, rows)
            chances = np.moveaxis(self._shares[own], clique.index(own), -1).reshape(-1, self._sizes[own])
            codes[own] = dealt(given, chances, generator)
        return [codes[column] for column in range(len(self._sizes))]

    def _home(self, columns: Columns) -> int:
        """The column whose clique holds all of these."""
        return min(columns, key=self._place.__getitem__)

    def _widened(self, table: Floats, columns: Columns, own: int) -> Floats:
        return table.reshape([self._sizes[each] if each in columns else 1 for each in self._cliques[own]])

    def _marginal(self, own: int, columns: Columns) -> Floats:
        return np.asarray(np.einsum(self._shares[own], self._cliques[own], columns))  # type: ignore[arg-type]

    def _agree(self, stale: int, fresh: int, shared: Columns) -> None:
        ratio = self._marginal(fresh, shared) / self._marginal(stale, shared)
        self._shares[stale] = self._shares[stale] * self._widened(ratio, shared, stale) + _TINY

    def _step(self, own: int, reading: Reading) -> None:
        """One Newton step for each cell's effect, as if the other cells stood still."""
        factor, fitted = reading.factor, self._marginal(own, reading.factor.columns)
        firmness = reading.variance / reading.spread**2
        slope = fitted * (reading.shares - fitted) - firmness * factor.effects
        curve = fitted * np.maximum(fitted, (fitted + reading.shares) / 2) + firmness
        moved = (factor.effects + (slope / curve).clip(-_LONGEST_STEP, _LONGEST_STEP)).clip(-_MOST_EFFECT, _MOST_EFFECT)
        shares = self._shares[own] * self._widened(np.exp(moved - factor.effects), factor.columns, own)
        factor.effects, self._shares[own] = moved, shares / shares.sum()


def cells_of(codes: Sequence[Codes] | dict[int, Codes], columns: Columns, sizes: Sequence[int], rows: int) -> Codes:
    """Each row's cell in the marginal of those columns."""
    cells = np.zeros(rows, np.int64)
    for column in columns:
        cells = cells * sizes[column] + codes[column]
    return cells


def dealt(groups: Codes, chances: Floats, generator: np.random.Generator) -> Codes:
    """A choice for each row, by the chances in its group's row of the table.

    Within a group the choices are evenly spaced and then shuffled. So each comes as often as expected, to within one,
    where independent draws would add noise of their own.
    """
    shuffled = generator.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled].astype(np.min_scalar_type(len(chances))), kind="stable")]
    members, group = np.bincount(groups, minlength=len(chances)), groups[order]
    ranks = np.arange(len(groups)) - (members.cumsum() - members)[group]
    ends = chances.cumsum(axis=1)
    ends = (ends / ends[:, -1:] + np.arange(len(chances))[:, None]).ravel()
    points = group + (ranks + generator.uniform(0.001, 0.999, len(chances))[group]) / members[group]
    choices = np.empty(len(groups), np.int64)
    choices[order] = np.minimum(np.searchsorted(ends, points) - group * chances.shape[1], chances.shape[1] - 1)
    return choices
