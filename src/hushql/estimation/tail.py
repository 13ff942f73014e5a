"""Infers how many people stand on the rungs above the last clear one, where noise hides them.

This is the assumption behind every interval for a true total: the number of people goes on falling much as it does on
the clear rungs. A curve falls as a power of the size, with an exponent that grows. That covers power laws, lognormal
and exponential tails, and sharp edges. A fixed sample of curves is weighted by how likely each makes the counts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hushql.core.bounding.rounds import Floats
from hushql.estimation.crowd import Counts, surprisal

Places = NDArray[np.intp]

DRAWS = 400
_CURVES = 1024
_EXPONENT, _EXPONENT_SPREAD, _LEAST_EXPONENT = 1.9, 0.9, 0.85
"""The exponent at the last clear rung is lognormal, with this median and spread."""
_BEND, _BEND_SPREAD = 0.3, 1.0
"""So is the rate at which the exponent grows, in nats for each octave."""
_ONWARD, _STEEPER = 0.15, 0.6
"""The share of that rate which is typically kept above the last clear rung. It grows with the log of the exponent."""
_LUMP = 0.8
"""The variance of the weight on a rung, over its mean. It is under 1 since each person is split between two rungs."""
_MISFIT = 0.2
"""Real data follows no curve exactly, so a rung may be off by about this share besides chance."""
_OUTLIER = 0.02
"""The least likelihood of a rung under the last clear one, so that a bump there cannot rule out every curve."""
_BELOW, _ABOVE = 2, 6
"""The curves are fitted from this many octaves under the last clear rung to this many above it."""

_SIZES = np.array([mantissa / 4 * 2.0**octave for octave in range(-5, _ABOVE + 3) for mantissa in (4, 5, 6, 7)])
"""The ladder's edges, as multiples of the power of two at or under the last clear rung."""
_PEOPLE = np.concatenate([[0], 2 ** np.arange(-7, 34, 1 / 5)])
_MEANS = 2 ** np.arange(-16, 34, 1 / 3)


