"""What the rounds so far say about the people: where they stand, and how many there may be on each rung."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushql.core.bounding.rounds import Floats, Reading
from hushql.estimation.crowd import Counts, find_crowd
from hushql.estimation.tail import DRAWS, Tail, fit_tail, is_near

_FAR = 0.25
"""The nats against a crowd for each octave that it lies above the likely sizes. Under them it is twice this."""
_BESIDE, _ELSEWHERE = -2.5, 4.0
"""The nats against a second crowd, of the other sign, on the first one's rungs and off them."""
_EARLY = 5.0
"""The nats against a crowd in a small round. A mistake there would send the later rounds to the wrong rungs."""
_AGAIN = 3.0
"""The nats against a later round's crowd, once an earlier round has found one."""
_SURE = 16
"""A count of this many standard deviations is taken as it is."""
_FAINT = 8
"""Intervals widen by this over the square of the fullest rung's count, in standard deviations."""
_CEILING = 16
"""One draw in this many has nobody above the last clear rung."""
_POINT = 0.42
"""The quantile of the hidden people's plausible totals that is given as the estimate.

Those totals have a long upper tail, so the likeliest lies under their median.
"""


@dataclass(frozen=True)
class Crowd:
    """The values of one sign, with the lowest and highest rungs that clearly hold some."""

    side: int
    """0 for positive values, and 1 for negative ones."""
    first: float
    last: float

    @property
    def sign(self) -> int:
        return 1 - 2 * self.side

    def holds(self, rungs: Floats) -> NDArray[np.bool_]:
        return (rungs >= self.first) & (rungs <= self.last)


@dataclass(frozen=True)
class People:
    """How many people are on each rung of the latest round."""

    counts: Counts
    drawn: Floats
    """Plausible true numbers, by draw and rung."""
    likely: Floats


class Survey:
    """The readings of one ladder. Sizes are in fixed point."""

    def __init__(self, lowest: int, likely: tuple[float, float], is_signed: bool) -> None:
        self.readings: list[Reading] = []
        self.crowds: list[Crowd] = []
        """The larger one first."""
        self._cautions: list[float] = []
        self.lowest, self._likely, self._sides = lowest, likely, range(1 + is_signed)
        # The draws only describe noise that has been added already, so the same readings may give the same ones.
        self._generator = np.random.default_rng(0)

    def add(self, reading: Reading, is_last_chance: bool) -> None:
        """Takes in a round. If a larger one can still follow, missing a crowd costs little."""
        self.readings.append(reading)
        self._cautions.append(0 if is_last_chance else _EARLY)
        self.crowds = [crowd for side in self._sides if (crowd := self._crowd(side))]
        if self.crowds and len(self._sides) > 1:
            main = max(self.crowds, key=lambda crowd: sum(self.clear(crowd, each).sum() for each in self.readings))
            self.crowds = [main, *filter(None, [self._crowd(1 - main.side, main)])]

    @property
    def last(self) -> float:
        return max(crowd.last for crowd in self.crowds)

    def has_bulk(self, reading: Reading) -> bool:
        """Whether the first rung holds many people from far under it, so that it says little of how many they are."""
        return reading.round.rungs[0] > self.lowest

    def clear(self, crowd: Crowd, reading: Reading) -> Floats:
        """The number of the crowd's people on each rung, as measured."""
        counts = counts_of(reading, crowd.side)
        return np.where(crowd.holds(counts.rungs), np.maximum(counts.people, 0), 0)

    def tail(self, crowd: Crowd, weights: Floats | None = None) -> Tail:
        return fit_tail([self._telling(each, crowd.side, weights) for each in self.readings], crowd.last)

    def people(self, crowd: Crowd, weights: Floats | None = None) -> People:
        """The crowd's rungs are taken as measured, and the rest are inferred. `weights` is as for `counts_of`."""
        counts = counts_of(self.readings[-1], crowd.side, weights)
        is_sure = (counts.rungs < crowd.last) | (counts.rungs == crowd.last) & (
            counts.people > _SURE * counts.deviation
        )
        is_sure[0] |= self.has_bulk(self.readings[-1])
        sure, is_hidden = counts[is_sure], is_near(counts.rungs, crowd.last) & ~is_sure
        drawn, likely = np.zeros((DRAWS, len(counts.rungs))), np.where(is_sure, counts.people, 0)
        noise = self._generator.gamma(sure.terms, sure.scale, (2, DRAWS, len(sure.rungs)))
        drawn[:, is_sure] = sure.people + noise[0] - noise[1]
        if is_hidden.any():
            drawn[:, is_hidden] = hidden = self.tail(crowd, weights).people(counts[is_hidden], self._generator)
            middling = np.argsort(hidden @ counts.rungs[is_hidden])[int(DRAWS * (_POINT - 0.1)) :][: DRAWS // 5]
            likely[is_hidden] = hidden[middling].mean(axis=0)
            # The curves seldom end at once, but values with a ceiling do.
            drawn[::_CEILING, is_hidden & (counts.rungs > crowd.last)] = 0
        # A faint crowd is found only when noise happens to favour it, so its true size is less certain than it looks.
        strength = float((counts.people / counts.deviation).max()) ** 2
        return People(counts, likely + (drawn - likely) * (1 + _FAINT / max(strength, _FAINT)), likely)

    def _telling(self, reading: Reading, side: int, weights: Floats | None = None) -> Counts:
        return counts_of(reading, side, weights)[int(self.has_bulk(reading)) :]

    def _crowd(self, side: int, beside: Crowd | None = None) -> Crowd | None:
        ends: list[float] = []
        for reading, caution in zip(self.readings, self._cautions, strict=True):
            counts = self._telling(reading, side)
            if not len(counts.rungs):
                continue
            under, over = np.log2(self._likely[0] / counts.rungs), np.log2(counts.rungs / self._likely[1])
            doubts = _FAR * (2 * np.maximum(under, 0) + np.maximum(over, 0))
            if beside:
                doubts = np.where(beside.holds(counts.rungs), _BESIDE, doubts + _ELSEWHERE)
            ends += find_crowd(counts, doubts + _AGAIN * bool(ends) + (0 if beside else caution)) or ()
        return Crowd(side, min(ends), max(ends)) if ends else None


def counts_of(reading: Reading, side: int, weights: Floats | None = None) -> Counts:
    """The people of one sign on each rung. Where a rung has cells they are added up, with `weights` if given."""
    cells, rungs = cells_of(reading, side), np.array(reading.round.rungs, dtype=np.float64)
    weights = np.ones(cells.shape[1]) if weights is None or not len(cells) else weights
    is_by_cell, most = np.arange(len(rungs)) < len(cells), weights.max()
    people = np.concatenate([cells @ weights, reading.pooled[side]])
    terms = np.where(is_by_cell, (weights**2).sum() / most**2, 1)
    return Counts(rungs, people, reading.scale * np.where(is_by_cell, most, 1), terms)


def cells_of(reading: Reading, side: int) -> Floats:
    """The entries of one sign, by rung and sum. On a netted rung they are the net amount of that sign."""
    cells: Floats = reading.by_cell[side].copy()
    cells[: reading.round.netted] -= reading.by_cell[1 - side, : reading.round.netted]
    return cells
