"""Finds the rungs on which people stand, among the many that hold only noise."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushql.core.bounding.rounds import Floats

_FOUND = 7.0
"""The evidence, in nats, that neighbouring rungs need together to be taken for a crowd."""
_PER_RUNG = 1.3
"""What each of those rungs must add to the evidence, since a longer run of them has more chances to look full."""
_ALONE = 14.5
"""The evidence that a rung needs far from the crowd. A mistake there could make a total many times too large."""
_NEXT = 4.0
"""The evidence that the rung just above the crowd needs to be part of it."""


@dataclass(frozen=True)
class Counts:
    """The noisy number of people on some rungs. The noise on each is a sum of `terms` Laplace draws."""

    rungs: Floats
    people: Floats
    scale: Floats
    terms: Floats

    @property
    def deviation(self) -> Floats:
        return self.scale * np.sqrt(2 * self.terms)

    def __getitem__(self, places: slice | NDArray[np.bool_]) -> "Counts":
        return Counts(self.rungs[places], self.people[places], self.scale[places], self.terms[places])


def surprisal(noise: Floats, scale: Floats, terms: Floats) -> Floats:
    """About minus the log likelihood of that much noise: Laplace for one term, and nearly normal for many."""
    knee = 1.8 * (terms - 1)
    found: Floats = np.sqrt((noise / scale) ** 2 + knee**2) - knee
    return found


def find_crowd(counts: Counts, doubts: Floats) -> tuple[float, float] | None:
    """The lowest and highest rungs that clearly hold people. `doubts` has the nats against a crowd starting at each."""
    evidence = np.sign(counts.people) * surprisal(counts.people, counts.scale, counts.terms)
    # Where noise is far less than one person, more evidence is free, and makes mistakes rarer still.
    caution = math.log1p(1 / float(counts.scale.min()))
    alone = np.flatnonzero(evidence > _ALONE + caution).tolist()
    sums = np.concatenate([[0], np.cumsum(np.minimum(evidence, 1e6) - _PER_RUNG)])
    starts = sums[:-1] + doubts
    scores = sums[1:] - np.minimum.accumulate(starts)
    end = int(scores.argmax())
    if scores[end] > _FOUND + caution:
        first = int(starts[: end + 1].argmin())
        last = max([first + int(evidence[first : end + 1].argmax()), *alone])
    elif alone:
        first, last = alone[0], alone[-1]
    else:
        return None
    while last + 1 < len(evidence) and evidence[last + 1] > _NEXT:
        last += 1
    return float(counts.rungs[first]), float(counts.rungs[last])
