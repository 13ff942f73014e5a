"""A pilot that finds roughly where values lie, at a cost that does not grow with their distance from zero."""

from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, literal, present, when
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.ranges import Range
from hushql.algebra.relations import Project, Relation
from hushql.algebra.types import FLOAT
from hushql.core.request import NoisySums, Pick, Quantile
from hushql.planner.aggregates.grids import Grid
from hushql.planner.aggregates.measures import Measures, make_total
from hushql.planner.plan import PilotTotal
from hushql.planner.work import Work

_WEIGHT, _PEOPLE_WEIGHT = Fraction(4, 5), Fraction(1, 5)


class RoughMedians:
    """Medians over all groups, in which each person has the same weight. Their error is no part of an answer's."""

    def __init__(self, measures: Measures, work: Work, may_measure: bool) -> None:
        self._measures, self._work, self._may_measure = measures, work, may_measure
        self._people: dict[Expression, NoisySums] = {}
        self._picks: list[Quantile] = []
        self._values: dict[Column, Expression] = {}

    def of(self, value: Expression, within: Range, label: str) -> Expression:
        """The value's median. If people are too few it is the middle of a known range, or else 0."""
        guess = literal(float(sum(within.ends) / 2) if within.ends else 0.0)
        if not self._may_measure:
            return guess
        part, purpose = Aggregation("max", when(present(value), 1)), f"a rough first estimate behind {label}"
        made = make_total(purpose, [part], Fraction(1), _PEOPLE_WEIGHT, PilotTotal)
        people = self._people.setdefault(self._measures.counted(value), made)
        grid, pick, median = Grid.of(FLOAT, within), Pick(_WEIGHT, Fraction(0)), Column(FLOAT)
        ends, counted_in = grid.ends(within, self._work.fetch), tuple(people.parts)
        self._picks.append(Quantile(purpose, grid.position(value), *ends, Fraction(1, 2), (pick,), people, counted_in))
        # Without a margin of people on each side, a pick could land anywhere.
        is_sound = call("lt", call("multiply", self._picks[-1].margin_column, 2), counted_in[0])
        self._values[median] = call("shown", when(is_sound, grid.value(pick.column), guess))
        return median

    def released(self, rows: Relation) -> Relation | None:
        """One row that has every median, or None if none is measured."""
        if not self._picks:
            return None
        return Project(self._work.request(rows, [], list(self._people.values()), self._picks), self._values)
