"""Chooses where to clip or to start the ladder, and estimates what a clip removes."""

import math
from dataclasses import dataclass

import numpy as np

from hushql.core.bounding.rounds import EDGES, Floats
from hushql.estimation.cells import WithTail, pick_draws, skewed
from hushql.estimation.survey import Survey
from hushql.estimation.tail import DRAWS

_EDGES = np.array(EDGES, dtype=np.float64)
_REACH = 256
"""Sizes up to this many times the last clear rung are tried."""
_RESTORED_ERROR = 0.3
"""About this share of what a clip removes stays as error after it has been put back."""
_HIDDEN_ERROR = 0.5
"""The same for the people above the ladder's last useful rung."""
_LOWER_RUNGS = 1.2
"""How much more noise a rung has with the rungs under it than alone."""
_SHARED = 5.0
"""The difference of two noisy counts passes this many scales about once in a hundred times."""
_UNSEEN_SHARING = 0.15
"""The chance that owners share values, if that cannot be seen."""
_DRIFT = 0.6
"""How far the clipped people's shares of the sums are taken to be from everybody's."""


class Candidates:
    """The edges at which the sums could be clipped, and what each would remove in each of the tail's draws."""

    def __init__(self, survey: Survey, highest: int) -> None:
        first, reading = min(crowd.first for crowd in survey.crowds), survey.readings[-1]
        self._sizes = sizes = _EDGES[(min(first, highest) <= _EDGES) & (min(survey.last * _REACH, highest) >= _EDGES)]
        rungs = np.array(reading.round.rungs, dtype=np.float64)
        self._lost, self._kept = np.zeros((1, len(sizes))), np.zeros(len(sizes))
        self.people = self.total = 0.0
        """The people on the clear rungs, and what they add in all."""
        for crowd in survey.crowds:
            people, fitted = survey.clear(crowd, reading), np.maximum(sizes, crowd.last / 2)
            under = np.clip(rungs, sizes[:, None], fitted[:, None]) - sizes[:, None]
            excess = survey.tail(crowd).excess(np.append(fitted, max(highest, crowd.last / 2)))[::4]
            self._lost = self._lost + under @ people + excess[:, :-1] - excess[:, -1:]
            self._kept += np.minimum(rungs, sizes[:, None]) @ people
            self.people, self.total = self.people + people.sum(), self.total + float(people @ rungs)

    def best_bound(self, noise: float, restores: bool) -> int:
        """The bound with the least error, where `noise` is the scale of each sum's noise at a bound of 1, added up."""
        growth = 1 + restores * self._lost / np.maximum(self._kept, self._sizes)
        return self._best(
            growth * self._sizes * noise * math.log(2) + (_RESTORED_ERROR if restores else 1) * self._lost
        )

    def best_first_rung(self, noise: float) -> int:
        """The first rung with the least error, given that the rungs above it can be used if they turn out to help."""
        alone = np.hypot(self._sizes * noise * math.log(2), _HIDDEN_ERROR * self._lost)
        higher = np.hypot(self._sizes * noise * math.log(2) * _LOWER_RUNGS, _HIDDEN_ERROR * self._lost)
        doubles = np.minimum(np.searchsorted(self._sizes, 2 * self._sizes), len(self._sizes) - 1)
        for place in reversed(range(len(doubles))):
            higher[:, place] = np.minimum(higher[:, place], higher[:, doubles[place]])
        return self._best(np.minimum(alone, higher[:, doubles]))

    def size_with(self, people: float) -> float:
        """The largest size that probably has more than that many people above it."""
        above = -np.diff(self._lost.mean(axis=0)) / np.diff(self._sizes)
        return float(self._sizes[:-1][above > people].max(initial=self._sizes[0]))

    def _best(self, errors: Floats) -> int:
        return int(self._sizes[np.log(errors).mean(axis=0).argmin()])


@dataclass(frozen=True, eq=False, kw_only=True)
class Restored(WithTail):
    """A bound, with what it keeps of all the sums' absolute values and, by draw, what it removes."""

    kept: float
    lost: Floats
    squares: Floats
    """The sum of the squares of what the bound removes from each person in each sum."""

    def draws(self, values: Floats, noise: Floats, generator: np.random.Generator, every: Floats) -> Floats:
        """Plausible true values by sum and draw, given some values and their simulated noise, and `every` value."""
        clipped, picks = (values[:, None] + noise) / self.growth, pick_draws(noise.shape[1], generator)
        share = np.abs(clipped) / self.kept
        mean = share * self.lost[picks]
        # Where signs cancel, a sum's size understates how many of the clipped people it may hold.
        share = np.minimum(share + max(0.0, 1 - np.abs(every).sum() / self.growth / self.kept) / len(every), 1)
        variance = (1 - share) * (share * self.squares[picks] + (_DRIFT * mean) ** 2)
        found: Floats = clipped + np.sign(clipped) * skewed(mean, variance, generator)
        return found


def novelty(apart: float, together: float, scale: float, total: float) -> Floats | None:
    """By draw, the share of a distinct count's clipped values that would be new. None if owners clearly share some.

    Under one bound, `apart` counts each owner's values and `together` counts each value once. Both have noise of that
    scale. `total` is the first count with no bound. Values that are shared by chance collide more as more are kept.
    """
    if apart - together > _SHARED * scale:
        return None
    generator = np.random.default_rng(0)
    shared = np.abs(apart - together + generator.laplace(0, scale, (2, DRAWS)).sum(axis=0)) / max(apart, scale)
    found: Floats = np.maximum(1 - shared, 0) ** (2 * max(total / max(apart, scale), 1))
    return np.where(generator.random(DRAWS) < _UNSEEN_SHARING, found, 1)


def restored(survey: Survey, bound: int, concentration: float, unit: float, new: Floats) -> Restored:
    """Estimates what the bound removes. It must be a rung of the latest round. `new` is as `novelty` gives it."""
    reading, found = survey.readings[-1], [survey.people(crowd) for crowd in survey.crowds]
    rungs = np.array(reading.round.rungs, dtype=np.float64) * unit
    likely, drawn = np.sum([each.likely for each in found], axis=0), np.sum([each.drawn for each in found], axis=0)
    over = np.maximum(rungs - bound * unit, 0)
    kept = max(float(likely @ (rungs - over)), bound * unit * reading.scale)
    lost, squares = np.maximum(drawn @ over, 0) * new, np.maximum(drawn, 0) @ over**2 * concentration
    growth = 1 + max(float(likely @ over), 0) / kept
    return Restored(bound, growth=growth, blur=reading.scale, kept=kept, lost=lost, squares=squares)
