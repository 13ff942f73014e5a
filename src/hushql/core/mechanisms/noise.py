"""Every noise draw and noisy selection, by OpenDP's exact samplers over integers."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from fractions import Fraction
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushql.core.mechanisms.steps import watched
from hushql.deadline import check_time

LIMIT = 2**62
"""Inputs saturate here, which moves no two of them further apart. Past 64 bits OpenDP would raise."""
MAX_SCALE = 2**52
"""Up to this scale, a draw saturates with a chance under e^-2000."""
_LEAST_BATCH = 500
"""Fewer values than this are not worth another thread."""
_MOST_BATCH = 5_000
"""A batch cannot be interrupted, so the time limit is checked after at most this many draws."""


def load_samplers() -> None:
    """Import OpenDP now. That is slow, and would otherwise count towards the first query's time limit."""
    import_module("opendp.measurements")


@cache
def _opendp() -> Any:
    import opendp.domains
    import opendp.measurements
    import opendp.measures
    import opendp.metrics
    import opendp.mod

    opendp.mod.enable_features("contrib")
    return opendp


@cache
def _integers() -> Any:
    domains = _opendp().domains
    return domains.vector_domain(domains.atom_domain(T="i64"))


def _saturated(values: Sequence[int]) -> NDArray[np.int64]:
    """The values as a sampler takes them. Every draw starts here, so none starts once the time is up."""
    check_time()
    return np.array([max(-LIMIT, min(value, LIMIT)) for value in values], dtype=np.int64)


def _on_all_cores(add_noise: Callable[[NDArray[np.int64]], list[int]], values: Sequence[int]) -> list[int]:
    """Each value's noise is independent of the others', so drawing them in batches changes nothing."""
    threads = min(os.cpu_count() or 1, 1 + len(values) // _LEAST_BATCH)
    size = max(1, min(_MOST_BATCH, math.ceil(len(values) / threads)))
    batches = [values[start : start + size] for start in range(0, len(values), size)]

    def draw(batch: Sequence[int]) -> list[int]:
        return add_noise(_saturated(batch))

    if threads == 1:
        return [value for batch in batches for value in draw(batch)]
    with ThreadPoolExecutor(threads) as pool:
        # A pool's thread does not inherit the caller's context, which holds the time limit.
        drawn = [pool.submit(copy_context().run, draw, batch) for batch in batches]
        return [value for batch in drawn for value in batch.result()]


def scale_for(sensitivity: int, epsilon: Fraction) -> float:
    """sensitivity / epsilon, never rounded down."""
    exact = sensitivity / epsilon
    return float(exact) if Fraction(float(exact)) >= exact else math.nextafter(float(exact), math.inf)


@watched
def laplace(values: Sequence[int], sensitivity: int, epsilon: Fraction) -> list[int]:
    """Epsilon-private if one unit moves the values by at most `sensitivity` in all (L1)."""
    return _on_all_cores(_laplace(scale_for(sensitivity, epsilon)), values)


@lru_cache(maxsize=64)
def _laplace(scale: float) -> Any:
    dp = _opendp()
    return dp.measurements.make_laplace(_integers(), dp.metrics.l1_distance(T="i64"), scale)


@watched
def noisy_max(scores: Sequence[int], sensitivity: int, epsilon: Fraction) -> int:
    """Permute-and-flip. Epsilon-private if one unit moves all scores the same way, each by at most `sensitivity`."""
    return int(_noisy_max(scale_for(sensitivity, epsilon))(_saturated(scores)))


@lru_cache(maxsize=64)
def _noisy_max(scale: float) -> Any:
    dp = _opendp()
    metric = dp.metrics.linf_distance(T="i64", monotonic=True)
    return dp.measurements.make_noisy_max(_integers(), metric, dp.measures.max_divergence(), scale)


@watched
def noisy_top(scores: Sequence[int], count: int, sensitivity: int, epsilon: Fraction) -> list[int]:
    """`noisy_max` that many times, each at its share of epsilon and among the scores that are left."""
    chosen = _noisy_top(count, scale_for(sensitivity * count, epsilon))(_saturated(scores))
    return [int(each) for each in chosen]


@lru_cache(maxsize=64)
def _noisy_top(count: int, scale: float) -> Any:
    dp = _opendp()
    metric = dp.metrics.linf_distance(T="i64", monotonic=True)
    return dp.measurements.make_noisy_top_k(_integers(), metric, dp.measures.max_divergence(), k=count, scale=scale)


def surprise(delta: Fraction) -> float:
    """ln(1 / delta), even for a delta that is too small for a float."""
    return math.log(delta.denominator) - math.log(delta.numerator)


def sigma_for(sensitivity: int, epsilon: Fraction, delta: Fraction) -> float:
    """Discrete Gaussian noise is rho-zCDP at rho = (sensitivity / sigma)^2 / 2.

    Canonne, Kamath and Steinke (2020) turn that into epsilon and delta at any order above 1, so the best of a few
    is taken. The last factor covers the rounding of floats.
    """
    excess = np.geomspace(1e-9, 1e12, 400)
    slack = (surprise(delta) - np.log1p(excess)) / excess - np.log1p(1 / excess)
    rho = float(np.max((float(epsilon) - slack) / (1 + excess)))
    return sensitivity / math.sqrt(2 * rho) * (1 + 1e-6)


@watched
def gaussian(values: Sequence[int], sensitivity: int, epsilon: Fraction, delta: Fraction) -> list[int]:
    """(Epsilon, delta)-private if one unit moves the values by at most `sensitivity` in Euclidean length."""
    dp, sigma = _opendp(), sigma_for(sensitivity, epsilon, delta)
    add = dp.measurements.make_gaussian(_integers(), dp.metrics.l2_distance(T="i64"), sigma)
    return _on_all_cores(add, values)


@watched
def softmax(scores: Sequence[int], scale: float) -> int:
    """The exponential mechanism: index i with probability proportional to exp(scores[i] / scale)."""
    dp = _opendp()
    # Under this measure OpenDP adds Gumbel noise, which gives exactly that distribution.
    measure = dp.measures.zero_concentrated_divergence()
    choose = dp.measurements.make_noisy_max(_integers(), dp.metrics.linf_distance(T="i64"), measure, scale)
    return int(choose(_saturated(scores)))
