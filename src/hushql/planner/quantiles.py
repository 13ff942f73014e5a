"""Quantiles, MIN and MAX: values as positions on a public grid, and the picks that estimate one."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, any_of, as_quantile_of, call, cast, clamp, literal, when
from hushql.algebra.expressions import FALSE, Call, Column, Expression
from hushql.algebra.ranges import DAY, Range, number
from hushql.algebra.relations import Project
from hushql.algebra.tables import ONE_ROW
from hushql.algebra.types import BOOLEAN, DATE, FLOAT, INTEGER, TIMESTAMP, Kind, Type
from hushql.planner.domains import Fetch
from hushql.planner.measures import Estimate, Measures, ends_as
from hushql.privacy.request import Pick, Quantile

_FIGURES = 6
_PER_DECADE = 9 * 10 ** (_FIGURES - 1)
_FLOAT_PLACES = 9
_LARGEST = Fraction(4 * 10**18)
_EPOCH = datetime(1970, 1, 1)

_WEIGHT = Fraction(2)
_NUDGE = Fraction(1, 2**13)
"""Moves a target off the border between two rows."""
_LEAN = 4
"""A pick's error in rank is about Laplace, so this many scales leave under 1% on the wrong side."""
_CERTAIN = 0.25
"""With a margin below this many rows, the picks find the very rows that they aim at."""


@dataclass(frozen=True)
class Grid:
    """Days for dates, seconds for timestamps, and six significant figures for numbers."""

    kind: Type

    @property
    def _per_unit(self) -> float:
        return float(10**_FLOAT_PLACES if self.kind == FLOAT else 10**self.kind.scale)

    def position(self, value: Expression) -> Expression:
        if self.kind.temporal:
            return call("date_diff", "day" if self.kind == DATE else "second", _EPOCH, value)
        value = clamp(cast(value, FLOAT), -float(_LARGEST), float(_LARGEST))
        size = call("multiply", call("abs", value), self._per_unit)
        decade = call("greatest", 0, call("subtract", call("floor", call("log10", size)), _FIGURES - 1))
        steps = call("add", call("multiply", decade, _PER_DECADE), call("divide", size, call("power", 10, decade)))
        return cast(call("multiply", call("sign", value), call("round", steps, 0)), INTEGER)

    def value(self, position: Expression) -> Expression:
        """In seconds from 1970 for a date or a timestamp."""
        if self.kind.temporal:
            return call("multiply", cast(position, FLOAT), DAY if self.kind == DATE else 1)
        size = call("abs", position)
        decade = call("greatest", 0, call("quotient", call("subtract", size, 10 ** (_FIGURES - 1)), _PER_DECADE))
        figures = call(
            "multiply", call("sign", position), call("subtract", size, call("multiply", decade, _PER_DECADE))
        )
        return call("divide", call("multiply", figures, call("power", 10, decade)), self._per_unit)

    def ends(self, within: Range, fetch: Fetch) -> tuple[int, int]:
        if self.kind.temporal:
            low, high = (within & Range(number(datetime.min), number(datetime.max))).ends or (0, 0)
            size = DAY if self.kind == DATE else 1
            return min(low, high) // size, high // size
        extent = (within & Range(-_LARGEST, _LARGEST)).ends or (0, 0)
        items = {Column(INTEGER): self.position(literal(float(end))) for end in extent}
        first, last = (array[0].as_py() for array in fetch(Project(ONE_ROW, items)).columns)
        return min(first, last), last


def fraction_of(item: Aggregation) -> Fraction:
    return Fraction({"min": "0", "max": "1"}.get(item.function) or repr(item.setting))


def plan_quantile(item: Aggregation, purpose: str, measures: Measures, fetch: Fetch) -> tuple[Quantile, Expression]:
    """The request, and the aggregate's value in terms of what it releases."""
    assert item.argument is not None
    fraction, argument = fraction_of(item), item.argument
    if isinstance(argument, Call) and argument.operator == "cast" and argument.type in (FLOAT, TIMESTAMP):
        (source,) = argument.arguments
        argument = source if source.type.exact or source.type == DATE else argument
    grid, within = Grid(INTEGER if argument.type == BOOLEAN else argument.type), measures.range(argument)
    interpolates = item.function == "quantile_cont" and fraction not in (0, 1)
    if fraction in (0, 1):
        rows = measures.owners(item.argument, f"the people behind {purpose}", Fraction(1, 2))
        picks = [Pick(_WEIGHT, Fraction(0))]
    else:
        rows = measures.ranked_rows(item.argument, f"the rows behind {purpose}")
        offsets = (
            (Fraction(1, 2) - fraction, _NUDGE - fraction, 1 - fraction - _NUDGE) if interpolates else (-_NUDGE,) * 3
        )
        picks = [
            Pick(_WEIGHT / 2, offsets[0]),
            Pick(_WEIGHT / 4, offsets[1], -_LEAN),
            Pick(_WEIGHT / 4, offsets[2], _LEAN),
        ]
    low, high = grid.ends(within, fetch)
    quantile = Quantile(purpose, grid.position(argument), low, high, fraction, tuple(picks), rows.total, rows.parts)
    value = _interpolated(quantile, grid, rows) if interpolates else grid.value(picks[0].column)
    margin = quantile.margin_column
    enough = call("le", call("greatest", call("multiply", 2, margin), 0.5), rows.value)
    # Without enough rows a pick could be anything on the grid, which is tolerable only inside a known range.
    harmless = all_of([call("le", _CERTAIN, margin)]) if within.ends else FALSE
    return quantile, when(any_of([enough, harmless]), _typed(value, within, item.type))


def _interpolated(quantile: Quantile, grid: Grid, rows: Estimate) -> Expression:
    """Once the noise is far below one row, the outer picks are the two rows that SQL interpolates between."""
    middle, below, above = (grid.value(pick.column) for pick in quantile.picks)
    rank = call("multiply", call("subtract", call("round", rows.value, 0), 1), float(quantile.fraction))
    share = call("subtract", rank, call("floor", call("add", rank, 1e-9)))
    between = call("add", below, call("multiply", share, call("subtract", above, below)))
    return when(call("lt", quantile.margin_column, _CERTAIN), between, middle)


def _typed(value: Expression, within: Range, kind: Type) -> Expression:
    value = clamp(value, *ends_as(within, FLOAT))
    if kind.temporal:
        return cast(call("add_seconds", _EPOCH, cast(value, INTEGER)), kind)
    return as_quantile_of(kind, value) if kind.kind is Kind.DECIMAL else cast(value, kind)
