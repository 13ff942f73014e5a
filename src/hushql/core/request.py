"""What a plan may ask to have released. These are claims: `certificate.py` checks them."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Relation
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER

Method = Literal["clip", "stable", "elastic", "weighted", "zero"]
"""How one unit's effect on a release is bounded. `units.py` gives each its meaning; "zero" reads nothing."""


def _float() -> Column:
    return Column(FLOAT)


@dataclass(frozen=True)
class Search:
    """A bound that is chosen privately, from `lowest` up. Past `likely`, each step up needs more support."""

    epsilon: Fraction
    lowest: Fraction
    likely: Fraction
    noise_weight: int = 1
    """How many times worse noise is for this total's purpose than clipping of the same size."""


@dataclass(frozen=True)
class Pool:
    """Each part of a total summed over all its cells, with noise of its own."""

    epsilon: Fraction
    columns: tuple[Column, ...]
    noise_column: Column = field(default_factory=_float)


@dataclass(frozen=True)
class Margins:
    """A test of whether a table over two key lists is too sparse. If it is, the total measures its margins instead."""

    epsilon: Fraction
    width_column: Column = field(default_factory=_float)
    """Holds the length of the second list, or 0 if the cells were measured as usual."""
    row_column: Column = field(default_factory=_float)
    row_noise_column: Column = field(default_factory=_float)
    column_column: Column = field(default_factory=_float)
    column_noise_column: Column = field(default_factory=_float)
    whole_column: Column = field(default_factory=_float)
    """Holds the grand total, if the margins count each owner at one weight and so give only the shape."""

    @property
    def heading(self) -> tuple[Column, ...]:
        sides = (self.row_column, self.row_noise_column, self.column_column, self.column_noise_column)
        return (self.width_column, *sides, self.whole_column)


@dataclass(frozen=True, eq=False)
class Total:
    """Sums over owners, one for each part and cell. No owner moves them by more than the bound in all.

    A part is what one owner adds to one cell. With `distinct`, the one part's argument is counted once in
    a cell however many owners have it.
    """

    purpose: str
    parts: dict[Column, Aggregation]
    bound: Fraction | Search
    epsilon: Fraction
    distinct: bool = False
    internal: bool = False
    """Its bound would mean nothing to the analyst."""
    backs_choice: bool = False
    """It counts the people behind a mode, which is chance where they are few and never has an interval."""
    pool: Pool | None = None
    margins: Margins | None = None
    delta: Fraction = Fraction(0)
    """Above 0, it allows Gaussian noise where that turns out to be less."""
    norm: Literal["sum", "max", "euclid"] = "sum"
    """What the bound applies to: an owner's sum over the cells, each cell by itself, or the Euclidean length."""
    floored: bool = False
    """What an owner adds to a cell is raised to 0."""
    gaussian_column: Column = field(default_factory=lambda: Column(BOOLEAN))
    noise_column: Column = field(default_factory=_float)
    """Holds the scale of the Laplace noise on each part, or 0 where that is private."""
    bound_column: Column = field(default_factory=_float)
    lost_column: Column = field(default_factory=_float)
    """Holds the search's own estimate of how much the bound clips from all cells together."""
    too_few_column: Column = field(default_factory=lambda: Column(BOOLEAN))
    """Holds whether the search found too few owners to tell how large their contributions are."""

    @property
    def heading(self) -> tuple[Column, ...]:
        pooled = (*self.pool.columns, self.pool.noise_column) if self.pool else ()
        extras = (*pooled, *(self.margins.heading if self.margins else ()), *[self.gaussian_column] * bool(self.delta))
        return (*self.parts, *self.facts, *extras)

    @property
    def facts(self) -> tuple[Column, ...]:
        return (self.noise_column, self.bound_column, self.lost_column, self.too_few_column)

    @property
    def costs(self) -> list[tuple[str, Fraction]]:
        search = (
            [(f"choose the bound for {self.purpose}", self.bound.epsilon)] if isinstance(self.bound, Search) else []
        )
        pooled = [(f"{self.purpose} over all groups", self.pool.epsilon)] if self.pool else []
        tested = [(f"test whether {self.purpose} is too sparse", self.margins.epsilon)] if self.margins else []
        return [*tested, *search, (self.purpose, self.epsilon), *pooled]

    def scaled(self, factor: Fraction) -> "Total":
        bound, pool, margins = self.bound, self.pool, self.margins
        return replace(
            self,
            epsilon=self.epsilon * factor,
            bound=replace(bound, epsilon=bound.epsilon * factor) if isinstance(bound, Search) else bound,
            margins=margins and replace(margins, epsilon=margins.epsilon * factor),
            pool=pool and replace(pool, epsilon=pool.epsilon * factor),
        )


@dataclass(frozen=True)
class Pick:
    """One noisy choice of the value at rank `fraction * rows + offset + lean * the noise's scale`."""

    epsilon: Fraction
    offset: Fraction
    lean: int = 0
    column: Column = field(default_factory=lambda: Column(INTEGER))


