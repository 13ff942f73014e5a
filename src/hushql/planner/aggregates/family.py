"""Plans a *family* of aggregates: those over the same rows, by whatever keys.

Aggregates with the same keys share one release. A count or a sum that is wanted by several sets of keys is measured
by the finest, and added up from there for the others unless that would add too much noise.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from operator import or_

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Relation, extend
from hushql.analysis.outline import Outline
from hushql.core.request import Search
from hushql.display.notes import Note, NoteKind
from hushql.planner.aggregates.groups import Groups, Needs
from hushql.planner.aggregates.measures import without_float_cast
from hushql.planner.aggregates.releases import Release, Shared
from hushql.planner.breakdowns import AddedUp, Breakdown
from hushql.planner.keys.lists import LIKELY_FOUND, public_keys, size
from hushql.planner.keys.related import RelatedKeys
from hushql.planner.keys.shared import Grouping, Keys, Placed, SharedKeys
from hushql.planner.work import Work

_MOST_ADDED = 32
"""The sum of this many cells has under six times the noise of one. Beyond that, measuring the sum too is better."""
MOST_ADDED_UNBOUNDED = 8
"""The same with no known bound, since a ladder with fewer cells also sees the heaviest people better."""
_BESIDE_FINER = Fraction(1, 2)
"""The weight of a breakdown that is measured although a finer one is."""
_MOST_LINKED = 100_000
"""A table with more cells than this is not made to add up."""
_APART = Note(
    "This was measured apart from the other breakdowns of the same rows, so they need not add up.",
    NoteKind.NOT_IN_PARTS,
)


@dataclass(frozen=True, eq=False)
class Member:
    """An aggregate of one query, in the family's columns."""

    query: int
    keys: tuple[Column, ...]
    items: Mapping[Column, Aggregation]
    needs: Needs
    alone: Groups
    """How it was planned by itself."""
    can_merge: bool


@dataclass(eq=False)
class _Table:
    """A release that is still being put together."""

    grouping: Grouping
    placed: Placed | None = None
    """The keys and the rows, if it has rest cells."""
    weight: Fraction = Fraction(1)
    items: dict[Column, Aggregation] = field(default_factory=dict)
    needs: Needs = field(default_factory=Needs)


def _subject(item: Aggregation) -> Hashable | None:
    """What a count counts, or a sum or a mean sums. It is None for an aggregate whose parts do not add up."""
    if item.distinct or item.function not in ("count", "sum", "avg"):
        return None
    return item.function == "count", item.argument and without_float_cast(item.argument)


def noting_those_apart(members: Sequence[Member], planned: Mapping[Member, Groups]) -> dict[Member, Groups]:
    """The planned groups, and a note for each member that has a count or sum which could not be made to add up."""
    found, keys = dict(planned), defaultdict[Hashable, set[Keys]](set)
    for member in members:
        for item in member.items.values():
            keys[_subject(item)].add(Keys(member.keys))
    for member in members:
        groups = planned.get(member, member.alone)
        is_wanted = any(len(keys[each]) > 1 for each in map(_subject, member.items.values()) if each)
        if is_wanted and not any(isinstance(each, Breakdown | AddedUp) for each in groups.requests):
            found[member] = replace(groups, notes=[*groups.notes, _APART])
    return found


