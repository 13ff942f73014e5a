"""Partition selection: finds the keys that many owners have, and a noisy weight for each, with delta = 0.

Each owner spreads a weight of 1 over their keys. Write p for the distribution of the Laplace noise, T >= 0 for a
key's public threshold, and P for the chance that the noise is at least T. Were every possible key given noise, and
shown where its noisy weight y reached T, that would be private, but the keys that nobody has cannot be gone through.
They are *invented* instead: any key at all, independently and whatever the data, with some chance a. An invented key's
y is T plus a geometric draw, which has the noise's own tail, p(y) / P. That covers the p(y) that a key of weight 0
needs, so a key of weight w must add only the excess: it draws y = w + noise, and is kept if y >= T, except with chance
min(1, p(y) / p(y - w)). It is therefore shown with a given y >= T, or not shown, with the chances

    (1 - a) max(p(y - w), p(y)) + (a / P - (1 - a)) p(y),
    (1 - a) (the sum of p(y - w) over y < T, plus the sum of min(p(y - w), p(y)) over y >= T).

A step of w multiplies each p(y - w) by at most e^(1/scale), either way. The same then holds for a maximum or a minimum
with a constant, and for both chances so long as a >= P, which leaves no term negative. Keys are independent and an
owner's weights add up to at most 1, so the keys and their noisy weights are private together, for one epsilon. A key
that nobody has needs no draw, since at w = 0 it is never kept.

Keys are invented by a Poisson process of rate INVENTION * the prior, so with x = INVENTION * prior(key),
a = 1 - e^-x >= 0.78 x. T is set so that P <= 0.51 x. That margin swallows all rounding in T.

With a delta, T is lowered where it can be to where P <= delta / (e^epsilon - 1). Then a may be below P, and the
negative terms come to at most P over all y. So a step of w adds at most P (e^(1/scale) - 1) to what the chance of any
event is allowed. Over an owner's weight that sums to delta.
"""

import math
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import any_of, call
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Filter, OwnerJoin, Project, Relation
from hushql.algebra.tables import Row
from hushql.algebra.types import INTEGER, WIDE, Type
from hushql.core.accounting import Step
from hushql.core.mechanisms import prior
from hushql.core.mechanisms.noise import LIMIT, Laplace, geometric
from hushql.core.request import Cost, Discovery, KeyCount

INVENTION = Fraction(1, 10**6)
"""At most the chance that a release shows any invented key. The argument needs it to be at most 1/2."""


def whole_weight(epsilon: Fraction) -> int:
    """An owner's whole weight, in steps so small that the noise's scale is at least 2^16 of them."""
    return math.ceil(max(Fraction(1), epsilon) * 2**16)


def _allowance(epsilon: Fraction) -> int:
    """What is taken off each key's weight, in steps: one owner's weight, or four scales of noise if that is less."""
    return math.floor(whole_weight(epsilon) * min(Fraction(1), 4 / epsilon))


def spared_owners(discovery: Discovery) -> int:
    """What is taken off each key's number of owners. A key with so few could hardly be chosen as a popular one."""
    return math.ceil(1 / discovery.epsilon)


def key_weights(discovery: Discovery, pairs: Relation, owner: Column) -> Relation:
    """The statement for each key's weight, and then for its number of owners if popular keys may be chosen.

    `pairs` must have one row for each owner and key.

    Each is less a public allowance, and at least 0, which moves no two values further apart. A key that is left with
    nothing is the same as one that nobody has, so it stays in the engine.
    """
    one, keys = whole_weight(discovery.epsilon), discovery.columns
    count, weight = Column(INTEGER), Column(WIDE)
    counted = OwnerJoin(pairs, owner, {count: Aggregation("count")})
    sums, allowances = {weight: Aggregation("sum", call("quotient", one, count))}, [_allowance(discovery.epsilon)]
    if discovery.popular:
        sums[Column(INTEGER)] = Aggregation("count")
        allowances.append(spared_owners(discovery))
    excess: dict[Column, Expression] = {
        Column(INTEGER): call("greatest", call("subtract", call("least", total, LIMIT), allowance), 0)
        for total, allowance in zip(sums, allowances, strict=True)
    }
    kept = any_of(call("lt", allowance, total) for total, allowance in zip(sums, allowances, strict=True))
    return Project(Filter(Aggregate(counted, keys, sums), kept), {**{key: key for key in keys}, **excess})


