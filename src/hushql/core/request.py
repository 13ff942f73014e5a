"""What a plan may ask the core to release: one type for each kind of measurement.

A request is only a claim. `certificate.py` checks it before the charge, and the accountant checks each draw. A field
whose name ends in `_column` names a column of the released table, so that the rest of the plan can refer to it.
"""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property
from typing import Self

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Relation
from hushql.algebra.types import BOOLEAN, FLOAT, INTEGER
from hushql.core.bounding.rounds import Guide

Shares = list[tuple[str, Fraction]]
"""Parts of epsilon, each with what it is spent on."""
MAX_PICKS = 50
"""The most popular keys that one release may look for."""


@dataclass(frozen=True)
class Cost:
    """An amount of privacy, in exact arithmetic. The costs of successive steps add up."""

    epsilon: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.epsilon + other.epsilon, self.delta + other.delta)

    @property
    def log_inverse_delta(self) -> float:
        """ln(1 / delta), even for a delta that is too small for a float."""
        return math.log(self.delta.denominator) - math.log(self.delta.numerator)

    def covers(self, other: "Cost") -> bool:
        return 0 <= other.epsilon <= self.epsilon and 0 <= other.delta <= self.delta


class Method(Enum):
    """How one unit's effect on a release is bounded. `units/methods.py` gives each its meaning."""

    CLIP = auto()
    STABLE = auto()
    ELASTIC = auto()
    WEIGHTED = auto()
    ZERO = auto()


def _float() -> Column:
    return Column(FLOAT)


@dataclass(frozen=True)
class Search:
    """Stands for a contribution bound that is not known. The guide finds out with the ladder what owners add."""

    guide: Guide
    lowest: Fraction = Fraction(1)
    """No bound under this is worth having."""


@dataclass(frozen=True, eq=False)
class Bounded:
    """A measurement of sums by cell, to which no owner adds more than `bound`. Each part is one such sum."""

    purpose: str
    parts: dict[Column, Aggregation]
    bound: Fraction | Search
    epsilon: Fraction
    _: KW_ONLY
    noise_column: Column = field(default_factory=_float)
    """The scale of the Laplace noise. Under `Method.ELASTIC` the scale is private, and this is 0."""
    bound_column: Column = field(default_factory=_float)
    too_few_column: Column = field(default_factory=lambda: Column(BOOLEAN))
    """Whether the search found too few owners to tell how large their contributions are."""

    @property
    def bound_heading(self) -> tuple[Column, ...]:
        return (self.noise_column, self.bound_column, self.too_few_column)

    @property
    def shares(self) -> Shares:
        return [(self.purpose, self.epsilon)]

    def scaled(self, factor: Fraction) -> Self:
        """The same measurement, with each step's epsilon multiplied."""
        return replace(self, epsilon=self.epsilon * factor)


@dataclass(frozen=True)
class Pool:
    """Each part summed over all cells, with noise of its own."""

    epsilon: Fraction
    columns: tuple[Column, ...]
    noise_column: Column = field(default_factory=_float)


@dataclass(frozen=True, eq=False)
class NoisySums(Bounded):
    """Sums that are released with noise in every cell."""

    pool: Pool | None = field(default=None, kw_only=True)

    @property
    def heading(self) -> tuple[Column, ...]:
        pooled = (*self.pool.columns, self.pool.noise_column) if self.pool else ()
        return (*self.parts, *self.bound_heading, *pooled)

    @property
    def shares(self) -> Shares:
        return super().shares + ([(f"{self.purpose} over all groups", self.pool.epsilon)] if self.pool else [])

    def scaled(self, factor: Fraction) -> Self:
        pool = self.pool and replace(self.pool, epsilon=self.pool.epsilon * factor)
        return replace(super().scaled(factor), pool=pool)


class DistinctCount(NoisySums):
    """Counts each value of its one part's argument once in a cell, however many owners have it."""


@dataclass(frozen=True, eq=False)
class KeyCount(NoisySums):
    """The noisy weights that discovered the keys, at discovery's epsilon. They count owners if each has one key."""

    threshold_column: Column = field(default_factory=_float, kw_only=True)
    """The least count with which the cell's key could have been shown."""

    @property
    def heading(self) -> tuple[Column, ...]:
        return (*super().heading, self.threshold_column)

    @property
    def shares(self) -> Shares:
        return []