class Family:
    def __init__(
        self, members: Sequence[Member], rows: Relation, definitions: Mapping[Column, Expression], work: Work
    ) -> None:
        """`definitions` gives each key over the rows."""
        self._members, self._rows, self._definitions, self._work = members, rows, definitions, work
        self._by_keys = defaultdict[Keys, list[Member]](list)
        for member in members:
            self._by_keys[Keys(member.keys)].append(member)
        self._groupings: dict[Keys, Grouping] = {}
        self._can_link: list[Keys] = []
        for keys in sorted(self._by_keys, key=len, reverse=True):
            self._list(keys)
        self._subjects = Counter(each for keys in self._can_link for each in self._subjects_of(keys))
        unlisted = Counter(self._groupings[keys].unlisted for keys in self._can_link)
        self._linked = [
            keys
            for keys in self._can_link
            if any(self._subjects[each] > 1 for each in self._subjects_of(keys))
            or (self._groupings[keys].unlisted and unlisted[self._groupings[keys].unlisted] > 1)
        ]

    def groups(self) -> dict[Member, Groups]:
        """The new groups of each member that is planned otherwise than alone. They keep the notes that they had."""
        found = self._linked_groups() if self._linked else {}
        for keys, members in self._by_keys.items():
            if keys not in self._linked and len({(each.query, each.alone.shown) for each in members}) > 1:
                needs = reduce(or_, (each.needs for each in members))
                release = Release(self._node(keys, self._items_of(keys)), needs, self._work)
                found |= {each: release.groups(columns=each.items) for each in members}
        return {member: replace(groups, notes=member.alone.notes) for member, groups in found.items()}

    def _node(self, keys: Keys, items: Mapping[Column, Aggregation]) -> Aggregate:
        ordered = self._by_keys[keys][0].keys
        return Aggregate(extend(self._rows, {key: self._definitions[key] for key in ordered}), ordered, items)

    def _items_of(self, keys: Keys) -> dict[Column, Aggregation]:
        return {column: item for each in self._by_keys[keys] for column, item in each.items.items()}

    def _subjects_of(self, keys: Keys) -> set[Hashable]:
        return set(map(_subject, self._items_of(keys).values())) - {None}

    def _list(self, keys: Keys) -> None:
        """Finds the keys' public lists. Cells that are measured and never shown would keep parts from adding up."""
        node, work = self._node(keys, {}), self._work
        related = RelatedKeys(node.input, node.keys, work.facts, work.fetch)
        lists = related.listed(public_keys(Outline(work.facts).add(node.input), node.keys, None, work.fetch))
        grouping = self._groupings[keys] = Grouping(node.keys, lists)
        if grouping.padded_size <= _MOST_LINKED and not (lists and related.conditions(lists)):
            self._can_link.append(keys)

    def _linked_groups(self) -> dict[Member, Groups]:
        groupings = [self._groupings[keys] for keys in self._linked]
        shared = SharedKeys(self._rows, self._definitions, groupings, self._discovery_weights(), self._work)
        sources: dict[Member, dict[_Table, list[Column]]] = {}
        wholes: list[_Table] = []
        totals = (total for member in self._members for each in member.alone.requests for total in each.totals)
        most = MOST_ADDED_UNBOUNDED if any(isinstance(each.bound, Search) for each in totals) else _MOST_ADDED
        for keys, grouping in zip(self._linked, groupings, strict=True):
            whole, rest, tables = _Table(grouping, shared.whole(grouping)), _Table(grouping), {}
            for column, item in self._items_of(keys).items():
                tables[column] = _source(item, whole, wholes, most) if self._subjects[_subject(item)] > 1 else rest
                tables[column].items[column] = item
            if whole.items and all(_finer(item, whole, wholes) for item in whole.items.values()):
                whole.weight = _BESIDE_FINER
            wholes.append(whole)
            for member in self._by_keys[keys]:
                own = sources[member] = defaultdict(list, {} if member.items else {rest: []})
                for column in member.items:
                    own[tables[column]].append(column)
                # The first table says which groups there are.
                next(iter(own)).needs |= member.needs
                for table in own:
                    table.needs |= Needs(null_keys=member.needs.null_keys)
        releases = {table: self._release(table, shared) for table in {t: 0 for own in sources.values() for t in own}}
        return {
            member: reduce(
                lambda left, right: left.beside(right, member.keys),
                [releases[table].groups(member.keys, columns) for table, columns in own.items()],
            )
            for member, own in sources.items()
        }

    def _discovery_weights(self) -> dict[Keys, Fraction]:
        """For each set of unlisted keys, the least weight that a member gave to discovering it when planned alone."""
        weights = defaultdict[Keys, list[Fraction]](list)
        for keys in (each for each in self._linked if self._groupings[each].unlisted):
            requests = (request for member in self._by_keys[keys] for request in member.alone.requests)
            weights[self._groupings[keys].unlisted] += (each.discovery.epsilon for each in requests if each.discovery)
        return {keys: min(own, default=Fraction(1)) for keys, own in weights.items()}

    def _release(self, table: _Table, shared: SharedKeys) -> Release:
        placed = table.placed or shared.plain(table.grouping)
        items = (item for member in self._members for item in member.items.values())
        summed = {without_float_cast(item.reads[0]) for item in items if item.function == "sum"} if table.placed else ()
        node = self._node(Keys(table.grouping.keys), table.items)
        return Release(node, table.needs, self._work, shared=Shared(placed, summed, table.weight))


def _finer(item: Aggregation, table: _Table, others: Sequence[_Table]) -> list[_Table]:
    """The other tables that measure what the item needs, by the table's keys and more."""
    finer = (each for each in others if set(table.grouping.keys) < set(each.grouping.keys))
    return [each for each in finer if _subject(item) in map(_subject, each.items.values())]


def _source(item: Aggregation, table: _Table, others: Sequence[_Table], most: int) -> _Table:
    """Where to measure the item: in the finer table that adds up with the least noise, or else in the table itself."""
    keys = Keys(table.grouping.keys)
    finer = _finer(item, table, others)
    usable = (
        each for each in finer if each.placed and each.placed.layout and each.placed.layout.resolved(keys) == keys
    )
    best = min(usable, key=lambda each: _likely_cells(each) / each.weight**2, default=table)
    return best if _likely_cells(best) <= most * _likely_cells(table) else table


def _likely_cells(table: _Table) -> int:
    return int(size(table.grouping.lists) * LIKELY_FOUND ** len(table.grouping.unlisted))
