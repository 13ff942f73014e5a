"""Finds the keys that many owners have, with delta = 0.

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
from hushql.core.mechanisms import noise, prior
from hushql.core.mechanisms.steps import watched
from hushql.core.units.ownership import by_owner

INVENTION = Fraction(1, 10**6)
"""At most the chance that a release shows any invented key. The argument needs it to be at most 1/2."""


@dataclass(frozen=True)
class Threshold:
    epsilon: Fraction
    delta: Fraction = Fraction(0)

    @property
    def one(self) -> int:
        """An owner's whole weight, in steps so small that the noise's scale is at least 2^16 of them."""
        return math.ceil(max(Fraction(1), self.epsilon) * 2**16)

    def weights(self, rows: Relation, owner: Column, keys: Sequence[Column]) -> Relation:
        """Each key with its weight, less a public allowance that keeps one owner's own keys in the engine."""
        allowance = math.floor(self.one * min(Fraction(1), 4 / self.epsilon))
        count, weight = Column(INTEGER), Column(WIDE)
        pairs = Window(by_owner(rows, owner, keys, {}), count, Aggregation("count"), (owner,))
        sums = Aggregate(pairs, tuple(keys), {weight: Aggregation("sum", call("quotient", self.one, count))})
        net = call("subtract", call("least", weight, noise.LIMIT), allowance)
        return Project(
            Filter(sums, call("lt", allowance, weight)), {**{key: key for key in keys}, Column(INTEGER): net}
        )

    @watched
    def select(self, weights: Mapping[Row, int], types: Sequence[Type]) -> list[Row]:
        """The released keys, likeliest first: an order that depends on nothing but the keys."""
        scale = noise.scale_for(self.one, self.epsilon)
        draws = noise.laplace([0] * len(weights), self.one, self.epsilon)
        found, most = _invented(types), math.inf
        if self.delta:
            most = (
                max(1.0, noise.surprise(self.delta) + float(self.epsilon) + math.log(-math.expm1(-self.epsilon))) + 1e-3
            )
        for (key, weight), drawn in zip(weights.items(), draws, strict=True):
            pure = sum(map(prior.surprise, key)) - math.log(INVENTION)
            level = scale * (min(pure, most) if pure < math.inf else pure)
            if level < noise.LIMIT and math.ceil(level) - weight <= drawn < math.ceil(level):
                found.append(key)
        # Adding 0.0 turns -0.0, which one member of a group may have lent it, into 0.0.
        canonical = {tuple(value + 0.0 if isinstance(value, float) else value for value in key) for key in found}
        return sorted(
            canonical,
            key=lambda key: (
                sum(map(prior.surprise, key)),
                [(v is None, 0 if v is None else v) for v in key],
            ),
        )


def _invented(types: Sequence[Type]) -> list[Row]:
    keys = []
    for _ in range(_poisson(INVENTION)):
        with suppress(prior.NotAKey):
            keys.append(tuple(prior.draw(kind) for kind in types))
    return keys


def _poisson(mean: Fraction) -> int:
    """Exact, for a mean below 1: n with chance proportional to mean^n, kept with chance 1/n!."""
    while True:
        count = 0
        while secrets.randbelow(mean.denominator) < mean.numerator:
            count += 1
        if secrets.randbelow(math.factorial(count)) == 0:
            return count
