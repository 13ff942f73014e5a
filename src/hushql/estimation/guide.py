"""Decides which rounds of the ladder to measure for one total, from what the earlier rounds showed.

A small first round adds all the sums together, to see where people stand. With few sums, the rest of epsilon then goes
to a ladder that keeps them apart. With many, every rung would add noise to each, so they are clipped at one bound
and scaled up by what that is estimated to remove.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hushql.core.bounding.rounds import EDGES, Finding, Floats, Round, Task
from hushql.estimation.cells import estimate
from hushql.estimation.clipping import Candidates, novelty, restored
from hushql.estimation.survey import Survey

_PEOPLE_NEEDED = 25
"""One sum is measured if about this many people, divided by its epsilon, add to it."""
_LOOKS = (Fraction(1, 40), Fraction(3, 25), Fraction(9, 25))
"""The shares of epsilon for looking where people stand. Each is spent only if the one before found nobody."""
_TAIL_SHARE = Fraction(2, 25)
"""The share for measuring what a bound clips."""
_SHARING_SHARE = Fraction(1, 20)
"""The share for each of the two counts that tell whether owners share the values of a distinct count."""
_FEW_SUMS, _MANY_SUMS = 8, 64
"""Up to the first number of sums the ladder is always used, and above the second never."""
_THIN = 40
"""In between, the sums are clipped if each has fewer people than this, divided by epsilon."""
_APART = 16
"""The sums are kept apart up to this many times the size at which people grow scarce."""
_SPREAD = 0.4
"""The concentration of people who may be in several sums, where 1 is all in one."""
_EXACT = 0.02
"""Noise of this scale, in people, hides nobody."""
_TOP = 2**90
_TOP_BY_CELL = 2**44
"""Before anybody is found, larger values than this are looked for in all the sums together, to save draws."""


def people_needed(epsilon: float, sums: int = 1) -> float:
    """About how many people a total needs in order to be measured at its share of epsilon."""
    return _PEOPLE_NEEDED * min(math.sqrt(max(sums, 1)), 4) / epsilon


@dataclass(frozen=True)
class Guide:
    """What is publicly known of the amounts that owners add to a total."""

    likely: tuple[float, float]
    """A crowd outside these sizes needs more evidence."""
    is_signed: bool = False
    one_cell_each: bool = False
    most_in_a_sum: int | None = None
    """The most that an owner can add to one sum, if that is known."""
    noise_weight: int = 1
    """Above 1, the bound is wanted for its own sake, and noise is this many times worse than clipping."""

    def __call__(self, task: Task) -> Finding:
        return _Climb(self, task).finding()


class _Climb:
    def __init__(self, guide: Guide, task: Task) -> None:
        self._guide, self._task, self._left, self._unit = guide, task, task.epsilon, float(task.resolution)
        self._lowest = 2 ** max(0, math.floor(math.log2(task.lowest / task.resolution)))
        most = guide.most_in_a_sum and guide.most_in_a_sum * max(task.sums, 1) / task.resolution
        self._highest = EDGES[bisect_left(EDGES, max(min(most or _TOP, _TOP), self._lowest))]
        low, high = guide.likely
        self._survey = Survey(self._lowest, (low / self._unit, high / self._unit), guide.is_signed)
        self._concentration = 1 if guide.one_cell_each else _SPREAD

    def finding(self) -> Finding:
        task, survey = self._task, self._survey
        must_clip = task.needs_bound or self._guide.noise_weight > 1 or not 0 < task.sums <= _MANY_SUMS
        for share in _LOOKS if must_clip else _LOOKS[: 1 + (task.sums > _FEW_SUMS)]:
            self._measure(self._lowest, task.epsilon * share)
            if survey.readings[-1].scale < _EXACT:
                return Finding(min(int(survey.last), self._highest) if survey.crowds else self._lowest)
            if survey.crowds:
                break
        else:
            if must_clip:
                return Finding(self._lowest, has_too_few=self._hides_people())
            return self._by_cell(self._lowest, _TOP_BY_CELL / self._unit)
        candidates, scale = Candidates(survey, self._highest), 1 / float(self._left)
        if must_clip or (task.sums > _FEW_SUMS and candidates.people < _THIN * scale * task.sums):
            return self._clip(candidates, scale * max(task.sums, 1) * self._guide.noise_weight)
        # Rungs with too few people to tell the sums apart are pooled, which leaves less noise on their number.
        top = _APART * max(candidates.size_with(0.3 * scale * math.sqrt(task.sums)), survey.last)
        return self._by_cell(candidates.best_first_rung(scale * task.sums), top)

    def _clip(self, candidates: Candidates, noise: float) -> Finding:
        restores = self._guide.noise_weight == 1
        new = self._novelty(candidates) if self._task.count_distinct else np.ones(1)
        if new is None:
            return Finding(self._lowest, shares_values=True)
        bound = first = candidates.best_bound(noise, restores)
        while first % 2 == 0 and first // 2 >= self._lowest:
            first //= 2
        self._measure(first, self._task.epsilon * _TAIL_SHARE)
        if restores:
            return restored(self._survey, bound, self._concentration, self._unit, new)
        return Finding(Candidates(self._survey, self._highest).best_bound(noise, restores))

    def _novelty(self, candidates: Candidates) -> Floats | None:
        """By draw, the share of the clipped values that nobody else has. It is None if owners clearly share values."""
        task, epsilon = self._task, self._task.epsilon * _SHARING_SHARE
        assert task.count_distinct is not None
        bound = int(candidates.size_with(candidates.people / 3))
        self._left -= 2 * epsilon
        apart = task.measure(Round((bound,), epsilon, netted=1)).pooled[0, 0] * bound
        return novelty(apart, task.count_distinct(bound, epsilon), bound / float(epsilon), candidates.total)

    def _by_cell(self, first: int, top: float) -> Finding:
        """Spends what is left on a ladder that keeps the sums apart up to the size `top`."""
        self._measure(first, self._left, max(top, first))
        if self._survey.crowds:
            return estimate(self._survey, self._concentration, self._unit)
        nothing = np.zeros(self._task.sums)
        scales = nothing + self._survey.readings[-1].scale * self._guide.likely[0]
        return Finding(self._lowest, self._hides_people(), values=nothing, scales=scales)

    def _hides_people(self) -> bool:
        return _PEOPLE_NEEDED * self._survey.readings[-1].scale > 0.5

    def _measure(self, first: int, epsilon: Fraction, by_cell_to: float = 0) -> None:
        """Measures the rungs that double from `first`."""
        rungs = [first]
        while rungs[-1] < self._highest:
            rungs.append(2 * rungs[-1])
        netted = int(bool(by_cell_to) and first > self._lowest) if self._guide.is_signed else len(rungs)
        self._left -= epsilon
        wanted = Round(tuple(rungs), epsilon, sum(rung <= by_cell_to for rung in rungs), netted)
        self._survey.add(self._task.measure(wanted), is_last_chance=epsilon >= self._task.epsilon * _LOOKS[-1])