@dataclass(frozen=True)
class Tail:
    """A curve for each draw, chosen by how well it fits, with the number of people that it has above `origin`."""

    origin: float
    curves: Places
    heights: Floats

    def excess(self, sizes: Floats) -> Floats:
        """By draw and size, how much the people are expected to have above that size."""
        return _excess()[self.curves][:, _places(sizes, self.origin)] * self.heights[:, None] * self.origin

    def people(self, counts: Counts, generator: np.random.Generator) -> Floats:
        """By draw and rung, a plausible true number of people, given the curve and the rung's noisy count."""
        means = _nearest_mean(self.heights[:, None] * _on_rungs()[self.curves][:, _places(counts.rungs, self.origin)])
        likelihoods = _likelihoods(counts)
        width = likelihoods.shape[1]
        pairs, which = np.unique(means * len(likelihoods) + np.arange(len(likelihoods)), return_inverse=True)
        below = np.cumsum(_chances()[pairs // len(likelihoods), :width] * likelihoods[pairs % len(likelihoods)], axis=1)
        # Each pair's distribution is moved up by its number, so that one search serves all the draws.
        below = below / below[:, -1:] + np.arange(len(pairs))[:, None]
        drawn = np.searchsorted(below.ravel(), which + generator.random(means.shape)) % width
        return np.asarray(_PEOPLE[drawn] * 2 ** generator.uniform(-0.1, 0.1, means.shape))


def is_near(rungs: Floats, last: float) -> NDArray[np.bool_]:
    """Marks the rungs that the curves cover."""
    return (rungs >= math.ldexp(last, -_BELOW)) & (rungs <= math.ldexp(last, _ABOVE))


def fit_tail(rounds: Sequence[Counts], last: float) -> Tail:
    """Fits the counts of all the rounds, given the last clear rung."""
    origin, near = 2.0 ** math.floor(math.log2(last)), [each[is_near(each.rungs, last)] for each in rounds]
    counts = Counts(*(np.concatenate(each) for each in zip(*(vars(each).values() for each in near), strict=True)))
    expected, seen = _on_rungs()[:, _places(counts.rungs, origin)], np.maximum(counts.people, 0)
    weights = (counts.rungs <= last) / (counts.deviation**2 + _LUMP * seen + (_MISFIT * seen) ** 2)
    doubt = 1 / math.sqrt(max(float(seen**2 @ weights), 4))
    heights = np.maximum(expected @ (seen * weights) / (expected**2 @ weights), 1e-9) * np.exp(doubt * _normals()[2])
    likelihoods = _likelihoods(counts)
    by_mean = _chances()[:, : likelihoods.shape[1]] @ likelihoods.T
    by_mean = np.log(by_mean / by_mean.max(axis=0) + np.where(counts.rungs < last, _OUTLIER, 1e-6))
    fit = by_mean[_nearest_mean(heights[:, None] * expected), np.arange(len(seen))].sum(axis=1)
    below = np.cumsum(np.exp(fit - fit.max()))
    curves = np.searchsorted(below, (np.arange(DRAWS) + 0.5) / DRAWS * below[-1])
    return Tail(origin, curves, heights[curves])


def _places(sizes: Floats, origin: float) -> Places:
    return np.minimum(np.searchsorted(_SIZES, sizes / origin), len(_SIZES) - 1)


def _nearest_mean(people: Floats) -> Places:
    return np.asarray(np.clip(3 * np.log2(people / _MEANS[0]) + 0.5, 0, len(_MEANS) - 1), dtype=np.intp)


def _likelihoods(counts: Counts) -> Floats:
    """By rung, the likelihood of its count for each true number in `_PEOPLE`, up to the most that could be."""
    people = _PEOPLE[: np.searchsorted(_PEOPLE, (np.maximum(counts.people, 0) + 15 * counts.deviation).max()) + 2]
    # The grid's own steps count as noise, or a sharp count could fall between two of them.
    scale = np.sqrt(counts.scale[:, None] ** 2 + (0.05 * people) ** 2)
    terms = 1 + (counts.terms[:, None] - 1) * (counts.scale[:, None] / scale) ** 2
    logs = -surprisal(counts.people[:, None] - people, scale, terms) - np.log(scale)
    found: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
    return found


@cache
def _normals() -> Floats:
    return np.random.default_rng(0).normal(size=(4, _CURVES))


@cache
def _excess() -> Floats:
    """By curve and size, how much the people have above that size, for each person who is above 1."""
    first, second, _, fourth = _normals()[:, :, None]
    exponent = np.maximum(_EXPONENT * np.exp(_EXPONENT_SPREAD * first), _LEAST_EXPONENT)
    bend = np.minimum(_BEND * np.exp(_BEND_SPREAD * second), 4)
    octaves = np.log2(np.interp(np.arange(0.25, len(_SIZES) - 1, 0.5), np.arange(len(_SIZES)), _SIZES))
    onward = np.clip(_ONWARD + _STEEPER * np.log(exponent / _EXPONENT) + 0.5 * fourth, 1e-3, 1)
    rate = np.where(octaves < 0, bend, bend * onward)
    above = np.exp(np.minimum(-exponent * math.log(2) * np.expm1(rate * octaves) / rate, 60))
    areas = above.reshape(_CURVES, -1, 2).mean(axis=2) * np.diff(_SIZES)
    return np.pad(np.cumsum(areas[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))


@cache
def _on_rungs() -> Floats:
    """By curve and size, the people on a rung of that size whose neighbours are an octave away."""
    above = (_excess()[:, :-4] - _excess()[:, 4:]) / _SIZES[:-4]
    return np.asarray(np.pad(np.maximum(above[:, :-4] - above[:, 4:], 0), ((0, 0), (4, 4))) + 1e-30)


@cache
def _chances() -> Floats:
    """For each of `_MEANS`, the chance of each number in `_PEOPLE`, by a gamma distribution. None is quite 0."""
    scale = _LUMP + _MISFIT**2 * _MEANS[:, None]
    shape, people = _MEANS[:, None] / scale, _PEOPLE[1:]
    logs = shape * np.log(people / scale) - people / scale - np.vectorize(math.lgamma)(shape)
    some = np.exp(logs) * math.log(people[1] / people[0])
    nobody = np.maximum(1 - some.sum(axis=1, keepdims=True), 0) * (shape < 4)
    found: Floats = np.concatenate([nobody, some], axis=1) + 1e-12 / (1 + _PEOPLE)
    return found
