"""Estimates each sum from a round that kept the sums apart.

A rung's entries are noisy, and the noise counts for more the higher the rung. So each rung's people are first shared
among the sums as the crowd's are, which is its *profile*. An entry then corrects that as far as its noise allows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushql.core.bounding.rounds import Finding, Floats
from hushql.estimation.survey import Crowd, Survey, cells_of
from hushql.estimation.tail import DRAWS

_DRIFT = 0.12
"""Heavier people differ from lighter ones, so the profile changes by about this share from rung to rung."""
_TOP_DRIFT = 0.3
"""The same from the last clear rung up."""
_TAIL_DRIFT = 0.45
"""How far the hidden people's profile is taken to be from the crowd's."""
_MOST_LEEWAY = 100
"""The most times that a sum's own entries can multiply the variance of those drifts."""
_CHANCE = 0.8
"""The variance of an entry over its mean, if each person is in one sum."""
_STANDS_OUT = 4.0
"""An entry whose squared distance from the profile is above this many variances is believed more and more."""
_BULK = 0.1
"""The least weight in the profile of a first rung that holds everybody under it, beside the best rung's."""
_OPPOSITE = 3.2
"""A sum has the other sign if its weight is this many standard deviations past zero."""
_LIGHT = 8
"""Rungs this many times under the last add next to no noise, so they count even for a sign that has no crowd."""


@dataclass(frozen=True)
class _Side:
    """What the values of one sign add to the sums."""

    sign: int
    values: Floats
    variances: Floats
    """What noise and chance on the clear rungs leave in each value, beyond its share of `errors`."""
    profile: Floats
    leeway: Floats
    errors: Floats
    """By draw, how far the true total of all the sums is from the estimate."""
    hidden: Floats
    """By draw, the total of the people who cannot be placed in a sum."""
    squares: Floats
    """By draw, the sum of the squares of what those people add to each sum."""
    people: Floats
    """Each sum's weighted count of the people on the clear rungs, in scales of its noise."""


@dataclass(frozen=True, eq=False, kw_only=True)
class WithTail(Finding):
    """A finding that includes an estimate of what the heaviest people add."""

    blur: float
    """The scale of the noise on the number of people on a high rung. About that many of the heaviest are not seen."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimated(WithTail):
    sides: Sequence[_Side]
    light_scale: float

    def draws(self, values: Floats, noise: Floats, generator: np.random.Generator) -> Floats:
        """Plausible true values by sum and draw, given Laplace noise of scale 1 in that shape."""
        drawn = values[:, None] + noise * self.light_scale
        for side in self.sides:
            picks, profile = pick_draws(noise.shape[1], generator), side.profile[:, None]
            mean = profile * side.hidden[picks]
            variance = (1 - profile) * (
                profile * side.squares[picks] + (_TAIL_DRIFT * mean) ** 2 * side.leeway[:, None]
            )
            drawn += side.sign * (profile * side.errors[picks] + skewed(mean, variance, generator) - mean)
            drawn += np.sqrt(side.variances / 2)[:, None] * generator.permuted(noise, axis=1)
        return drawn


def pick_draws(count: int, generator: np.random.Generator) -> np.ndarray:
    return generator.permutation(max(count, DRAWS))[:count] % DRAWS


def skewed(mean: Floats, variance: Floats, generator: np.random.Generator) -> Floats:
    """Draws amounts that cannot be negative. A few large people make such an amount mostly small, and rarely large."""
    scale = np.maximum(variance, 1e-100) / np.maximum(mean, 1e-100)
    return generator.gamma(np.maximum(mean, 1e-100) / scale, scale)


def estimate(survey: Survey, concentration: float, unit: float) -> Estimated:
    """`concentration` is 1 if each person is in one sum, and less if they spread. `unit` is the fixed point's step."""
    reading, main = survey.readings[-1], survey.crowds[0]
    sides = [_side(survey, crowd, concentration, unit) for crowd in _crowds(survey)]
    rungs = np.array(reading.round.rungs[: reading.round.by_cell], dtype=np.float64)
    is_light = (np.arange(len(rungs)) >= reading.round.netted) & (rungs <= main.last / _LIGHT) & (len(sides) == 1)
    light = rungs * is_light * unit
    values = sum((side.sign * side.values for side in sides), -main.sign * light @ reading.by_cell[1 - main.side])
    light_scale = reading.scale * math.hypot(*light)
    # With one sum the profile is certain, and all the noise is in the errors.
    shared = sum(side.profile**2 * _core_variance(side.errors) for side in sides)
    scales = np.sqrt((sum(side.variances for side in sides) + shared) / 2 + light_scale**2)
    blur = reading.scale * math.sqrt(len(values))
    return Estimated(int(survey.last), values=values, scales=scales, blur=blur, sides=sides, light_scale=light_scale)


def _crowds(survey: Survey) -> list[Crowd]:
    """The crowds. If a sum has the other sign than most, as refunds do, its values reach as high as the larger crowd.

    They are a small part of each heavy person's weight, so they would not stand out there by themselves.
    """
    reading, main = survey.readings[-1], survey.crowds[0]
    is_held = main.holds(np.array(reading.round.rungs[: reading.round.by_cell], dtype=np.float64))
    is_held[0] |= survey.has_bulk(reading)
    net = main.sign * (reading.by_cell[0] - reading.by_cell[1])[is_held].sum(axis=0)
    if net.min() >= -_OPPOSITE * reading.scale * math.sqrt(4 * is_held.sum()):
        return survey.crowds
    return [main, Crowd(1 - main.side, main.first, survey.last)]


