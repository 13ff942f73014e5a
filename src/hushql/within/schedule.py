"""How much epsilon each round gets, from the widths that the earlier rounds showed.

Noise adds up in squares, so an earlier round does little for a much larger one. The last round must therefore be about
enough by itself, and those before it are kept just large enough to predict it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from hushql.core.ledger.budget import EXACT
from hushql.policy.amounts import MIN_EPSILON

MAX_ROUNDS = 10

_FIRST = 0.0005
"""The first round is this over the target, which is just enough for a count of 6,000 people."""
_FIRST_SHARE = 1 / 32
"""The most of the cap that the first round takes."""
_BLIND = 0.6
"""A wider interval says only that the value is small beside the noise. It may be zero."""
_STRIDE = 4
"""Rounds grow by this factor for as long as nothing can be predicted."""
_FAR, _PROBE = 10, 5
"""A prediction of over `_FAR` times the latest round is checked first, with a round `_PROBE` times smaller than it."""
_GROWTH = 1.3
"""Each round is about this much larger than the one before, or more."""
_STEPS = (10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100)
"""Amounts are rounded to these figures, which are easy to read in the history."""


@dataclass(frozen=True)
class Trend:
    """How an interval narrows as epsilon grows."""

    power: float
    """To make it k times narrower takes k to this power times the epsilon."""
    aim: float
    """A round that is meant to be the last gets this many times the prediction."""
    sure: float
    """With this many times the prediction, it seldom misses."""


BOUNDED = Trend(power=1, aim=1.25, sure=1.25)
UNEVEN = Trend(power=1.3, aim=1.35, sure=2.6)
"""For quantiles, and for the ladder, whose intervals narrow slowly since more epsilon shows it heavier people."""


def first_round(within: float, epsilon: Decimal, delta: Decimal) -> tuple[Decimal, Decimal]:
    """The first round's epsilon, and every round's delta, given the most of each that may be spent."""
    wanted = min(_FIRST / within, float(epsilon) * _FIRST_SHARE)
    return _rounded(max(wanted, float(MIN_EPSILON))), EXACT.divide(delta, MAX_ROUNDS)


class Schedule:
    """Each method takes the rounds' epsilons so far and what is left. It gives the next round's, or None to stop."""

    def __init__(self, within: float, trend: Trend) -> None:
        self._within, self._trend = within, trend
        self._predicted: float | None = None
        self.needed = 0.0
        """What one more round would take to meet the target."""
        self.is_lower_bound = True
        """Whether it may take any amount more than `needed`."""

    def after_width(self, width: float, charges: Sequence[Decimal], left: Decimal) -> Decimal | None:
        """The latest round had this width, which is above the target."""
        epsilon, room, trend = float(charges[-1]), float(left), self._trend
        self.is_lower_bound = width > _BLIND
        if self.is_lower_bound:
            self.needed = epsilon * max(_STRIDE, _BLIND / self._within)
            return min(_rounded(epsilon * _STRIDE), left) if self.needed <= room else None
        # One interval's width is itself noisy, so each prediction is averaged with the one before.
        own = epsilon * (width / self._within) ** trend.power
        predicted = self._predicted = math.sqrt(own * (self._predicted or own))
        aim, self.needed = max(predicted * trend.aim, epsilon * _GROWTH), max(predicted * trend.sure, epsilon)
        if aim > _FAR * epsilon:
            return _rounded(aim / _PROBE) if predicted <= room else None
        # Once more than half is gone there is little to save by stopping, so an even chance is worth taking.
        if (max(predicted, epsilon) if sum(charges) > left else self.needed) > room:
            return None
        # With no room for another try, the best chance is to spend all that is left.
        return _rounded(aim) if aim * (1 + _GROWTH) <= room else left

    def after_missing_groups(self, charges: Sequence[Decimal], left: Decimal) -> Decimal | None:
        """The latest round lacks some groups or all, and nothing tells how much more would find them."""
        latest, self.needed, self.is_lower_bound = charges[-1], float(left), True
        if left < latest:
            return None
        return _rounded(float(latest) * _STRIDE) if 2 * _STRIDE * latest <= left else left


def _rounded(epsilon: float) -> Decimal:
    exponent = math.floor(math.log10(epsilon)) - 1
    step = min(_STEPS, key=lambda each: abs(math.log10(epsilon / each) - exponent))
    return Decimal(f"{Decimal(step).scaleb(exponent).normalize():f}")
