"""Covariances, and the variances and means that go with them. They take three releases after the count.

1. A pilot picks each value's median over all groups, which lies among the values however far from zero they are.
2. The deviations from it give each cell's mean, and a unit that is near its spread.
3. With u and v for the deviations from the means in those units, the squares of u + v and of u - v are two parts of one
   total. Their difference gives the covariance, and their sum the two variances together, which the squares of u and
   of v then share out. So values of any two scales get the same relative noise, no part is negative, and an error in
   the heaviest people's share mostly cancels in a ratio.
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
from hushql.planner.aggregates.deviations import (
    CORRECTIONS,
    STEPS,
    Centre,
    Deviation,
    Step,
    corrected,
    from_zero,
    request_steps,
)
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
_LEAST_SQUARES = 1e-12
"""Squares are kept above this share of their noise, or of what was measured. A slope over them is then huge, where
over 0 it would be NULL and its draw would be dropped."""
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
    sums: dict[_Pair, Expression]
    """The sum of the products of two values' deviations, in steps."""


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
        alike = (each for each in self._items if _Pair(each.reads) == _Pair(item.reads))
        wanted = [factors for each in alike if (factors := _factors(each))]
        centred = {each: self._centre(each, item, label) for factors in wanted for each in factors}
        deviations = {argument: Deviation(each.value, each.centre) for argument, each in centred.items()}
        columns = [each.column for each in deviations.values()]
        crossed = [call(way, *columns) for way in ("add", "subtract") if any(a != b for a, b in wanted)]
        alone = list(deviations) if any(a == b for a, b in wanted) else []
        squared = [*(deviations[each].column for each in alone), *crossed]
        parts = [Aggregation("sum", call("multiply", call("multiply", each, each), STEPS)) for each in squared]
        bound = self._measures.search(Fraction(1, 16), _LIKELY_PRODUCTS)
        total = make_total(f"the squares behind {label}", parts, bound, _PRODUCTS_WEIGHT, InternalTotal)
        squares = [self._squares(part, total.noise_column) for part in total.parts]
        sums = {_Pair([argument]): each for argument, each in zip(alone, squares, strict=False)}
        if crossed:
            *own_squares, along, across = squares
            if own_squares:
                scale = call("divide", call("add", along, across), call("multiply", call("add", *own_squares), 2))
                sums = {pair: call("multiply", each, call("coalesce", scale, 1)) for pair, each in sums.items()}
            sums[_Pair(deviations)] = call("divide", call("subtract", along, across), 4)
        return _Products(Step(total, list(deviations.values())), sums)

    def _squares(self, part: Column, noise: Column) -> Expression:
        """A sum of squares. Unless it is surely 0 it stays above 0, so that what divides by it has an interval."""
        if self._work.has_ample_epsilon:
            return when(call("lt", call("shown", part), call("multiply", noise, _TRACE)), 0.0, part)
        return call("greatest", from_zero(part), call("multiply", noise, _LEAST_SQUARES))

    def _sum_of_products(self, item: Aggregation, label: str) -> Expression:
        factors = _factors(item)
        a, b = (self._centre(each, item, label).centre for each in factors)
        per_step = call("divide", call("multiply", a.unit, b.unit), STEPS)
        measured = call("multiply", self._products[_Pair(item.reads)].sums[_Pair(factors)], per_step)
        # Products about means that are off are too large, by the product of the two errors for each row.
        rows = call("greatest", self._measures.count(item.paired_argument).value, 0)
        excess = call("multiply", call("multiply", a.error, b.error), rows)
        if factors[0] != factors[1]:
            return call("subtract", measured, excess)
        return call("greatest", call("subtract", measured, excess), call("multiply", measured, _LEAST_SQUARES))


def _factors(item: Aggregation) -> tuple[Expression, ...]:
    """The two values whose deviations the item multiplies. A mean has none."""
    return {"covar_pop": item.reads, "paired_var": item.reads[:1] * 2}.get(item.function, ())
