"""Sums that are measured as their distance from a multiple of a count.

A cheap first release, the *pilot*, gives each value a rough mean m over all groups. The main release then measures the
count and the *residual*, the sum of x - m. A sum is m times the count plus the residual, so a mean is m plus the
residual over the count. Any m gives the right answer. A good one makes the residual small, since one owner's values
above and below it cancel, and leaves a mean almost untouched by the noise and the clipping of its count.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, cast, present, when
from hushql.algebra.expressions import TRUE, Call, Column, Expression, Literal, calls_in, columns_of
from hushql.algebra.relations import Project, Relation, extend, walk
from hushql.algebra.types import FLOAT
from hushql.planner.aggregates.measures import Estimate, Measures, unfiltered, without_float_cast
from hushql.planner.aggregates.parts import conditional
from hushql.planner.aggregates.sums import Sum, plan_sum, unit_for
from hushql.planner.plan import PilotTotal
from hushql.planner.work import Work

_PILOT = Fraction(3, 20)
"""The weight of each of the pilot's totals, where a residual has 1."""
_PILOT_OF_PEOPLE = Fraction(1, 20)
"""The same for a count to which each owner adds at most 1."""
_MANY_SUMS = 3
"""With fewer sums, giving their count more epsilon costs them more than it saves."""
_COUNT_UNDER_SUMS = Fraction(2)
_COUNT_UNDER_MEANS, _PEOPLE_UNDER_MEANS = Fraction(2, 3), Fraction(1, 3)
"""The weight of a count that only divides residuals. It must still do if the pilot has too few people, and m is 0."""
_UNEXPLAINED = 6
"""If the heaviest owners add this many times m for each of their rows, either m is mere noise or it saves little."""
_OFFSET = 2.0**-8
"""m falls short of the mean by this share. Equal values would otherwise leave no residual, which looks like nobody."""


@dataclass(frozen=True)
class _Multiple:
    """A column that holds the rough ratio of one argument's sum to another's count."""

    column: Column
    summed: Expression
    counted: Expression | None


@dataclass(frozen=True)
class _Residual:
    multiple: _Multiple
    value: Expression
    """What a row adds."""
    counted: Expression | None
    """The argument of the count whose multiple is taken off."""


def ratios_in(relations: Iterable[Relation]) -> frozenset[tuple[Column, Column]]:
    """The pairs of columns of which the first is divided by the second, each perhaps after a cast or some scaling."""
    reads = (each for node in walk(*relations) for each in node.reads)
    divisions = (part for each in reads for part in calls_in(each) if part.operator in ("divide", "quotient"))
    sides = ([columns_of(side) for side in each.arguments] for each in divisions)
    return frozenset(pair for above, below in sides if len(above) == len(below) == 1 for pair in product(above, below))


