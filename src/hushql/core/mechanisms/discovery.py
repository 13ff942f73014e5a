"""Partition selection: finds the keys that many owners have, with delta = 0.

Each owner spreads a weight of 1 over their keys. A key of weight w is released if it is *invented*, which
happens to any key at all, independently and whatever the data, with some chance a; or if its noise Z falls
in [T - w, T). With P(w) the chance that Z >= T - w, it is therefore released with chance

    f(w) = a + (1 - a)(P(w) - P(0)).

A step of w multiplies P(w) and 1 - P(w) by at most e^(1/scale). The same then holds for 1 - f(w), which is
(1 - a)(1 - P(w) + P(0)), and for f(w) so long as a >= P(0). Keys are independent and an owner's weights add
up to at most 1, so the set of keys is private. A key that nobody has needs no draw: f(0) is a.

Keys are invented by a Poisson process of rate INVENTION * the prior, so with x = INVENTION * prior(key),
a = 1 - e^-x >= 0.78 x. T is set so that P(0) <= 0.51 x. That margin swallows all rounding in T.

With a delta, T is lowered where it can be to where P(0) <= delta / (e^epsilon - 1). Then a may be below P(0), and
a step of w adds at most P(0)(e^(1/scale) - 1) to what f(w) is allowed. Over an owner's weight that sums to delta.
"""

import math
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, Project, Relation, Window
from hushql.algebra.tables import Row
from hushql.algebra.types import INTEGER, WIDE, Type
from hushql.core.accounting import Step
from hushql.core.mechanisms import prior
from hushql.core.mechanisms.noise import LIMIT, Laplace
from hushql.core.request import Cost, Discovery
from hushql.core.units.ownership import by_owner

INVENTION = Fraction(1, 10**6)
"""At most the chance that a release shows any invented key. The argument needs it to be at most 1/2."""


def whole_weight(epsilon: Fraction) -> int:
    """An owner's whole weight, in steps so small that the noise's scale is at least 2^16 of them."""
    return math.ceil(max(Fraction(1), epsilon) * 2**16)


def key_weights(discovery: Discovery, rows: Relation, owner: Column) -> Relation:
    """The statement for each key's weight, less a public allowance. Keys within the allowance stay in the engine."""
    one, keys = whole_weight(discovery.epsilon), discovery.columns
    allowance = math.floor(one * min(Fraction(1), 4 / discovery.epsilon))
    count, weight = Column(INTEGER), Column(WIDE)
    pairs = Window(by_owner(rows, owner, keys, {}), count, Aggregation("count"), (owner,))
    sums = Aggregate(pairs, keys, {weight: Aggregation("sum", call("quotient", one, count))})
    net = call("subtract", call("least", weight, LIMIT), allowance)
    return Project(Filter(sums, call("lt", allowance, weight)), {**{key: key for key in keys}, Column(INTEGER): net})


@dataclass(frozen=True)
class KeySelection(Step[list[Row]]):
    """Releases keys by their weights, likeliest first under the prior: an order that depends on the keys alone."""

    weights: Mapping[Row, int]
    types: Sequence[Type]
    epsilon: Fraction
    delta: Fraction = Fraction(0)

    def _noise(self) -> Laplace:
        return Laplace([0] * len(self.weights), whole_weight(self.epsilon), self.epsilon)

    @property
    def cost(self) -> Cost:
        return self._noise().cost + Cost(delta=self.delta)

    def draw(self) -> list[Row]:
        noise, found, most = self._noise(), _invented(self.types), math.inf
        if self.delta:
            nats = self.cost.log_inverse_delta + float(self.epsilon) + math.log(-math.expm1(-self.epsilon))
            most = max(1.0, nats) + 1e-3
        scale = noise.scale
        for (key, weight), drawn in zip(self.weights.items(), noise.draw(), strict=True):
            pure = _information(key) - math.log(INVENTION)
            level = scale * (min(pure, most) if pure < math.inf else pure)
            if level < LIMIT and math.ceil(level) - weight <= drawn < math.ceil(level):
                found.append(key)
        # Adding 0.0 turns -0.0, which one member of a group may have lent it, into 0.0.
        canonical = {tuple(value + 0.0 if isinstance(value, float) else value for value in key) for key in found}
        return sorted(canonical, key=lambda key: (_information(key), [(v is None, 0 if v is None else v) for v in key]))


def _information(key: Row) -> float:
    return sum(map(prior.information, key))


def _invented(types: Sequence[Type]) -> list[Row]:
    keys = []
    for _ in range(_poisson(INVENTION)):
        with suppress(prior.NotAKey):
            keys.append(tuple(prior.draw(kind) for kind in types))
    return keys


def _poisson(mean: Fraction) -> int:
    """An exact Poisson draw for a mean below 1. It draws n in proportion to mean^n, and keeps it with chance 1/n!."""
    while True:
        count = 0
        while secrets.randbelow(mean.denominator) < mean.numerator:
            count += 1
        if secrets.randbelow(math.factorial(count)) == 0:
            return count
