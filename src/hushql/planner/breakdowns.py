"""Releases that break the same totals down by different keys, so that the answer can make them add up."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Relation, Released
from hushql.core.request import Request


@dataclass(frozen=True)
class Level:
    """Keys whose list may miss some rows. Those rows go to a *rest cell*, in which these keys are NULL."""

    keys: frozenset[Column]
    known: Column
    """A further key of the release, which is false in the rest cells."""
    is_discovered: bool = False


@dataclass(frozen=True)
class Layout:
    """The cells of a breakdown. Every row is in exactly one."""

    rows: Relation
    """Breakdowns of the same rows have the same object here."""
    keys: tuple[Column, ...]
    chains: Sequence[Sequence[Level]]
    """In a chain, each level adds keys to the one before, and has a rest cell for each value of that one."""
    nullable: Collection[Column]
    """The listed keys whose NULL cells are shown only if they clearly hold rows."""

    def levels(self, keys: Collection[Column]) -> list[Level]:
        """The levels that have no keys but these."""
        return [level for chain in self.chains for level in chain if level.keys.issubset(keys)]

    def resolved(self, keys: Collection[Column]) -> frozenset[Column]:
        """Those of the keys by which the cells can be added up, with every row in the right sum."""
        doubtful = {key for chain in self.chains for key in chain[-1].keys}
        return frozenset(keys).intersection(self.keys).difference(doubtful).union(*(x.keys for x in self.levels(keys)))


@dataclass(frozen=True)
class Quantity:
    """A count or a sum, as the parts that add up to it."""

    parts: tuple[Column, ...]
    sign: int
    """1 if no part can be negative, -1 if none can be positive, and otherwise 0."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Breakdown(Request):
    layout: Layout
    quantities: Mapping[Hashable, Quantity]
    """By what is counted or summed."""


@dataclass(frozen=True, eq=False, kw_only=True)
class AddedUp(Request):
    """A breakdown by fewer keys than `source`. It reads and costs nothing, and the answer fills it in from that one."""

    source: Released
