"""Turns the requests' weights into shares of the query's epsilon and delta."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from hushql.privacy.certificate import MAX_EPSILON
from hushql.privacy.request import Request


def scaled(requests: Sequence[Request], epsilon: Fraction, delta: Fraction) -> tuple[Request, ...]:
    weight, smoothed = sum(each.epsilon for each in requests), sum(each.method == "elastic" for each in requests)
    shared = (each.scaled(min(epsilon, MAX_EPSILON) / weight) if weight else each for each in requests)
    return tuple(replace(each, delta=delta / smoothed) if each.method == "elastic" else each for each in shared)
