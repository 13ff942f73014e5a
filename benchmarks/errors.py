"""The error to beat: that of the best bound in hindsight."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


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