class Residuals:
    """Decides which of a release's sums to measure by their residuals, and plans those.

    `items` are its aggregates, and `summed` the argument of each that needs a sum that is worth a pilot.
    """

    def __init__(
        self, items: Mapping[Column, Aggregation], summed: Mapping[Column, Expression], measures: Measures, work: Work
    ) -> None:
        self._items, self._measures, self._work = items, measures, work
        self._residuals: dict[Expression, _Residual] = {}
        self._purposes: dict[_Multiple, str] = {}
        """What each m that has been used was first needed for."""
        summed = {column: without_float_cast(value) for column, value in summed.items()}
        averaged = {value for column, value in summed.items() if items[column].function == "avg"}
        sums = {column: value for column, value in summed.items() if items[column].function == "sum"}
        counts = {column: item for column, item in items.items() if item.function == "count" and not item.distinct}
        families = [each for each in _families(summed.values(), measures) if self._may_gain(each[0])]
        alone = [each[0] for each in families if len(each) == 1 and each[0] in sums.values()]
        for family in families:
            if averaged.issuperset(family) and len(set(map(unfiltered, family))) == 1:
                self._add_means(family)
        for above, below in ((a, b) for a in sums for b in counts if (a, b) in work.ratios and sums[a] in alone):
            self._add_sum(sums[above], counts[below].argument)
        # Where each owner has one row, no values cancel.
        plain = [] if measures.facts.single else [value for value in alone if conditional(value)[0] == TRUE]
        self._has_many_sums = len(plain) >= _MANY_SUMS and Aggregation("count") in counts.values()
        for value in plain if self._has_many_sums else ():
            self._add_sum(value, None)

    def _may_gain(self, argument: Expression) -> bool:
        """Whether the value varies and needs a bound to be found, and the fixed point holds it as it is."""
        value, measures = conditional(argument)[1], self._measures
        return not (isinstance(value, Literal) or measures.is_proven(value) or unit_for(value, measures))

    def _add_means(self, family: list[Expression]) -> None:
        """Means of one value under several filters have one m, so that their residuals are parts of one total."""
        either = call("coalesce", *family) if len(family) > 1 else family[0]
        multiple = _Multiple(Column(FLOAT), either, either)
        for argument in family:
            self._residuals[argument] = _Residual(multiple, self._less(argument, multiple.column), argument)

    def _less(self, argument: Expression, amount: Expression) -> Expression:
        match argument:
            case Call("case", (test, value, Literal(None))):
                return when(test, self._less(value, amount))
        return call("subtract", cast(self._measures.clamped(argument), FLOAT), amount)

    def _add_sum(self, argument: Expression, counted: Expression | None) -> None:
        """A row may be in the sum and not in the count, or the other way round."""
        multiple = _Multiple(Column(FLOAT), argument, counted)
        added = call("coalesce", cast(self._measures.clamped(argument), FLOAT), 0.0)
        taken = when(present(counted) if counted else TRUE, multiple.column, 0.0)
        self._residuals.setdefault(argument, _Residual(multiple, call("subtract", added, taken), counted))

    def count_weight(self, counted: Collection[Column]) -> Fraction:
        """The weight of the count that these aggregates need, over what it would be without residuals."""
        if self._has_many_sums:
            return _COUNT_UNDER_SUMS
        readers = [item for column, item in self._items.items() if column in counted or self._residual_of(item)]
        if readers and all(item.function == "avg" and self._residual_of(item) for item in readers):
            return _PEOPLE_UNDER_MEANS if self._measures.facts.single else _COUNT_UNDER_MEANS
        return Fraction(1)

    def _residual_of(self, item: Aggregation) -> _Residual | None:
        is_sum = item.function in ("sum", "avg")
        return self._residuals.get(without_float_cast(item.reads[0])) if is_sum else None

    def measured(self, argument: Expression) -> Expression:
        """What is summed in order to estimate the argument's sum."""
        residual = self._residuals.get(without_float_cast(argument))
        return residual.value if residual else argument

    def sum(self, argument: Expression, purpose: str, finely: bool) -> Sum:
        """Plans a noisy sum, by its residual if it has one."""
        measures = self._measures
        if (residual := self._residuals.get(without_float_cast(argument))) is None:
            return plan_sum(argument, purpose, measures, finely)
        multiple, count = residual.multiple.column, measures.count(residual.counted)
        rest = measures.sum(residual.value, purpose)
        self._purposes.setdefault(residual.multiple, purpose)

        def both(of_count: Expression, of_rest: Expression, times: Expression) -> Expression:
            return call("add", call("multiply", times, of_count), of_rest)

        size = call("abs", multiple)
        noise = both(count.total.noise_column, rest.total.noise_column, size)
        bound = both(count.total.bound_column, rest.total.bound_column, size)
        return Sum(both(count.value, rest.value, multiple), noise, bound, rest)

    def pilot(self, rows: Relation) -> Relation | None:
        """One row that has every m, or None if no sum needs one."""
        if not self._purposes:
            return None
        measures, values = Measures(rows, (), self._work.facts, by_row=False), {}
        means: dict[Column, Expression] = {}
        weight = _PILOT_OF_PEOPLE if measures.facts.single else _PILOT
        measures.add_counts(
            [each.counted for each in self._purposes], "a rough first estimate of the row count", False, weight / _PILOT
        )
        for each, purpose in self._purposes.items():
            total = measures.sum(each.summed, f"a rough first estimate of {purpose}")
            # The mean is used several times, and an engine would be slow to read it written out at each.
            count, mean = measures.count(each.counted), Column(FLOAT)
            means[mean] = call("divide", call("multiply", total.value, 1 - _OFFSET), count.value)
            values[each.column] = _rough_mean(mean, total, count)
        totals = [PilotTotal(**vars(each.scaled(_PILOT))) for each in measures.totals]
        return Project(extend(self._work.request(rows, [], totals), means), values)


def _rough_mean(mean: Column, total: Estimate, count: Estimate) -> Expression:
    """The pilot's m, or 0 if it is in doubt. One that is far too large would add more noise than none."""
    explained = call("multiply", call("abs", mean), count.total.bound_column)
    signs = [
        *(call("not", each.total.too_few_column) for each in (total, count)),
        call("lt", total.total.noise_column, call("abs", total.value)),
        call("lt", count.total.noise_column, count.value),
        call("lt", total.total.bound_column, call("multiply", explained, _UNEXPLAINED)),
    ]
    return call("shown", when(all_of(signs), mean, 0.0))


def _families(arguments: Iterable[Expression], measures: Measures) -> Iterable[list[Expression]]:
    """The arguments, gathered by the value that they sum under their conditions."""
    found = defaultdict(list)
    for argument in dict.fromkeys(arguments):
        found[measures.clamped(conditional(argument)[1])].append(argument)
    return found.values()