@dataclass(frozen=True)
class KeySelection(Step[dict[Row, int]]):
    """Releases keys with their noisy weights. The order depends on the keys alone."""

    weights: Mapping[Row, int]
    types: Sequence[Type]
    epsilon: Fraction
    delta: Fraction = Fraction(0)

    def _noise(self, count: int) -> Laplace:
        return Laplace([0] * count, whole_weight(self.epsilon), self.epsilon)

    @property
    def cost(self) -> Cost:
        return self._noise(0).cost + Cost(delta=self.delta)

    def thresholds(self, keys: Iterable[Row]) -> list[int]:
        """The least noisy weight with which each key is shown. This is public. A key at `LIMIT` is never shown."""
        scale, most = self._noise(0).scale, math.inf
        if self.delta:
            nats = self.cost.log_inverse_delta + float(self.epsilon) + math.log(-math.expm1(-self.epsilon))
            most = max(1.0, nats) + 1e-3
        rarity = -math.log(INVENTION)
        pure = (nats + rarity for nats in information(keys))
        return [math.ceil(min(scale * min(nats, most), LIMIT)) if nats < math.inf else LIMIT for nats in pure]

    def thresholds_in_owners(self, keys: Iterable[Row]) -> list[float]:
        """The same as a number of owners who have no other key, before the allowance is taken off."""
        one, allowance = whole_weight(self.epsilon), _allowance(self.epsilon)
        return [(level + allowance) / one for level in self.thresholds(keys)]

    def draw(self) -> dict[Row, int]:
        """Weights and noisy weights are cut off at `LIMIT`, so a draw that saturates changes nothing."""
        noise = self._noise(len(self.weights))
        real = zip(self.weights.items(), noise.draw(), self.thresholds(self.weights), strict=True)
        passed = {key: weight + drawn for (key, weight), drawn, level in real if LIMIT > level <= weight + drawn}
        # A geometric draw is at least m with the chance e^(-m / scale), which for this m is p(y) / p(y - w).
        tested = zip(passed.items(), geometric(len(passed), noise.scale), strict=True)
        found = {canonical(key): y for (key, y), drawn in tested if drawn < y - abs(y - self.weights[key])}
        invented = [canonical(key) for key in _invented(self.types)]
        tails = zip(invented, self.thresholds(invented), geometric(len(invented), noise.scale), strict=True)
        found |= {key: level + drawn for key, level, drawn in tails if level < LIMIT}
        return {key: min(found[key], LIMIT) for key in likeliest_first(found)}

    def counted(self, count: KeyCount, found: Mapping[Row, int]) -> dict[Column, list[float] | float]:
        """The released columns of a count, in owners, from what `draw` gave."""
        one, allowance, (part,) = whole_weight(self.epsilon), _allowance(self.epsilon), count.parts
        return {
            part: [(weight + allowance) / one for weight in found.values()],
            count.threshold_column: self.thresholds_in_owners(found),
            count.noise_column: self._noise(0).scale / one,
            count.bound_column: 1.0,
        }


def information(keys: Iterable[Row]) -> list[float]:
    """Each key's information. A value that many keys share is worked out once."""
    of_value = lru_cache(maxsize=None, typed=True)(prior.information)
    return [sum(map(of_value, key)) for key in keys]


def canonical(key: Row) -> Row:
    """Adding 0.0 turns -0.0, which one member of a group may have lent it, into 0.0."""
    return tuple(value + 0.0 if isinstance(value, float) else value for value in key)


def likeliest_first(keys: Collection[Row]) -> list[Row]:
    """The keys in an order that depends on nothing else."""
    nats = dict(zip(keys, information(keys), strict=True))
    return sorted(keys, key=lambda key: (nats[key], [(v is None, 0 if v is None else v) for v in key]))


def drawn_key(types: Sequence[Type]) -> list[Row]:
    """One key from the prior, or none if the draw fell outside a type."""
    with suppress(prior.NotAKey):
        return [tuple(prior.draw(kind) for kind in types)]
    return []


def _invented(types: Sequence[Type]) -> list[Row]:
    return [key for _ in range(_poisson(INVENTION)) for key in drawn_key(types)]


def _poisson(mean: Fraction) -> int:
    """An exact Poisson draw for a mean below 1. It draws n in proportion to mean^n, and keeps it with chance 1/n!."""
    while True:
        count = 0
        while secrets.randbelow(mean.denominator) < mean.numerator:
            count += 1
        if secrets.randbelow(math.factorial(count)) == 0:
            return count