@dataclass(frozen=True, eq=False)
class Quantile:
    """Picks from the integers `low` to `high` by the rank of `position` in each cell.

    Each owner's rows are weighted down to the bound that `rows` released. At fraction 0 or 1 an owner
    has one row in a cell, their own extreme.
    """

    purpose: str
    position: Expression
    low: int
    high: int
    fraction: Fraction
    picks: tuple[Pick, ...]
    rows: Total
    counted_in: tuple[Column, ...]
    """The parts of `rows` that add up to the number of rows."""
    margin_column: Column = field(default_factory=_float)
    """Holds how many rows the first pick needs on each side to be sure to land among them."""

    @property
    def heading(self) -> tuple[Column, ...]:
        return (*(pick.column for pick in self.picks), self.margin_column)

    @property
    def costs(self) -> list[tuple[str, Fraction]]:
        return [(self.purpose, sum((pick.epsilon for pick in self.picks), Fraction()))]


@dataclass(frozen=True, eq=False)
class Selection:
    """Releases only some cells' keys: the `count` with the highest score, or the first above a threshold."""

    score: Total
    count: int
    threshold: Fraction | None = None
    within: tuple[Column, ...] = ()
    """There is a choice for each value of these keys."""
    rank_column: Column = field(default_factory=lambda: Column(INTEGER))

    @property
    def heading(self) -> tuple[Column, ...]:
        return (self.rank_column, *self.score.facts)

    @property
    def costs(self) -> list[tuple[str, Fraction]]:
        return self.score.costs


@dataclass(frozen=True, eq=False)
class KeyList:
    """Public values for some key columns: the rows of `source`, by position."""

    columns: tuple[Column, ...]
    source: Relation


@dataclass(frozen=True, eq=False)
class Discovery:
    columns: tuple[Column, ...]
    epsilon: Fraction
    delta: Fraction = Fraction(0)


@dataclass(frozen=True, eq=False)
class Request:
    """One release: a table with a row, or cell, for each combination of listed and discovered keys."""

    rows: Relation
    lists: tuple[KeyList, ...]
    discovery: Discovery | None
    totals: tuple[Total, ...]
    quantiles: tuple[Quantile, ...] = ()
    method: Method = "clip"
    delta: Fraction = Fraction(0)
    """The method's own."""
    selection: Selection | None = None

    @property
    def measures(self) -> tuple[Total | Quantile | Selection, ...]:
        return (*self.totals, *self.quantiles, *([self.selection] if self.selection else []))

    @property
    def summed(self) -> tuple[Total, ...]:
        """Every total whose exact sums are needed."""
        return (*self.totals, *([self.selection.score] if self.selection else []))

    @property
    def reads(self) -> list[Expression]:
        """What the release computes from each of its rows."""
        parts = (each for total in self.summed for part in total.parts.values() for each in part.reads)
        return [*self.keys, *parts, *(quantile.position for quantile in self.quantiles)]

    @property
    def deltas(self) -> list[Fraction]:
        parts = (self.delta, *(total.delta for total in self.totals), self.discovery and self.discovery.delta)
        return [each for each in parts if each]

    @property
    def keys(self) -> tuple[Column, ...]:
        listed = tuple(column for each in self.lists for column in each.columns)
        return listed + (self.discovery.columns if self.discovery else ())

    @cached_property
    def heading(self) -> tuple[Column, ...]:
        return self.keys + tuple(column for each in self.measures for column in each.heading)

    @property
    def costs(self) -> list[tuple[str, Fraction]]:
        if self.method == "zero":
            return []
        found = [
            (f"discover the values of {', '.join(c.label for c in d.columns)}", d.epsilon)
            for d in [self.discovery]
            if d
        ]
        return found + [cost for each in self.measures for cost in each.costs]

    @property
    def epsilon(self) -> Fraction:
        return sum((cost for _, cost in self.costs), Fraction())

    def scaled(self, factor: Fraction, delta_factor: Fraction = Fraction(1)) -> "Request":
        """The same release, with each step's epsilon and delta multiplied."""
        totals = {total: replace(total.scaled(factor), delta=total.delta * delta_factor) for total in self.totals}
        quantiles = tuple(
            replace(
                each,
                rows=totals[each.rows],
                picks=tuple(replace(pick, epsilon=pick.epsilon * factor) for pick in each.picks),
            )
            for each in self.quantiles
        )
        found, selection = self.discovery, self.selection
        return replace(
            self,
            totals=tuple(totals[each] for each in self.totals),
            quantiles=quantiles,
            discovery=found and Discovery(found.columns, found.epsilon * factor, found.delta * delta_factor),
            selection=selection and replace(selection, score=selection.score.scaled(factor)),
            delta=self.delta * delta_factor,
        )
