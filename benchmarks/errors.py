"""How far answers fall from the truth, and how often their intervals hold it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import median
from typing import Any

import numpy as np

from hushql import Result


@dataclass(frozen=True)
class Score:
    errors: list[float]
    """One for each run: the median relative error over the true answer's non-zero cells. A missing row scores 1."""
    coverage: float
    """The share of intervals that held the true value; NaN if there were none."""
    warned: float
    """The share of runs whose notes said that the answer is mostly noise."""

    def percentile(self, share: float) -> float:
        return float(np.quantile(self.errors, share))


def score(results: Sequence[Result], truth: Sequence[Sequence[Any]], measured: Sequence[int]) -> Score:
    """`measured` gives the positions of the noisy columns. With none, a run's error is the share of rows missed."""

    def key(row: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(value for i, value in enumerate(row) if i not in measured)

    errors, held = [], []
    for result in results:
        found = {key(row): (row, spans) for row, spans in zip(result.rows, result.intervals, strict=True)}
        cells = []
        for true in truth:
            row, spans = found.get(key(true), (None, None))
            for i in measured:
                value = float(true[i]) if isinstance(true[i], Decimal) else true[i]
                if value:
                    cells.append(1.0 if row is None or row[i] is None else abs(row[i] - value) / abs(value))
                if spans and (span := spans[i]):
                    held.append(span[0] <= value <= span[1])
        errors.append(median(cells) if measured else sum(key(true) not in found for true in truth) / len(truth))
    warned = sum(any("mostly noise" in note for note in result.notes) for result in results) / len(results)
    return Score(errors, sum(held) / len(held) if held else math.nan, warned)


def best_in_hindsight(contributions: Sequence[tuple[Any, Any, float]], epsilon: float) -> float:
    """The least median error of any L1 bound, chosen knowing the data, with all of epsilon spent on noise.

    `contributions` holds each (owner, group, value). 2,000 runs are simulated for each of 16 bounds an octave.
    """
    owners, groups = (np.unique([str(row[i]) for row in contributions], return_inverse=True)[1] for i in (0, 1))
    values = np.array([float(row[2]) for row in contributions])
    norms, truth = np.bincount(owners, np.abs(values)), np.bincount(groups, values)
    noise = np.random.default_rng(0).laplace(size=(2000, len(truth))) / epsilon
    best = math.inf
    for bound in norms.max() * 2.0 ** (-np.arange(128) / 16):
        clipped = np.bincount(groups, values * np.minimum(1, bound / np.maximum(norms, 1e-300))[owners])
        best = min(best, float(np.median(np.median(np.abs(clipped + bound * noise - truth) / np.abs(truth), axis=1))))
    return best
