"""Covariances, and the variances and means that go with them. They take three releases after the count.

1. A pilot picks each value's median over all groups, which lies among the values however far from zero they are.
2. The deviations from it give each cell's mean, and a unit that is near its spread.
3. The squares and the product of the deviations from the means, in those units, are parts of one total. So values of
   any two scales get the same relative noise, and an error in the heaviest people's share mostly cancels in a ratio.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import PAIRED, Aggregation
from hushql.algebra.build import all_of, call, cast, clamp, present, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Join, Relation
from hushql.algebra.types import FLOAT
from hushql.core.request import NoisySums
from hushql.planner.aggregates.deviations import CORRECTIONS, STEPS, Centre, Step, corrected, from_zero, request_steps
from hushql.planner.aggregates.followups import FollowUps
from hushql.planner.aggregates.measures import Measures, ends_as, make_total
from hushql.planner.aggregates.medians import RoughMedians
from hushql.planner.plan import InternalTotal
from hushql.planner.work import Work

_Pair = frozenset[Expression]
"""Two values, or one that is taken twice."""

_MEAN_WEIGHT = Fraction(1)
_PRODUCTS_WEIGHT = Fraction(4)
_LIKELY_DEVIATIONS, _LIKELY_PRODUCTS = (STEPS / 2**10, STEPS * 2**6), (STEPS / 2**4, STEPS * 2**8)
_LEAST_UNIT = 2.0**-10
"""A median can be next to zero where the values are not."""
_TRACE = 30
"""At an ample epsilon, squares within this many scales of noise are those of equal values."""


@dataclass(frozen=True)
class _Centred:
    value: Expression
    """In the rows where both of the pair are present."""
    steps: list[Step]
    centre: Centre


@dataclass(frozen=True)
class _Products:
    step: Step
    parts: dict[_Pair, Column]


class Covariances:
    """Plans the aggregates of pairs among a release's items. Those of the same two values share all their totals."""

    def __init__(self, items: Mapping[Column, Aggregation], measures: Measures, work: Work, by_row: bool) -> None:
        self._measures, self._work = measures, work
        self._items = [item for item in items.values() if item.function in PAIRED]
        self._medians = RoughMedians(measures, work, may_measure=not by_row)
        self._corrections = CORRECTIONS if work.has_ample_epsilon and not by_row else 1
        self._centred: dict[tuple[Expression, _Pair], _Centred] = {}
        self._products: dict[_Pair, _Products] = {}

    @property
    def totals(self) -> list[NoisySums]:
        chains = [*(each.steps for each in self._centred.values()), [each.step for each in self._products.values()]]
        return [step.total for chain in chains for step in chain]

    def estimate(self, item: Aggregation, label: str) -> Expression:
        """The aggregate's value, in terms of the first release and of those that `request` asks for."""
        count, pair = self._measures.count(item.paired_argument), _Pair(item.reads)
        if item.function == "paired_avg":
            mean = self._centre(item.reads[0], item, label).centre.mean
            value = mean if self._work.raw else clamp(mean, *ends_as(self._measures.range(item.reads[0]), FLOAT))
        else:
            if pair not in self._products:
                self._products[pair] = self._multiplied(item, label)
            value = call("divide", self._sum_of_products(item, label), call("greatest", count.value, 1))
        return when(count.surely_below(1), cast(None, FLOAT), value)

    def request(self, later: FollowUps, rows: Relation) -> None:
        """Asks for the later releases. All the pairs share each of them."""
        if pilot := self._medians.released(rows):
            later.cells = Join(later.cells, pilot)
        request_steps(later, (each.steps for each in self._centred.values()))
        request_steps(later, ([each.step] for each in self._products.values()))

    def _centre(self, argument: Expression, item: Aggregation, label: str) -> _Centred:
        """One of the item's two values, with the steps that find its mean."""
        measures, pair = self._measures, _Pair(item.reads)
        if (argument, pair) not in self._centred:
            value = when(all_of(present(each) for each in pair - {argument}), measures.clamped(argument))
            median, steps = self._medians.of(value, measures.range(argument), label), []
            unit = when(call("eq", median, 0), 1.0, call("greatest", call("abs", median), _LEAST_UNIT))
            centre, count = Centre(median, unit), measures.count(item.paired_argument)
            for _ in range(self._corrections):
                step, centre = corrected(centre, value, count, measures, label, _MEAN_WEIGHT, _LIKELY_DEVIATIONS)
                steps.append(step)
            self._centred[argument, pair] = _Centred(value, steps, centre)
        return self._centred[argument, pair]

    def _multiplied(self, item: Aggregation, label: str) -> _Products:
        """One total for all the products that are wanted of the item's two values."""
        deviations, given = {}, dict[Column, Expression]()
        alike = (each for each in self._items if _Pair(each.reads) == _Pair(item.reads))
        wanted = {_Pair(factors): factors for each in alike if (factors := _factors(each))}
        for argument in dict.fromkeys(each for factors in wanted.values() for each in factors):
            centred = self._centre(argument, item, label)
            deviations[argument], own = centred.centre.deviation(centred.value)
            given |= own
        products = (call("multiply", *map(deviations.__getitem__, factors)) for factors in wanted.values())
        parts = [Aggregation("sum", call("multiply", each, STEPS)) for each in products]
        bound = self._measures.search(Fraction(1, 16), _LIKELY_PRODUCTS, is_signed=max(map(len, wanted)) > 1)
        total = make_total(f"the products behind {label}", parts, bound, _PRODUCTS_WEIGHT, InternalTotal)
        return _Products(Step(total, given), dict(zip(wanted, total.parts, strict=True)))

    def _sum_of_products(self, item: Aggregation, label: str) -> Expression:
        products, factors = self._products[_Pair(item.reads)], _factors(item)
        part, noise = products.parts[_Pair(factors)], products.step.total.noise_column
        a, b = (self._centre(each, item, label).centre for each in factors)
        per_step = call("divide", call("multiply", a.unit, b.unit), STEPS)
        rows = call("greatest", self._measures.count(item.paired_argument).value, 0)
        # Products about means that are off are too large, by the product of the two errors for each row.
        excess = call("multiply", call("multiply", a.error, b.error), rows)
        if factors[0] != factors[1]:
            return call("subtract", call("multiply", part, per_step), excess)
        squares = call("subtract", call("multiply", from_zero(part), per_step), excess)
        if self._work.has_ample_epsilon:
            return when(
                call("lt", call("shown", part), call("multiply", noise, _TRACE)), 0.0, call("greatest", squares, 0)
            )
        # Squares are divided by, so they stay above 0. A slope or a correlation then has a value in every draw.
        return call("greatest", squares, call("multiply", call("divide", noise, 4), per_step))


def _factors(item: Aggregation) -> tuple[Expression, ...]:
    """The two values whose deviations the item multiplies. A mean has none."""
    return {"covar_pop": item.reads, "paired_var": item.reads[:1] * 2}.get(item.function, ())
