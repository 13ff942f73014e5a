"""Turns how often an event happened on each side into a lower bound on epsilon."""

import math

import numpy as np
from scipy.special import betaincinv

from hushql.owner.audit.sample import Floats


def clopper_pearson(count: int, runs: int, tail: float) -> tuple[float, float]:
    """The exact interval for a probability. The true one is beyond each end with a chance of at most `tail`."""
    low = betaincinv(count, runs - count + 1, tail) if count else 0.0
    high = 1 - betaincinv(runs - count, count + 1, tail) if count < runs else 1.0
    return float(low), float(high)


def least_epsilon(more: int, fewer: int, runs: int, delta: float, false_alarm: float) -> float:
    """A lower bound on epsilon, from an event's counts. It is too high with a chance of at most `false_alarm`.

    Privacy needs P <= e^epsilon Q + delta, so the bound takes the low end of P's interval and the high end of Q's.
    """
    p, q = clopper_pearson(more, runs, false_alarm / 2)[0], clopper_pearson(fewer, runs, false_alarm / 2)[1]
    return math.log((p - delta) / q) if p - delta > q else 0.0


def estimated_ratio(more: Floats, fewer: Floats, runs: int, delta: float, z: float) -> Floats:
    """Approximate e^`least_epsilon` for many events at once, by Wilson's intervals. It is used only to rank them."""

    def end(count: Floats, side: int) -> Floats:
        return (count + z * z / 2 + side * z * np.sqrt(count * (1 - count / runs) + z * z / 4)) / (runs + z * z)

    return (end(more, -1) - delta) / end(fewer, 1)
