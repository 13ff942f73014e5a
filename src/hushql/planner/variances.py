"""A variance takes a second release: squared deviations from the mean that the first one gave.

Squares about zero would leave the variance as the small difference of two large noisy numbers.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, cast, when
from hushql.algebra.expressions import Column, Expression, substitute
from hushql.algebra.relations import Join, Project, Relation, Released, keep
from hushql.algebra.types import FLOAT
from hushql.planner.measures import Estimate, Measures, make_total, search
from hushql.planner.work import Work
from hushql.privacy.request import KeyList, Total

_UNITS = 2**20
"""A deviation as large as a typical value squares to this many units, well inside the fixed point."""


@dataclass(frozen=True)
class _Squares:
    total: Total
    given: dict[Column, Expression]
    """What the rows need from the first release."""
    value: Expression


class Variances:
    def __init__(self, measures: Measures) -> None:
        self._measures = measures
        self._squares: dict[Expression, _Squares] = {}

    def __len__(self) -> int:
        return len(self._squares)

    def estimate(self, item: Aggregation, label: str, count: Estimate, total: Estimate, mean: Expression) -> Expression:
        assert item.argument is not None
        ends, lost = self._measures.range(item.argument).ends, int(item.function == "var_samp")
        if item.argument not in self._squares:
            self._squares[item.argument] = self._squared(item.argument, label, count, total, mean)
        # Squares about a mean that is off are too large. By how much is unknown, so this only widens the interval.
        off = call("subtract", mean, call("shown", mean))
        excess = call("multiply", call("multiply", off, off), call("greatest", count.value, 0))
        squares = call("greatest", call("subtract", self._squares[item.argument].value, excess), 0)
        if ends:
            widest = float(min((ends[1] - ends[0]) ** 2 / 4, Fraction(10**300)))
            squares = call("least", squares, call("multiply", call("greatest", count.value, 1 + lost), widest))
        value = call("divide", squares, call("greatest", call("subtract", count.value, lost), 1))
        return when(count.surely_below(1 + lost), cast(None, FLOAT), value)

    def _squared(
        self, argument: Expression, label: str, count: Estimate, total: Estimate, mean: Expression
    ) -> _Squares:
        """Deviations are measured in the range's width if that bounds them, or else in a typical value."""
        ends = self._measures.range(argument).ends
        width = float(ends[1] - ends[0]) if ends and self._measures.is_proven(argument) else 0.0
        size = cast(width, FLOAT) if width else call("divide", total.total.bound_column, count.total.bound_column)
        centre, unit = Column(FLOAT), Column(FLOAT)
        deviation = call("divide", call("subtract", self._measures.clamped(argument), centre), unit)
        part = Aggregation("sum", call("multiply", call("multiply", deviation, deviation), _UNITS))
        bound = Fraction(_UNITS) if width else search(Fraction(1, 16), Fraction(_UNITS, 4))
        made = replace(make_total(f"the squares behind {label}", [part], bound), internal=True)
        value = call("multiply", next(iter(made.parts)), call("divide", call("multiply", size, size), _UNITS))
        return _Squares(made, {centre: mean, unit: size}, value)

    def beside(self, first: Released, rows: Relation, work: Work) -> Relation:
        """The first release, with the sums of squares beside each of its cells."""
        if not self._squares:
            return first
        keys = first.heading[: first.key_count]

        def apart(released: Released, columns: tuple[Column, ...]) -> tuple[Released, dict[Column, Column], Expression]:
            names = {column: column.twin() for column in columns}
            copy = replace(released, heading=tuple(names.get(column, column) for column in released.heading))
            return copy, names, all_of(call("same", key, names[key]) for key in keys)

        source, names, matches = apart(first, first.heading)
        given = {new: substitute(old, names) for each in self._squares.values() for new, old in each.given.items()}
        centred = Join(rows, Project(source, {names[key]: names[key] for key in keys} | given), "inner", matches)
        lists = [KeyList(keys, keep(source, [names[key] for key in keys]))] if keys else []
        second, _, matches = apart(work.request(centred, lists, [each.total for each in self._squares.values()]), keys)
        return Join(first, second, "inner", matches)
