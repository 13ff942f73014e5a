"""Quantiles, MIN and MAX: the picks that estimate one, on a public grid."""

from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, any_of, as_quantile_of, call, cast, clamp, when
from hushql.algebra.expressions import FALSE, Call, Column, Expression
from hushql.algebra.ranges import Range
from hushql.algebra.relations import extend
from hushql.algebra.types import DATE, FLOAT, INTEGER, TIMESTAMP, Kind, Type
from hushql.core.request import Pick, Quantile
from hushql.planner.aggregates.followups import FollowUps
from hushql.planner.aggregates.grids import EPOCH, FINE, Grid
from hushql.planner.aggregates.measures import Estimate, Measures, ends_as
from hushql.planner.work import Work

_WEIGHT = Fraction(2)
NUDGE = Fraction(1, 2**13)
"""Moves a target off the border between two rows."""
_LEAN = 4
"""A pick's error in rank is about Laplace, so this many scales leave under 1% on the wrong side."""
_CERTAIN = 0.25
"""With a margin below this many rows, the picks find the very rows that they aim at."""


@dataclass(frozen=True)
class _Picked:
    quantile: Quantile
    value: Expression
    """As a float. Its draws cover the grid's rounding as well as the noise."""
    has_enough_rows: Expression


def fraction_of(item: Aggregation) -> Fraction:
    return Fraction({"min": "0", "max": "1"}.get(item.function) or repr(item.setting))


class Quantiles:
    """Plans one release's quantiles. With `refines`, a second pick corrects what the grid rounded in the first."""

    def __init__(self, measures: Measures, work: Work, refines: bool) -> None:
        self.first: list[Quantile] = []
        """What the first release is to pick."""
        self.rounded: list[str] = []
        """The labels of those whose values may be rounded to six figures."""
        self._measures, self._work, self._refines = measures, work, refines
        self._distances: list[tuple[Aggregation, str, Column, Expression]] = []
        self._given: dict[Column, Expression] = {}

    def estimate(self, item: Aggregation, label: str) -> Expression:
        """The aggregate's value, in terms of the first release and of the columns that `request` gives."""
        argument = item.reads[0]
        if isinstance(argument, Call) and argument.operator == "cast" and argument.type in (FLOAT, TIMESTAMP):
            (source,) = argument.arguments
            argument = source if source.type.exact or source.type == DATE else argument
        within = self._measures.range(argument)
        grid = Grid.of(argument.type, within)
        picked = self._pick(item, label, grid.position(argument), grid, within, self._measures)
        self.first.append(picked.quantile)
        value = picked.value
        if not grid.is_exact(within) and self._refines:
            centre, correction = Column(FLOAT), Column(FLOAT)
            self._given[centre] = value
            self._distances.append((item, label, correction, call("subtract", cast(argument, FLOAT), centre)))
            value = call("coalesce", call("add", call("shown", value), correction), value)
        elif not grid.is_exact(within):
            self.rounded += [] if grid.origin else [label]
            # Every value past the grid's end has that end's position, which says nothing of where it lies.
            value = value if grid.origin else when(call("lt", call("abs", value), float(grid.largest)), value)
        # Without enough rows a pick could be anything on the grid, which is tolerable only inside a known range.
        harmless = all_of([call("le", _CERTAIN, picked.quantile.margin_column)]) if within.ends else FALSE
        return when(any_of([picked.has_enough_rows, harmless]), _typed(value, within, item.type))

    def request(self, later: FollowUps) -> None:
        """Ask for the picks among distances, which all share one release."""
        if not self._distances:
            return
        rows = later.rows_with(self._given)
        measures = Measures(rows, later.keys, self._work.facts, by_row=False)
        ranked = [item.argument for item, *_ in self._distances if fraction_of(item) not in (0, 1)]
        measures.add_counts(ranked if measures.facts.single else [], None)
        picks = {
            correction: self._pick(item, label, FINE.position(distance), FINE, Range(), measures)
            for item, label, correction, distance in self._distances
        }
        later.request(rows, measures.totals, [each.quantile for each in picks.values()])
        later.cells = extend(later.cells, {new: when(each.has_enough_rows, each.value) for new, each in picks.items()})

    def _pick(
        self, item: Aggregation, purpose: str, position: Expression, grid: Grid, within: Range, measures: Measures
    ) -> _Picked:
        fraction = fraction_of(item)
        interpolates = item.function == "quantile_cont" and fraction not in (0, 1)
        if fraction in (0, 1):
            rows = measures.owners(item.reads[0], f"the people behind {purpose}", Fraction(1, 2))
            picks = [Pick(_WEIGHT, Fraction(0))]
        else:
            rows = measures.ranked_rows(item.reads[0], f"the rows behind {purpose}")
            offsets = (
                (Fraction(1, 2) - fraction, NUDGE - fraction, 1 - fraction - NUDGE) if interpolates else (-NUDGE,) * 3
            )
            picks = [
                Pick(_WEIGHT / 2, offsets[0]),
                Pick(_WEIGHT / 4, offsets[1], -_LEAN),
                Pick(_WEIGHT / 4, offsets[2], _LEAN),
            ]
        low, high = grid.ends(within, self._work.fetch)
        quantile = Quantile(purpose, position, low, high, fraction, tuple(picks), rows.total, rows.parts)
        value = _interpolated(quantile, grid, rows) if interpolates else grid.value(picks[0].column)
        if not grid.is_exact(within):
            # This is 0 in the answer. In a draw for the interval it is the way that the pick moved, or else either way.
            outwards = call("sign", call("add", call("multiply", _moved(picks[0].column), 2), _moved(rows.value)))
            value = call("add", value, call("multiply", outwards, grid.rounding(picks[0].column)))
        enough = call("le", call("greatest", call("multiply", 2, quantile.margin_column), 0.5), rows.value)
        return _Picked(quantile, value, enough)


def _moved(value: Expression) -> Expression:
    """The sign of a draw's distance from the value that is shown."""
    return call("sign", call("subtract", value, call("shown", value)))


def _interpolated(quantile: Quantile, grid: Grid, rows: Estimate) -> Expression:
    """The value between the two outer picks, as SQL interpolates it. It is used once noise is far below one row."""
    middle, below, above = (grid.value(pick.column) for pick in quantile.picks)
    rank = call("multiply", call("subtract", call("round", rows.value, 0), 1), float(quantile.fraction))
    share = call("subtract", rank, call("floor", call("add", rank, 1e-9)))
    between = call("add", below, call("multiply", share, call("subtract", above, below)))
    return when(call("lt", quantile.margin_column, _CERTAIN), between, middle)


def _typed(value: Expression, within: Range, kind: Type) -> Expression:
    value = clamp(value, *ends_as(within, FLOAT))
    if kind.temporal:
        return cast(call("add_seconds", EPOCH, cast(value, INTEGER)), kind)
    return as_quantile_of(kind, value) if kind.kind is Kind.DECIMAL else cast(value, kind)
