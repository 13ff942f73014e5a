"""Cuts: the quantiles with which rows are compared to find their tile. They are never shown, so one pick will do."""

from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, cast
from hushql.algebra.expressions import TRUE, Expression
from hushql.algebra.types import INTEGER
from hushql.core.request import Pick, Quantile
from hushql.planner.aggregates.measures import Measures

_PEOPLE_WEIGHT = Fraction(1, 5)


@dataclass(frozen=True, kw_only=True)
class Cut(Aggregation):
    """A `quantile_disc` of positions on a grid. It is the first whose rank is past `fraction * rows + offset`."""

    ends: tuple[int, int]
    fraction: Fraction
    offset: Fraction
    weight: Fraction
    tiles: int = 0
    """If it is not 0, the cut allows for the rows that are left over from so many equal tiles. The first tiles get one
    each. That takes several picks, and is worth it only where they find the very rows that they aim at."""


def picked(cut: Cut, label: str, measures: Measures) -> tuple[Quantile, Expression]:
    """What to measure, and the cut's position in terms of it."""
    (position,), purpose = cut.reads, f"the rows behind {label}"
    rows = (
        measures.owners(TRUE, purpose, _PEOPLE_WEIGHT)
        if measures.facts.single
        else measures.ranked_rows(position, purpose)
    )
    before = int(cut.fraction * cut.tiles)
    extras = range(1 + int(before * (1 - cut.fraction)))
    # A margin would move an outer cut a long way every time. Without one, the worst is an outer tile with no rows.
    picks = tuple(Pick(cut.weight, cut.offset + extra, keeps_margin=False) for extra in extras)
    quantile = Quantile(label, position, *cut.ends, cut.fraction, picks, rows.total, rows.parts)
    if len(picks) == 1:
        return quantile, picks[0].column
    left_over = call("remainder", cast(call("round", rows.value, 0), INTEGER), cut.tiles)
    even_share = call("quotient", call("add", call("multiply", left_over, before), cut.tiles - 1), cut.tiles)
    extra = call("subtract", call("least", left_over, before), even_share)
    branches = (each for i in extras[1:] for each in (call("eq", extra, i), picks[i].column))
    return quantile, call("case", *branches, picks[0].column)
