"""Turns the requests' weights into shares of the query's epsilon and delta."""

from collections.abc import Sequence
from fractions import Fraction

from hushql.core.certificate import MAX_EPSILON
from hushql.core.request import Request


def scaled(requests: Sequence[Request], epsilon: Fraction, delta: Fraction) -> tuple[Request, ...]:
    weight, deltas = sum(each.epsilon for each in requests), sum(sum(each.deltas) for each in requests)
    factor = min(epsilon, MAX_EPSILON) / weight if weight else Fraction(1)
    return tuple(each.scaled(factor, delta / (deltas or 1)) for each in requests)
