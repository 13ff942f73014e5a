"""From how often an event happened on each side, to what epsilon must at least be."""

import math

import numpy as np
from scipy.special import betaincinv

from hushql.owner.audit.sample import Floats


def clopper_pearson(count: int, runs: int, tail: float) -> tuple[float, float]:
    """Ends that the true probability is beyond with a chance of at most `tail` each."""
    low = betaincinv(count, runs - count + 1, tail) if count else 0.0
    high = 1 - betaincinv(runs - count, count + 1, tail) if count < runs else 1.0
    return float(low), float(high)


def least_epsilon(more: int, fewer: int, runs: int, delta: float, false_alarm: float) -> float:
    """Privacy needs P <= e^epsilon Q + delta. This is too high only if P's or Q's interval misses."""
    p, q = clopper_pearson(more, runs, false_alarm / 2)[0], clopper_pearson(fewer, runs, false_alarm / 2)[1]
    return math.log((p - delta) / q) if p - delta > q else 0.0


def promise(more: Floats, fewer: Floats, runs: int, delta: float, z: float) -> Floats:
    """A quick guess at e^`least_epsilon` for many events, by Wilson's intervals. It only chooses among them."""

    def end(count: Floats, side: int) -> Floats:
        return (count + z * z / 2 + side * z * np.sqrt(count * (1 - count / runs) + z * z / 4)) / (runs + z * z)

    return (end(more, -1) - delta) / end(fewer, 1)
