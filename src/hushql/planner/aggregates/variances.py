"""A variance takes a later release: squared deviations from the mean that an earlier one gave.

Squares about zero would leave the variance as the small difference of two large noisy numbers. The mean's own noise
follows the values' distance from zero, so with ample epsilon it is first corrected by the deviations from it.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.types import FLOAT
from hushql.core.request import NoisySums
from hushql.planner.aggregates.followups import FollowUps
from hushql.planner.aggregates.measures import Estimate, Measures, make_total
from hushql.planner.plan import InternalTotal

VARIANCES = ("var_samp", "var_pop")

_STEPS = 2**20
"""A deviation of one unit, or its square, is measured as this much, which is well inside the fixed point."""
_LIKELY = (_STEPS / 2**10, _STEPS)
_CORRECTIONS = 2
"""Each divides the mean's error by about epsilon times the number of people. Two reach a float's precision."""
_CORRECTION_WEIGHT = Fraction(1, 2)
_CAUTION = 2
"""The mean's error is taken to be this many times its noise. Clipping moves a mean too, and the variance of values
that are far from zero is nothing but that error if it is missed."""


@dataclass(frozen=True)
class Centre:
    """Each cell's noisy mean, and a size in which deviations from it are measured."""

    mean: Expression
    unit: Expression


@dataclass(frozen=True)
class _Step:
    total: NoisySums
    given: dict[Column, Expression]
    """What the rows need from earlier releases."""


@dataclass(frozen=True)
class _Squares:
    steps: list[_Step]
    """The corrections of the mean, and then the squares."""
    mean: Expression
    value: Expression


class Variances:
    def __init__(self, measures: Measures, corrects: bool) -> None:
        self._measures, self._corrections = measures, _CORRECTIONS if corrects else 0
        self._squares: dict[Expression, _Squares] = {}

    def __len__(self) -> int:
        return len(self._squares)

    def estimate(self, item: Aggregation, label: str, count: Estimate, centre: Centre) -> Expression:
        """The variance, in terms of the first release and of those that `request` asks for."""
        assert item.argument is not None
        ends, lost = self._measures.range(item.argument).ends, int(item.function == "var_samp")
        if item.argument not in self._squares:
            self._squares[item.argument] = self._squared(item.argument, label, count, centre)
        made = self._squares[item.argument]
        # Squares about a mean that is off are too large. By how much is unknown, so this only widens the interval.
        off = call("multiply", call("subtract", made.mean, call("shown", made.mean)), _CAUTION)
        excess = call("multiply", call("multiply", off, off), call("greatest", count.value, 0))
        # Noise can leave the squares below zero. Their draws then start from zero, so that the interval has a width.
        raised = call("subtract", made.value, call("least", call("shown", made.value), 0))
        squares = call("greatest", call("subtract", raised, excess), 0)
        if ends:
            widest = float(min((ends[1] - ends[0]) ** 2 / 4, Fraction(10**300)))
            squares = call("least", squares, call("multiply", call("greatest", count.value, 1 + lost), widest))
        value = call("divide", squares, call("greatest", call("subtract", count.value, lost), 1))
        return when(count.surely_below(1 + lost), cast(None, FLOAT), value)

    def request(self, later: FollowUps) -> None:
        """Ask for the later releases. All the variances share each of them."""
        for steps in zip(*(each.steps for each in self._squares.values()), strict=True):
            rows = later.rows_with({new: old for step in steps for new, old in step.given.items()})
            later.request(rows, [step.total for step in steps])

    def _squared(self, argument: Expression, label: str, count: Estimate, centre: Centre) -> _Squares:
        ends = self._measures.range(argument).ends
        is_bounded = bool(ends and ends[1] > ends[0] and self._measures.is_proven(argument) and not self._corrections)
        if ends and is_bounded:
            centre = replace(centre, unit=cast(float(ends[1] - ends[0]), FLOAT))
        steps = []
        for _ in range(self._corrections):
            step, centre = self._corrected(argument, label, count, centre)
            steps.append(step)
        deviation, given = self._deviation(argument, centre)
        part = Aggregation("sum", call("multiply", call("multiply", deviation, deviation), _STEPS))
        bound = Fraction(_STEPS) if is_bounded else self._measures.search(Fraction(1, 16), _LIKELY)
        total = make_total(f"the squares behind {label}", [part], bound, kind=InternalTotal)
        per_step = call("divide", call("multiply", centre.unit, centre.unit), _STEPS)
        return _Squares([*steps, _Step(total, given)], centre.mean, call("multiply", next(iter(total.parts)), per_step))

    def _corrected(self, argument: Expression, label: str, count: Estimate, centre: Centre) -> tuple[_Step, Centre]:
        """Sums the deviations above and below the mean.

        Their difference corrects the mean, and their sum gives each cell a unit that is near its own spread.
        """
        deviation, given = self._deviation(argument, centre)
        parts = [Aggregation("sum", call("greatest", call("multiply", deviation, n), 0)) for n in (_STEPS, -_STEPS)]
        bound = self._measures.search(Fraction(1, 2**10), _LIKELY)
        total = make_total(f"the mean behind {label}", parts, bound, _CORRECTION_WEIGHT, InternalTotal)
        above, below = total.parts
        per_row = call("divide", centre.unit, call("multiply", call("greatest", count.value, 1), _STEPS))
        mean = call("add", call("shown", centre.mean), call("multiply", call("subtract", above, below), per_row))
        # The unit must not fall below the error that noise and the fixed point's steps leave in the mean.
        error = call("add", call("multiply", total.noise_column, 10), call("divide", call("abs", count.value), 2**24))
        spread = call("add", call("add", call("abs", above), call("abs", below)), error)
        return _Step(total, given), Centre(mean, call("shown", call("multiply", spread, per_row)))

    def _deviation(self, argument: Expression, centre: Centre) -> tuple[Expression, dict[Column, Expression]]:
        """A row's deviation from the mean in units, and the columns that it reads from earlier releases."""
        mean, unit = Column(FLOAT), Column(FLOAT)
        deviation = call("divide", call("subtract", self._measures.clamped(argument), mean), unit)
        return deviation, {mean: centre.mean, unit: centre.unit}