def _leeway(profile: Floats, contrast: Floats, expected: Floats, variance: float) -> Floats:
    """How many times more than usual the drift's variance is in each sum, given its entries on the top rungs.

    The heaviest people often gather in a small sum, and all the more if those rungs already depart from the profile.
    """
    people = expected.sum(axis=0)
    departure = (contrast.sum(axis=0) ** 2 - len(contrast) * variance - people) / (_TOP_DRIFT * (people + 1)) ** 2
    found: Floats = np.maximum(np.clip(departure, 1, _MOST_LEEWAY), 1 / (len(profile) * profile))
    return found


def _core_variance(errors: Floats) -> float:
    """The variance of Laplace noise with the same quartiles, which a long tail does not move."""
    low, high = np.sort(errors)[[DRAWS // 4, -DRAWS // 4]]
    return float(2 * ((high - low) / math.log(4)) ** 2)


def _side(survey: Survey, crowd: Crowd, concentration: float, unit: float) -> _Side:
    reading = survey.readings[-1]
    cells, variance, has_bulk = cells_of(reading, crowd.side), 2 * reading.scale**2, survey.has_bulk(reading)
    rungs = np.array(reading.round.rungs, dtype=np.float64)
    own, sizes = slice(len(cells)), rungs[: len(cells), None]
    trust = _trust(cells, rungs[own], crowd, variance, concentration, has_bulk)
    amounts, deviation = trust @ cells, math.sqrt(variance * (trust**2).sum())
    profile, broad, mass = _profile(amounts, deviation)
    # Sums that hold next to nobody add only noise to a rung's count, so they get less weight in it.
    weights = np.minimum(broad, 1 / len(broad)) / (np.minimum(broad, 1 / len(broad)) @ broad)
    people = survey.people(crowd, weights)
    # A netted rung counts once, for the larger crowd.
    counts = np.arange(len(rungs)) >= (0 if crowd is survey.crowds[0] else reading.round.netted)
    likely, drawn, seen = people.likely * counts, people.drawn * counts, people.counts.people[own, None]
    expected, is_clear = np.maximum(likely[own, None], 0) * broad, sizes <= crowd.last
    contrast = (cells - seen * profile) * counts[own, None]
    is_near = sizes <= 2 * max(crowd.last, rungs[0])
    is_top = (is_near & (sizes >= crowd.last / 2))[:, 0] & (np.arange(len(cells)) >= has_bulk)
    leeway = _leeway(broad, contrast[is_top], expected[is_top], variance)
    drift = np.where(sizes < crowd.last, _DRIFT**2 * (1 + np.abs(np.log2(sizes / crowd.last))), _TOP_DRIFT**2)
    spread = _CHANCE * concentration * expected * (1 - broad) + drift * leeway * expected**2
    spread = np.where(is_near, np.maximum(spread, contrast**2 - _STANDS_OUT * variance), spread)
    gain = spread / (spread + variance)
    gain[0] = counts[0] if has_bulk else gain[0]
    values = (likely @ rungs) * profile + (sizes * gain * contrast).sum(axis=0)
    # An entry reaches a value directly by its gain, and also through the profile.
    through = (likely @ rungs - (sizes * gain * seen).sum(axis=0)) * trust[:, None] / mass
    apart = (1 - profile * weights) ** 2 + profile**2 * ((weights**2).sum() - weights**2)
    variances = variance * apart * ((sizes * gain + through) ** 2).sum(axis=0)
    variances += (1 - profile) * (spread * (sizes * (1 - gain) * is_clear - through) ** 2).sum(axis=0)
    unplaced = np.pad(1 - gain.min(axis=1), (0, len(rungs) - len(cells)), constant_values=1)
    unplaced *= rungs * unit * ((rungs > crowd.last) | (rungs > sizes[-1]))
    hidden, squares = np.maximum(drawn, 0) @ unplaced, np.maximum(drawn, 0) @ unplaced**2 * concentration
    errors = (drawn - likely) @ rungs * unit
    standing = amounts / deviation * math.sqrt(2)
    return _Side(crowd.sign, values * unit, variances * unit**2, broad, leeway, errors, hidden, squares, standing)


def _trust(cells: Floats, rungs: Floats, crowd: Crowd, variance: float, concentration: float, has_bulk: bool) -> Floats:
    """Each rung's weight in the profile: its people, over the variance that noise, chance and drift give an entry."""
    each = np.maximum(cells.mean(axis=1), 0)
    distance = 1 + np.log2(np.maximum(crowd.last / rungs, 1))
    trust = crowd.holds(rungs) * each / (variance + concentration * each + distance * (_DRIFT * each) ** 2)
    if has_bulk or not trust.any():
        trust[0] = max(trust[0], _BULK * trust.max()) or 1
    found: Floats = trust / trust.max()
    return found


def _profile(amounts: Floats, deviation: float) -> tuple[Floats, Floats, float]:
    """Each sum's share of the amounts; the same with no share under its own noise; and the amounts' total."""
    positive = np.maximum(amounts, deviation * 1e-9)
    broad = np.hypot(positive, deviation)
    return positive / positive.sum(), broad / broad.sum(), max(float(positive.sum()), deviation)
