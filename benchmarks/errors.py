"""The error to beat: that of the best bound in hindsight."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Contributions = Sequence[tuple[Any, Any, float]]
"""Each (owner, group, value)."""
_Floats = NDArray[np.float64]


def best_in_hindsight(contributions: Contributions, epsilon: float) -> float:
    """The least median error of any L1 bound, chosen knowing the data, with all of epsilon spent on noise."""
    return median_error(*_best_answers(contributions, epsilon, np.random.default_rng(0)))


def _best_answers(contributions: Contributions, epsilon: float, rng: np.random.Generator) -> tuple[_Floats, _Floats]:
    """2,000 simulated runs under the best of 16 bounds an octave, and the true answer."""
    owners, groups = (np.unique([str(row[i]) for row in contributions], return_inverse=True)[1] for i in (0, 1))
    values = np.array([float(row[2]) for row in contributions])
    norms, truth = np.bincount(owners, np.abs(values)), np.bincount(groups, values).astype(np.float64)
    noise = rng.laplace(size=(2000, len(truth))) / epsilon
    answers = (
        np.bincount(groups, values * np.minimum(1, bound / np.maximum(norms, 1e-300))[owners]) + bound * noise
        for bound in norms.max() * 2.0 ** (-np.arange(128) / 16)
    )
    return min(answers, key=lambda each: median_error(each, truth)), truth


def median_error(answers: _Floats, truth: _Floats) -> float:
    return float(np.median(np.median(np.abs(answers - truth) / np.abs(truth), axis=1)))
