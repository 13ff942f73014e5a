"""A variance takes a later release: squared deviations from the mean that an earlier one gave.

Squares about zero would leave the variance as the small difference of two large noisy numbers. The mean's own noise
follows the values' distance from zero, so with ample epsilon it is first corrected by the deviations from it.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast, when
from hushql.algebra.expressions import Expression
from hushql.algebra.types import FLOAT
from hushql.planner.aggregates.deviations import (
    CORRECTIONS,
    LIKELY,
    STEPS,
    Centre,
    Deviation,
    Step,
    corrected,
    from_zero,
    request_steps,
)
from hushql.planner.aggregates.followups import FollowUps
from hushql.planner.aggregates.measures import Estimate, Measures, make_total
from hushql.planner.plan import InternalTotal

VARIANCES = ("var_samp", "var_pop")

_CORRECTION_WEIGHT = Fraction(1, 2)


@dataclass(frozen=True)
class _Squares:
    steps: list[Step]
    """The corrections of the mean, and then the squares."""
    centre: Centre
    value: Expression


class Variances:
    def __init__(self, measures: Measures, corrects: bool) -> None:
        self._measures, self._corrections = measures, CORRECTIONS if corrects else 0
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
        excess = call(
            "multiply", call("multiply", made.centre.error, made.centre.error), call("greatest", count.value, 0)
        )
        squares = call("greatest", call("subtract", from_zero(made.value), excess), 0)
        if ends:
            widest = float(min((ends[1] - ends[0]) ** 2 / 4, Fraction(10**300)))
            squares = call("least", squares, call("multiply", call("greatest", count.value, 1 + lost), widest))
        value = call("divide", squares, call("greatest", call("subtract", count.value, lost), 1))
        return when(count.surely_below(1 + lost), cast(None, FLOAT), value)

    def request(self, later: FollowUps) -> None:
        """Ask for the later releases. All the variances share each of them."""
        request_steps(later, (each.steps for each in self._squares.values()))

    def _squared(self, argument: Expression, label: str, count: Estimate, centre: Centre) -> _Squares:
        ends = self._measures.range(argument).ends
        is_bounded = bool(ends and ends[1] > ends[0] and self._measures.is_proven(argument) and not self._corrections)
        if ends and is_bounded:
            centre = replace(centre, unit=cast(float(ends[1] - ends[0]), FLOAT))
        steps, value = [], self._measures.clamped(argument)
        for _ in range(self._corrections):
            step, centre = corrected(centre, value, count, self._measures, label, _CORRECTION_WEIGHT)
            steps.append(step)
        deviation = Deviation(value, centre)
        part = Aggregation("sum", call("multiply", call("multiply", deviation.column, deviation.column), STEPS))
        bound = Fraction(STEPS) if is_bounded else self._measures.search(Fraction(1, 16), LIKELY)
        total = make_total(f"the squares behind {label}", [part], bound, kind=InternalTotal)
        per_step = call("divide", call("multiply", centre.unit, centre.unit), STEPS)
        return _Squares([*steps, Step(total, [deviation])], centre, call("multiply", next(iter(total.parts)), per_step))
