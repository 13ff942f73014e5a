"""Estimates where a tail ends and what a bound clips from it, from released values alone.

Nothing exact comes in, so a mistake here costs accuracy and never privacy. The owners above the lowest cut
are taken to follow a generalized Pareto curve, the family that nearly every distribution's tail tends to.
Each curve on a grid is weighted by how likely it makes the noisy histogram and the pick.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hushql.core.request import SearchOutputs

_Floats = NDArray[np.float64]

TYPICAL_NOISE = math.log(2)
"""The median size of Laplace noise, in scales."""

_SHAPES = np.array([-2, -1, -0.5, -0.25, -0.1, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8])
"""-1 is uniform, 0 exponential, and s above 0 a power law with exponent 1/s. From 1 on there is no mean."""
_REACHES = 2 ** np.arange(-2, 5, 0.25)
"""Where a curve comes down to the affordable number of owners, or to one, as a multiple of the pick."""
_SIZES = 4
"""How many totals of owners are tried, across what the histogram's noise allows."""
_MISFIT = 0.15
"""Real data follows no curve exactly, so a bin may be off by about this share besides its noise."""
_WARY = 0.9
"""The quantile of the clipped mass that is reported. A missing warning misleads more than a needless one."""
_SPAN = 64
"""Candidates up to this many times the pick are weighed: an octave past the furthest reach."""


def extrapolate(seen: SearchOutputs) -> tuple[int, float]:
    """Raises the search's pick while that probably saves more than the noise it adds, and estimates what is clipped.

    The bound follows the median curve: a mean would be carried off by heavy tails that are merely possible.
    One owner is never enough to raise it, so where epsilon is ample the pick stands.
    """
    edges = [edge for edge in seen.penalties if seen.cuts[0] < edge <= _SPAN * seen.pick]
    points = np.array([*seen.cuts, *edges], dtype=np.float64)
    at_cuts, at_edges = np.hsplit(_curves(seen, points), [len(seen.cuts)])
    fit = _histogram_fit(seen, at_cuts) + _pick_fit(seen, edges, at_edges)
    weights = np.exp(fit - fit.max())
    weights /= weights.sum()
    pays = weights @ (at_edges > max(TYPICAL_NOISE * seen.affordable, 1)) > 0.5
    place = max(edges.index(seen.pick), int(pays.sum()) - 1)
    cut = at_edges[:, place:]
    lost = (cut[:, :-1] + cut[:, 1:]) / 2 @ np.diff(points[len(seen.cuts) + place :])
    order = np.argsort(lost)
    return edges[place], float(lost[order[np.searchsorted(np.cumsum(weights[order]), _WARY)]])


def _histogram_fit(seen: SearchOutputs, at_cuts: _Floats) -> _Floats:
    """Each curve's log likelihood, with the noise, sampling and misfit of a bin taken as one Laplace error."""
    expected = -np.diff(at_cuts, append=0)
    spread = np.sqrt(seen.scale**2 + (1 + expected) / 2 + (_MISFIT * expected) ** 2)
    fit: _Floats = -(np.abs(expected - np.array(seen.counts, dtype=np.float64)) / spread + np.log(spread)).sum(axis=1)
    return fit


def _pick_fit(seen: SearchOutputs, edges: list[int], at_edges: _Floats) -> _Floats:
    """The log chance of the pick under each curve, as if the exponential mechanism had made it."""
    scores = -seen.pick_epsilon * np.maximum(at_edges - seen.affordable, 0) - [seen.penalties[edge] for edge in edges]
    scores -= scores.max(axis=1, keepdims=True)
    fit: _Floats = scores[:, edges.index(seen.pick)] - np.log(np.exp(scores).sum(axis=1))
    return fit


def _curves(seen: SearchOutputs, points: _Floats) -> _Floats:
    """A row for each curve on the grid: the owners above each point. Less than half an owner is nobody."""
    few, total, doubt = max(seen.affordable, 1), float(sum(seen.counts)), 6 * seen.scale
    sizes = np.geomspace(max(total - doubt, seen.scale, 2 * few), max(total + doubt, doubt, 2 * few), _SIZES)
    size, shape, reach = (each.reshape(-1, 1) for each in np.meshgrid(sizes, _SHAPES, _REACHES * seen.pick))
    base = 1 + ((size / few) ** shape - 1) * (points - points[0]) / (reach - points[0])
    above = size * np.maximum(base, 0) ** (-1 / shape)
    return np.where(above < 0.5, 0, above)