@dataclass(frozen=True)
class Margins:
    """A test of whether a table over two key lists is too sparse. If it is, its margins are measured instead."""

    epsilon: Fraction
    width_column: Column = field(default_factory=_float)
    """The length of the second list, or 0 if the cells were measured as usual."""
    row_column: Column = field(default_factory=_float)
    row_noise_column: Column = field(default_factory=_float)
    column_column: Column = field(default_factory=_float)
    column_noise_column: Column = field(default_factory=_float)
    whole_column: Column = field(default_factory=_float)
    """The grand total, if the margins count each owner at one weight and so give only the table's shape."""

    @property
    def heading(self) -> tuple[Column, ...]:
        sides = (self.row_column, self.row_noise_column, self.column_column, self.column_noise_column)
        return (self.width_column, *sides, self.whole_column)


@dataclass(frozen=True)
class GaussianOption:
    """Allows Gaussian noise in place of Laplace noise, if a second search shows that it would be less."""

    delta: Fraction = Fraction(0)
    used_column: Column = field(default_factory=lambda: Column(BOOLEAN))


@dataclass(frozen=True, eq=False, kw_only=True)
class Total(NoisySums):
    """Adds up what each owner contributes to each cell: a count or a sum."""

    margins: Margins | None = None
    gaussian: GaussianOption | None = None

    @property
    def heading(self) -> tuple[Column, ...]:
        margins = self.margins.heading if self.margins else ()
        return (*super().heading, *margins, *([self.gaussian.used_column] if self.gaussian else ()))

    @property
    def shares(self) -> Shares:
        tested = [(f"test whether {self.purpose} is too sparse", self.margins.epsilon)] if self.margins else []
        return tested + super().shares

    def scaled(self, factor: Fraction) -> Self:
        margins = self.margins and replace(self.margins, epsilon=self.margins.epsilon * factor)
        return replace(super().scaled(factor), margins=margins)


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection(Bounded):
    """Chooses up to `count` cells by their one part, and releases their keys but not their scores."""

    count: int
    floored: bool
    """Whether what an owner adds to a cell is raised to 0, which halves the noise."""
    rank_column: Column = field(default_factory=lambda: Column(INTEGER))

    @property
    def heading(self) -> tuple[Column, ...]:
        return (self.rank_column, *self.bound_heading)


