"""The basic noisy steps. OpenDP's exact samplers draw them over integers, and its privacy maps give their costs."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushql.core.accounting import Step
from hushql.core.request import Cost
from hushql.deadline import check_time

LIMIT = 2**62
"""Inputs saturate here, which moves no two of them further apart. Past 64 bits OpenDP would raise."""
MAX_SCALE = 2**52
"""Up to this scale, a draw saturates with a chance under e^-2000."""
_LEAST_BATCH = 500
"""Fewer values than this are not worth another thread."""
_MOST_BATCH = 5_000
"""A batch cannot be interrupted, so the time limit is checked after at most this many draws."""
_ROUNDING = 1 + Fraction(1, 2**50)
"""A privacy map rounds up a few times. A scale this much too large keeps its result within the epsilon asked for."""
_GAUSSIAN_EPSILON, _GAUSSIAN_DELTA = Fraction(1_000), 1e-300
"""The most epsilon and the least delta that OpenDP's conversion takes without overflowing."""


def load_samplers() -> None:
    """Import OpenDP now. That is slow, and would otherwise count towards the first query's time limit."""
    _opendp()


@cache
def _opendp() -> Any:
    import opendp.combinators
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


def _saturated(values: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
    """The values clamped to `LIMIT`, as an array. Every draw starts here, so the time limit is checked here too."""
    check_time()
    try:
        return np.array(values, dtype=np.int64).clip(-LIMIT, LIMIT)
    except OverflowError:
        return np.array([max(-LIMIT, min(value, LIMIT)) for value in values], dtype=np.int64)


def _on_all_cores(add_noise: Callable[[NDArray[np.int64]], list[int]], values: Sequence[int]) -> list[int]:
    """Adds noise in batches on several threads. Each value's noise is independent, so batching changes nothing."""
    threads = 1 if len(values) < _LEAST_BATCH else min(os.cpu_count() or 1, 1 + len(values) // _LEAST_BATCH)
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
    """sensitivity / epsilon, rounded up."""
    return math.nextafter(float(sensitivity / epsilon * _ROUNDING), math.inf)


@dataclass(frozen=True)
class Laplace(Step[list[int]]):
    """Adds discrete Laplace noise to values that one owner moves by at most `sensitivity` in all (L1)."""

    values: Sequence[int]
    sensitivity: int
    epsilon: Fraction

    @property
    def scale(self) -> float:
        return scale_for(self.sensitivity, self.epsilon)

    @property
    def cost(self) -> Cost:
        return Cost(Fraction(_laplace_epsilon(self.scale, self.sensitivity)))

    def draw(self) -> list[int]:
        return _on_all_cores(_laplace(self.scale), self.values)


def geometric(count: int, scale: float) -> list[int]:
    """Independent draws that are at least m >= 0 with the chance e^(-m / scale). The calling step pays for them."""
    found: list[int] = []
    while len(found) < count:
        found += [each for each in _on_all_cores(_laplace(scale), [0] * (count - len(found))) if each >= 0]
    return found


@lru_cache(maxsize=64)
def _laplace(scale: float) -> Any:
    dp = _opendp()
    return dp.measurements.make_laplace(_integers(), dp.metrics.l1_distance(T="i64"), scale)


@lru_cache(maxsize=256)
def _laplace_epsilon(scale: float, sensitivity: int) -> float:
    return float(_laplace(scale).map(sensitivity))


@dataclass(frozen=True)
class NoisyMax(Step[int]):
    """Chooses a high score by permute-and-flip. One owner must move all scores one way, by at most `sensitivity`."""

    scores: Sequence[int]
    sensitivity: int
    epsilon: Fraction

    @property
    def cost(self) -> Cost:
        return Cost(Fraction(self._measurement().map(self.sensitivity)))

    def draw(self) -> int:
        return int(self._measurement()(_saturated(self.scores))[0])

    def _measurement(self) -> Any:
        return _noisy_top(1, scale_for(self.sensitivity, self.epsilon))


@dataclass(frozen=True)
class NoisyTop(Step[list[int]]):
    """Chooses the `count` highest scores in each group of cells, best first, as `NoisyMax` would one after another.

    With several groups, `sensitivity` must bound an owner's effect on all cells together. Each group then costs that
    owner in proportion to their part in it, so all the groups cost no more than one.
    """

    scores: Sequence[int]
    groups: Sequence[Sequence[int]]
    count: int
    sensitivity: int
    epsilon: Fraction

    @property
    def cost(self) -> Cost:
        return Cost(Fraction(self._measurement().map(self.sensitivity)))

    def draw(self) -> list[int]:
        choose = self._measurement()
        return [cells[i] for cells in self.groups if cells for i in choose(_saturated([self.scores[c] for c in cells]))]

    def _measurement(self) -> Any:
        return _noisy_top(self.count, scale_for(self.sensitivity * self.count, self.epsilon))


@lru_cache(maxsize=64)
def _noisy_top(count: int, scale: float) -> Any:
    dp = _opendp()
    metric = dp.metrics.linf_distance(T="i64", monotonic=True)
    return dp.measurements.make_noisy_top_k(_integers(), metric, dp.measures.max_divergence(), k=count, scale=scale)


@dataclass(frozen=True)
class Gaussian(Step[list[int]]):
    """Adds discrete Gaussian noise to values that one owner moves by at most `sensitivity` in Euclidean length."""

    values: Sequence[int]
    sensitivity: int
    epsilon: Fraction
    delta: Fraction

    @property
    def scale(self) -> float:
        return self.sensitivity * gaussian_scale(self.epsilon, self.delta)

    @property
    def cost(self) -> Cost:
        return Cost(Fraction(_gaussian_epsilon(self.scale, self.sensitivity, self.delta)), self.delta)

    def draw(self) -> list[int]:
        return _on_all_cores(_gaussian(self.scale), self.values)


def _gaussian(scale: float) -> Any:
    dp = _opendp()
    return dp.measurements.make_gaussian(_integers(), dp.metrics.l2_distance(T="i64"), scale)


@lru_cache(maxsize=256)
def _gaussian_epsilon(scale: float, sensitivity: int, delta: Fraction) -> float:
    profile = _opendp().combinators.make_zCDP_to_approxDP(_gaussian(scale)).map(sensitivity)
    return float(profile.epsilon(math.nextafter(float(delta), 0)))


@lru_cache(maxsize=64)
def gaussian_scale(epsilon: Fraction, delta: Fraction) -> float:
    """A scale just above the least that OpenDP accepts at sensitivity 1, or infinity if delta is too small for it."""
    if delta < _GAUSSIAN_DELTA:
        return math.inf
    low, high = 0.02, 1e12
    while high > low * 1.0001:
        middle = math.sqrt(low * high)
        is_enough = _gaussian_epsilon(middle, 1, delta) <= min(epsilon, _GAUSSIAN_EPSILON)
        low, high = (low, middle) if is_enough else (middle, high)
    return high * 1.00001


def softmax(scores: Sequence[int] | NDArray[np.int64], scale: float) -> int:
    """Index i with probability proportional to exp(scores[i] / scale). The step that calls this pays for it."""
    values = _saturated(scores)
    return int(_gumbel_max(scale)(values)) if len(values) > 1 else 0


@lru_cache(maxsize=64)
def _gumbel_max(scale: float) -> Any:
    dp = _opendp()
    # Under this measure OpenDP adds Gumbel noise, which gives exactly that distribution.
    measure = dp.measures.zero_concentrated_divergence()
    return dp.measurements.make_noisy_max(_integers(), dp.metrics.linf_distance(T="i64"), measure, scale)
