"""Later releases that measure how far the rows of each cell lie from a centre that an earlier release gave."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import zip_longest

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import extend
from hushql.algebra.types import FLOAT
from hushql.core.request import NoisySums
from hushql.planner.aggregates.followups import FollowUps
from hushql.planner.aggregates.measures import Estimate, Measures, make_total
from hushql.planner.plan import InternalTotal

STEPS = 2**20
"""A deviation of one unit, or its square, is measured as this much, which is well inside the fixed point."""
LIKELY = (STEPS / 2**10, STEPS)
CORRECTIONS = 2
"""Each divides the mean's error by about epsilon times the number of people. Two reach a float's precision."""
_CAUTION = 2
"""The mean's error is taken to be this many times its noise. Clipping moves a mean too, and the variance of values
that are far from zero is nothing but that error if it is missed."""


@dataclass(frozen=True)
class Centre:
    """Each cell's noisy mean, and a size in which deviations from it are measured."""

    mean: Expression
    unit: Expression

    @property
    def error(self) -> Expression:
        """How far off the mean may be. This is 0 in the answer, and so only widens an interval."""
        return call("multiply", call("subtract", self.mean, call("shown", self.mean)), _CAUTION)


@dataclass(frozen=True, eq=False)
class Deviation:
    """How far a row's value lies from its cell's centre, in units. The rows of a step get it as `column`."""

    value: Expression
    centre: Centre
    column: Column = field(default_factory=lambda: Column(FLOAT))


@dataclass(frozen=True)
class Step:
    total: NoisySums
    deviations: Sequence[Deviation]


def corrected(
    centre: Centre,
    value: Expression,
    count: Estimate,
    measures: Measures,
    label: str,
    weight: Fraction,
    likely: tuple[float, float] = LIKELY,
) -> tuple[Step, Centre]:
    """Sums the deviations above and below the centre.

    Their difference corrects the mean, and their sum gives each cell a unit that is near its own spread.
    """
    deviation = Deviation(value, centre)
    parts = [Aggregation("sum", call("greatest", call("multiply", deviation.column, n), 0)) for n in (STEPS, -STEPS)]
    bound = measures.search(Fraction(1, 2**10), likely)
    total = make_total(f"the mean behind {label}", parts, bound, weight, InternalTotal)
    above, below = total.parts
    per_row = call("divide", centre.unit, call("multiply", call("greatest", count.value, 1), STEPS))
    mean = call("add", call("shown", centre.mean), call("multiply", call("subtract", above, below), per_row))
    # The unit must not fall below the error that noise and the fixed point's steps leave in the mean.
    error = call("add", call("multiply", total.noise_column, 10), call("divide", call("abs", count.value), 2**24))
    spread = call("add", call("add", call("abs", above), call("abs", below)), error)
    return Step(total, [deviation]), Centre(mean, call("shown", call("multiply", spread, per_row)))


def from_zero(squares: Expression) -> Expression:
    """Noise can leave a sum of squares below zero. Its draws then start from zero, so that its interval has a width."""
    return call("subtract", squares, call("least", call("shown", squares), 0))


def request_steps(later: FollowUps, chains: Iterable[Sequence[Step]]) -> None:
    """Asks for one release for the first steps of all the chains, then one for their second steps, and so on."""
    for found in zip_longest(*chains):
        steps = list(filter(None, found))
        given, computed = dict[Column, Expression](), dict[Column, Expression]()
        for each in (each for step in steps for each in step.deviations):
            mean, unit = Column(FLOAT), Column(FLOAT)
            given |= {mean: each.centre.mean, unit: each.centre.unit}
            computed[each.column] = call("divide", call("subtract", each.value, mean), unit)
        later.request(extend(later.rows_with(given), computed), [step.total for step in steps])
