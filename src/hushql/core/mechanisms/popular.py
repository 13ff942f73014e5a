"""Chooses a few keys that many owners have, from all possible keys, with delta = 0.

Partition selection has each owner spread a weight of 1 over their keys, so it finds nothing where owners have many.
Here an owner counts in full for every key that they have, and each *pick* of a key costs its own share of epsilon.

A pick is the exponential mechanism with the prior as its base measure. Let m be a known lower bound on a key's prior,
and W(n) its weight when n owners have it. W(0) = m, and one more owner multiplies W by a factor from 1 to e^epsilon,
for the pick's epsilon. One of these is taken, in proportion to its weight:

    stop picking                  C >= 1 / INVENTION
    a draw from the prior         1
    a key not yet picked          W(n) - m, which is 0 unless someone has it.

So a key has the chance (prior - m + W(n)) / Z, where Z = C + 1 - the sum of m + the sum of W. The terms without W are
not negative, and do not depend on the data. One more owner therefore multiplies both the numerator and Z by factors
from 1 to e^epsilon, and their ratio by at most e^epsilon either way. Every other outcome has a constant over Z. The
picks' epsilons add up. At each pick a stop is C times as likely as an invented key, and there is at most one stop, so
any key is invented with a chance of at most INVENTION.
"""

import heapq
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from hushql.algebra.tables import Row
from hushql.algebra.types import Type
from hushql.core.accounting import Step
from hushql.core.mechanisms import discovery
from hushql.core.mechanisms.discovery import KeySelection, canonical, drawn_key, information, likeliest_first
from hushql.core.mechanisms.noise import LIMIT, NoisyMax, geometric, scale_for, softmax
from hushql.core.request import Cost, Popular
from hushql.deadline import check_time

_FLATTER = 4
"""Well above a stop's weight, W rises this many times more slowly and ignores the prior, so long keys do not lose."""
_WORTH = 1.4
"""What one more key adds to an option's score, in scales of the noise in choosing among the options."""
_SAFETY = 2
"""In those scales, how many owners the last key should have to spare."""
_PLENTY = 4
"""A key that is found with ease counts as up to this many."""


@dataclass(frozen=True)
class PopularKeys(Step[list[Row]]):
    """Picks up to `picks` keys. One more owner must add 0 or 1 to each of `owners`, where a missing key has 0."""

    owners: Mapping[Row, int]
    types: Sequence[Type]
    picks: int
    epsilon: Fraction

    @cached_property
    def one(self) -> int:
        """The most that an owner adds to a score, in steps so small that the scale is at least 2^16 of them."""
        return discovery.whole_weight(self.epsilon)

    @cached_property
    def scale(self) -> float:
        return scale_for(self.one * self.picks, self.epsilon)

    @property
    def cost(self) -> Cost:
        return Cost(self.one * self.picks / Fraction(self.scale))

    def draw(self) -> list[Row]:
        """Each weight is e^(score / scale) for an integer score, so the draw is exact.

        A key is first drawn by W. With the chance m / W that draw is void, which leaves it the weight W - m.
        """
        stop = min(math.ceil(-self.scale * math.log(discovery.INVENTION)) + 1, LIMIT)
        # The factor covers rounding. A key that is too long to be given a score has m = 0, and W = 0.
        lengths = {
            key: self.scale * each * (1 + 1e-9) for key, each in zip(self.owners, information(self.owners), strict=True)
        }
        lowest = {key: -math.ceil(length) for key, length in lengths.items() if length < LIMIT // 2}
        scores = {}
        for key, low in lowest.items():
            count = self.owners[key] * self.one
            scores[key] = min(low + count, stop + count // _FLATTER, LIMIT)
        picked: list[Row] = []
        left = self.picks
        while left and (place := softmax([stop, 0, *scores.values()], self.scale)):
            keys = drawn_key(self.types) if place == 1 else [list(scores)[place - 2]]
            if place == 1 or geometric(1, self.scale)[0] < scores[keys[0]] - lowest[keys[0]]:
                picked, left = picked + keys, left - 1
                scores = {key: score for key, score in scores.items() if key not in keys}
        return likeliest_first(set(map(canonical, picked)))


def choice_of_picks(wanted: Popular, selection: KeySelection, owners: Mapping[Row, int], picking: Fraction) -> NoisyMax:
    """The step that chooses how to find keys: 0 for partition selection, or else how many picks share `picking`.

    Each option scores by how many keys it would find. Option 0 sums, over the keys, how far each weight is above its
    threshold, up to a cap. An owner's weights add up to at most 1, so one more owner raises that by 0 to 1. A number
    of picks is marked down by the owners that its last key lacks, and one more owner lowers those by 0 to 1. All scores
    therefore move one way by at most one owner, which is what `NoisyMax` requires.
    """
    one = discovery.whole_weight(selection.epsilon)
    worth, safety = (math.ceil(each * one / wanted.epsilon) for each in (_WORTH, _SAFETY))
    levels = zip(selection.weights.values(), selection.thresholds(selection.weights), strict=True)
    scores = [sum(max(0, min(weight - level, _PLENTY * worth)) for weight, level in levels) - worth]
    for picks, spare in enumerate(_spare_owners(owners, wanted.most, picking, one), 1):
        # Owners to spare make the most picks a sure choice, unless partition selection finds more keys with ease.
        counted = (_PLENTY - 1) * picks * worth if picks == wanted.most else 0
        scores.append(picks * worth + min(spare - safety, counted))
    return NoisyMax(scores, one, wanted.epsilon)


def _spare_owners(owners: Mapping[Row, int], most: int, epsilon: Fraction, one: int) -> list[int]:
    """For each number of picks j, the owners that the j-th best key has beyond what it needs, times `one`.

    What a key needs is public, so each key's surplus moves as its owners do, and so does the j-th largest. It is taken
    to be at least that of a key with no information and no owners, so the keys that nobody has can be left out.
    """
    per_nat, found = float(one / epsilon), []
    stop = math.ceil(-per_nat * math.log(discovery.INVENTION))
    lengths = ((count * one, per_nat * nats) for count, nats in zip(owners.values(), information(owners), strict=True))
    keys = [(count, math.ceil(length)) for count, length in lengths if length < math.inf]
    for picks in range(1, most + 1):
        check_time()
        keys = [(count, length) for count, length in keys if count > picks * length]
        best = heapq.nlargest(picks, (count - picks * length for count, length in keys))
        found.append((best[-1] if len(best) == picks else 0) - picks * stop)
    return found
