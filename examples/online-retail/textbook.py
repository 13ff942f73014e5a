"""The textbook route: keep b of each customer's rows at random, and add Laplace(b / epsilon) to every count.

It is a baseline to measure against. Its floating-point noise is not fit for a real release.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Integers, Floats = NDArray[np.int64], NDArray[np.float64]


@dataclass(frozen=True)
class Textbook:
    bound: int
    epsilon: float
    rng: np.random.Generator = field(default_factory=np.random.default_rng)

    def counts(self, customers: Integers, cells: Integers, size: int) -> Floats:
        """The rows in each of `size` cells, cut off at zero."""
        counts = np.bincount(cells[self._kept(customers)], minlength=size)
        return np.maximum(0, counts + self.rng.laplace(scale=self.bound / self.epsilon, size=size))

    def mean(self, customers: Integers, values: Floats, cap: float) -> float:
        """A sum of values clamped to ±`cap` over a count, each with half of epsilon."""
        kept = np.clip(values[self._kept(customers)], -cap, cap)
        for_sum, for_count = self.rng.laplace(scale=2 * self.bound / self.epsilon, size=2)
        return float((kept.sum() + cap * for_sum) / max(1, len(kept) + for_count))

    def _kept(self, customers: Integers) -> Integers:
        order = np.argsort(customers + self.rng.random(len(customers)) / 2)
        ordered = customers[order]
        return order[np.arange(len(order)) - np.searchsorted(ordered, ordered) < self.bound]
