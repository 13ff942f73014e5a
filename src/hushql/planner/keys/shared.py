"""The keys of several breakdowns of the same rows. A set of keys that has no public list is discovered once for all."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import all_of, call, cast, literal, when
from hushql.algebra.expressions import Column, Expression, columns_of
from hushql.algebra.ranges import Range
from hushql.algebra.relations import (
    Aggregate,
    Join,
    Limit,
    Project,
    Relation,
    Scan,
    Union,
    Values,
    extend,
    keep,
    walk,
)
from hushql.algebra.rewrite import copied, pruned
from hushql.algebra.tables import ONE_ROW, rows_of, values
from hushql.algebra.types import BOOLEAN
from hushql.core.bounding.cells import MAX_CELLS
from hushql.core.request import Discovery, KeyList
from hushql.errors import PastLimit
from hushql.planner.breakdowns import Layout, Level
from hushql.planner.keys.lists import nullable, size
from hushql.planner.work import Work

_COARSER = Fraction(1, 3)
"""The part of its weight that a discovery keeps if there is a finer one. Its values have more people, and it also
gets those that the finer one finds."""

Keys = frozenset[Column]


class SharedDiscovery(Discovery):
    """A discovery in a release of its own. Later releases take their keys from it."""


@dataclass(frozen=True)
class Grouping:
    """Some keys, with public lists for as many of them as have any."""

    keys: tuple[Column, ...]
    lists: Sequence[KeyList]

    @property
    def unlisted(self) -> Keys:
        return frozenset(self.keys).difference(*(each.columns for each in self.lists))

    @property
    def padded_size(self) -> int:
        """The number of listed cells, if each list gets a rest cell."""
        return math.prod(size([each]) + 1 for each in self.lists)


@dataclass(frozen=True)
class Placed:
    """Rows, and the lists of the cells that they are to be measured in."""

    grouping: Grouping
    rows: Relation
    lists: Sequence[KeyList]
    layout: Layout | None = None
    """None if there are no rest cells, so that some rows may be in no cell."""

    def lists_within(self, most_cells: int) -> tuple[KeyList, ...]:
        """The lists, in a fixed order, with as many of the discovered keys as there is room for."""
        room = most_cells // max(1, size(self.lists))
        return tuple(
            x if isinstance(x.source, Values) else KeyList(x.columns, _first(x.source, room)) for x in self.lists
        )


class SharedKeys:
    def __init__(
        self,
        rows: Relation,
        definitions: Mapping[Column, Expression],
        groupings: Collection[Grouping],
        weights: Mapping[Keys, Fraction],
        work: Work,
    ) -> None:
        """`definitions` gives each key over `rows`. `weights` has a weight for each set of keys to be discovered."""
        self._rows, self._definitions, self._work = rows, definitions, work
        self._levels = {keys: Level(keys, Column(BOOLEAN), is_discovered=True) for keys in weights}
        self._discovered: dict[Keys, Relation] = {}
        most = max(each.padded_size * (self._sources(each.unlisted) or 1) for each in groupings)
        if (room := MAX_CELLS // most - 1) < 1:
            raise PastLimit(f"the breakdowns are past the limit of {MAX_CELLS:,} cells.", "Group by fewer columns.")
        for keys, weight in weights.items():
            share = _COARSER if any(keys < each for each in weights) else 1
            discovery = SharedDiscovery(self._ordered(keys), weight * share)
            self._discovered[keys] = _first(work.request(self._with(keys), [], [], discovery=discovery), room)

    def plain(self, grouping: Grouping) -> Placed:
        """A cell for each group that can be shown."""
        found = [KeyList(self._ordered(keys), self._found(keys))] if (keys := grouping.unlisted) else []
        return Placed(grouping, self._with(grouping.keys), [*grouping.lists, *found])

    def whole(self, grouping: Grouping) -> Placed:
        """The same cells, and rest cells for the rows that are in none of them."""
        actual = {key: key.twin() for key in grouping.keys}
        rows = extend(self._rows, {actual[key]: self._definitions[key] for key in grouping.keys})
        placed: dict[Column, Expression] = {**actual}
        lists, chains = [], []

        def mark(level: Level, keys: Sequence[Column], source: Relation, nulls: Collection[Column]) -> Relation:
            pairs = zip(keys, source.columns, strict=True)
            matches = all_of(call("same" if key in nulls else "eq", actual[key], listed) for key, listed in pairs)
            placed.update({key: when(level.known, actual[key]) for key in keys if placed[key] is actual[key]})
            return Join(rows, source, "mark", matches, level.known)

        for each in grouping.lists:
            if self._is_declared(each):
                level = Level(frozenset(each.columns), Column(BOOLEAN))
                rows = mark(level, each.columns, each.source, nullable([each]))
                chains.append([level])
                lists.append(_with_rest(each, level))
            else:
                lists.append(each)
        if chain := self._chain(grouping.unlisted):
            for level in chain:
                rows = mark(level, self._ordered(level.keys), self._found(level.keys), level.keys)
            chains.append(chain)
            lists.append(self._chain_list(chain))
        layout = Layout(self._rows, grouping.keys, chains, nullable(grouping.lists))
        return Placed(grouping, extend(rows, placed), lists, layout)

    def _ordered(self, keys: Collection[Column]) -> tuple[Column, ...]:
        return tuple(key for key in self._definitions if key in keys)

    def _with(self, keys: Collection[Column]) -> Relation:
        return extend(self._rows, {key: self._definitions[key] for key in self._ordered(keys)})

    def _chain(self, keys: Keys) -> list[Level]:
        """The level of these keys, after those of ever fewer of them."""
        coarser = max((each for each in self._levels if each < keys), key=len, default=Keys())
        return [*self._chain(coarser), self._levels[keys]] if keys else []

    def _sources(self, keys: Keys) -> int:
        """How many discoveries add to the list of that chain, counting each as often as it does."""
        return sum(level.keys <= each for level in self._chain(keys) for each in self._levels)

    def _found(self, keys: Keys) -> Relation:
        """The values that were discovered for these keys, alone or together with others."""
        columns = self._ordered(keys)
        copies = (copied(rows) for found, rows in self._discovered.items() if keys <= found)
        branches = tuple(keep(rows, map(names.__getitem__, columns)) for rows, names in copies)
        heading = tuple(key.twin() for key in columns)
        return Aggregate(Union(heading, branches), heading, {})

    def _chain_list(self, chain: Sequence[Level]) -> KeyList:
        """The last level's values, a rest cell for each value of each earlier level, and one for all else."""
        keys, branches = self._ordered(chain[-1].keys), []
        for depth, known in enumerate([Keys(), *(level.keys for level in chain)]):
            source = self._found(known) if known else ONE_ROW
            given = dict(zip(self._ordered(known), source.columns, strict=True))
            items = [given.get(key) or cast(None, key.type) for key in keys]
            items += [literal(place < depth) for place in range(len(chain))]
            branches.append(Project(source, {Column(each.type): each for each in items}))
        columns = (*keys, *(level.known for level in chain))
        return KeyList(columns, Union(tuple(each.twin() for each in columns), tuple(branches)))

    def _is_declared(self, listed: KeyList) -> bool:
        """Whether the list may rest on the policy's values or range, which a row need not keep to."""
        nodes = walk(pruned(self._rows, columns_of(*map(self._definitions.__getitem__, listed.columns))))
        catalog = self._work.facts.catalog
        fields = (catalog.fields[x.table][name] for x in nodes if isinstance(x, Scan) for name in x.names.values())
        return any(each.values is not None or each.range != Range() for each in fields)


def _first(rows: Relation, count: int) -> Relation:
    return Limit(rows, tuple(map(SortKey, rows.columns)), count)


def _with_rest(listed: KeyList, level: Level) -> KeyList:
    assert isinstance(listed.source, Values)
    columns = (*listed.columns, level.known)
    rows = [(*row, True) for row in rows_of(listed.source.rows, listed.columns)]
    return KeyList(columns, values([each.twin() for each in columns], [*rows, (*[None] * len(listed.columns), False)]))