@dataclass(frozen=True, eq=False, kw_only=True)
class TopCells(Selection):
    """The cells with the highest scores. There is a separate choice for each value of the keys `within`."""

    within: tuple[Column, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class CellsAbove(Selection):
    """The first cells whose scores are above the threshold."""

    threshold: Fraction


@dataclass(frozen=True)
class Pick:
    """One noisy choice of the value at rank `fraction * rows + offset + lean * the noise's scale`."""

    epsilon: Fraction
    offset: Fraction
    lean: int = 0
    column: Column = field(default_factory=lambda: Column(INTEGER))
    keeps_margin: bool = True
    """Whether a target near the first or last row is moved inwards, so that the pick is sure to land among the rows."""


@dataclass(frozen=True, eq=False)
class Quantile:
    """Picks from the integers `low` to `high` by the rank of `position` in each cell.

    Each owner's rows are weighted down to the bound that `rows` released. At fraction 0 or 1 an owner has one row in
    a cell, which is their own extreme.
    """

    purpose: str
    position: Expression
    low: int
    high: int
    fraction: Fraction
    picks: tuple[Pick, ...]
    rows: NoisySums
    counted_in: tuple[Column, ...]
    """The parts of `rows` that add up to the number of rows."""
    margin_column: Column = field(default_factory=_float)
    """How many rows the first pick needs on each side to be sure to land among them."""

    @property
    def heading(self) -> tuple[Column, ...]:
        return (*(pick.column for pick in self.picks), self.margin_column)

    @property
    def shares(self) -> Shares:
        return [(self.purpose, sum((pick.epsilon for pick in self.picks), Fraction()))]


@dataclass(frozen=True, eq=False)
class KeyList:
    """Public values for some key columns: the rows of `source`, by position."""

    columns: tuple[Column, ...]
    source: Relation


@dataclass(frozen=True)
class Popular:
    """Allows up to `most` popular keys to be chosen in place of partition selection, if that would find more."""

    most: int
    epsilon: Fraction
    """For deciding that, and how many to look for."""
    borrowed: Fraction
    """The part of the totals' epsilon that then goes to choosing the keys too."""
    used_column: Column = field(default_factory=lambda: Column(BOOLEAN))


@dataclass(frozen=True, eq=False)
class Discovery:
    """Partition selection: finds the values of some key columns that many owners have."""

    columns: tuple[Column, ...]
    epsilon: Fraction
    delta: Fraction = Fraction(0)
    popular: Popular | None = None

    @property
    def heading(self) -> tuple[Column, ...]:
        return (self.popular.used_column,) if self.popular else ()

    def scaled(self, factor: Fraction) -> "Discovery":
        popular = self.popular and replace(self.popular, epsilon=self.popular.epsilon * factor)
        return replace(self, epsilon=self.epsilon * factor, popular=popular)


@dataclass(frozen=True, eq=False)
class Request:
    """One release: a table with a row, or cell, for each combination of listed and discovered keys."""

    rows: Relation
    lists: tuple[KeyList, ...]
    discovery: Discovery | None
    totals: tuple[NoisySums, ...]
    quantiles: tuple[Quantile, ...] = ()
    method: Method = Method.CLIP
    delta: Fraction = Fraction(0)
    """What `Method.ELASTIC` itself spends."""
    selection: Selection | None = None

    @property
    def measurements(self) -> tuple[NoisySums | Quantile | Selection, ...]:
        return (*self.totals, *self.quantiles, *filter(None, [self.selection]))

    @property
    def summed(self) -> tuple[Bounded, ...]:
        return tuple(each for each in (*self.totals, self.selection) if each and not isinstance(each, KeyCount))

    @property
    def reads(self) -> list[Expression]:
        """What the release computes from each of its rows."""
        parts = (each for sums in self.summed for part in sums.parts.values() for each in part.reads)
        return [*self.keys, *parts, *(quantile.position for quantile in self.quantiles)]

    @property
    def keys(self) -> tuple[Column, ...]:
        listed = tuple(column for each in self.lists for column in each.columns)
        return listed + (self.discovery.columns if self.discovery else ())

    @cached_property
    def heading(self) -> tuple[Column, ...]:
        return self.keys + tuple(c for each in (*self.measurements, self.discovery) if each for c in each.heading)

    @property
    def shares(self) -> Shares:
        shares = [share for each in self.measurements for share in each.shares]
        if found := self.discovery:
            names = ", ".join(column.label for column in found.columns)
            counts = "".join(f", and {each.purpose}" for each in self.totals if isinstance(each, KeyCount))
            shares[:0] = [(f"discover the values of {names}{counts}", found.epsilon)]
            shares[:0] = [(f"choose how to discover {names}", found.popular.epsilon)] if found.popular else []
        return [] if self.method is Method.ZERO else shares

    @property
    def deltas(self) -> list[Fraction]:
        """The delta of each step that can have one."""
        gaussian = (each.gaussian for each in self.totals if isinstance(each, Total))
        return [each.delta for each in (self, self.discovery, *gaussian) if each]

    @property
    def cost(self) -> Cost:
        return Cost(sum((share for _, share in self.shares), Fraction()), sum(self.deltas, Fraction()))

    def scaled(self, factor: Fraction) -> "Request":
        """The same release, with each step's epsilon multiplied."""
        totals = {total: total.scaled(factor) for total in self.totals}
        quantiles = (
            replace(
                each, rows=totals[each.rows], picks=tuple(replace(p, epsilon=p.epsilon * factor) for p in each.picks)
            )
            for each in self.quantiles
        )
        return replace(
            self,
            totals=tuple(totals[each] for each in self.totals),
            quantiles=tuple(quantiles),
            discovery=self.discovery and self.discovery.scaled(factor),
            selection=self.selection and self.selection.scaled(factor),
        )
