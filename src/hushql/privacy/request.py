"""What a plan may ask to have released. These are claims: `certificate.py` checks them."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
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
    pool: Pool | None = None
    noise_column: Column = field(default_factory=_float)
    """Holds the scale of the Laplace noise on each part, or 0 where that is private."""
    bound_column: Column = field(default_factory=_float)
    lost_column: Column = field(default_factory=_float)
    """Holds the search's own estimate of how much the bound clips from all cells together."""
    blind_column: Column = field(default_factory=lambda: Column(BOOLEAN))
    """Holds whether the search found too few owners to tell how large their contributions are."""

    @property
    def heading(self) -> tuple[Column, ...]:
        pooled = (*self.pool.columns, self.pool.noise_column) if self.pool else ()
        return (*self.parts, self.noise_column, self.bound_column, self.lost_column, self.blind_column, *pooled)

    @property
    def costs(self) -> list[tuple[str, Fraction]]:
        search = (
            [(f"choose the bound for {self.purpose}", self.bound.epsilon)] if isinstance(self.bound, Search) else []
        )
        pooled = [(f"{self.purpose} over all groups", self.pool.epsilon)] if self.pool else []
        return [*search, (self.purpose, self.epsilon), *pooled]

    def scaled(self, factor: Fraction) -> "Total":
        bound, pool = self.bound, self.pool
        return replace(
            self,
            epsilon=self.epsilon * factor,
            bound=replace(bound, epsilon=bound.epsilon * factor) if isinstance(bound, Search) else bound,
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
class KeyList:
    """Public values for some key columns: the rows of `source`, by position."""

    columns: tuple[Column, ...]
    source: Relation


@dataclass(frozen=True, eq=False)
class Discovery:
    columns: tuple[Column, ...]
    epsilon: Fraction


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

    @property
    def measures(self) -> tuple[Total | Quantile, ...]:
        return (*self.totals, *self.quantiles)

    @property
    def keys(self) -> tuple[Column, ...]:
        listed = tuple(column for each in self.lists for column in each.columns)
        return listed + (self.discovery.columns if self.discovery else ())

    @property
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

    def scaled(self, factor: Fraction) -> "Request":
        """The same release, with each step's epsilon multiplied."""
        totals = {total: total.scaled(factor) for total in self.totals}
        quantiles = tuple(
            replace(
                each,
                rows=totals[each.rows],
                picks=tuple(replace(pick, epsilon=pick.epsilon * factor) for pick in each.picks),
            )
            for each in self.quantiles
        )
        discovery = self.discovery and replace(self.discovery, epsilon=self.discovery.epsilon * factor)
        return replace(
            self, totals=tuple(totals[each] for each in self.totals), quantiles=quantiles, discovery=discovery
        )
