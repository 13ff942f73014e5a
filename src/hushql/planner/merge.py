"""Finds the aggregates that are over the same rows, in one query or in several, so that they are planned together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.expressions import Column, Expression, can_inline, conjuncts, substitute
from hushql.algebra.relations import Aggregate, Filter, Project, Relation, where
from hushql.planner.aggregates.family import Family, Member, noting_those_apart
from hushql.planner.aggregates.groups import Groups, Needs
from hushql.planner.aggregates.selections import Selected
from hushql.planner.rewrites.repeats import fingerprint
from hushql.planner.work import Work

SeparateRows = Callable[[Relation, Sequence[Expression]], tuple[Relation, Work]]
"""Given rows and what is read from them, puts releases in place of the aggregates inside, and gives the settings."""


@dataclass(frozen=True)
class Asked:
    """An aggregate across people, as one query uses it."""

    node: Aggregate
    wanted: Aggregate
    """The same with only the items that are needed."""
    needs: Needs
    alone: Groups
    """How it was planned by itself."""
    can_merge: bool
    ratios: frozenset[tuple[Column, Column]]
    """The pairs of columns of which its query divides the first by the second."""


@dataclass(frozen=True)
class _Flat:
    """An aggregate, written over the rows beneath its filters and computed columns."""

    base: Relation
    conditions: list[Expression]
    keys: dict[Column, Expression]
    items: dict[Column, Aggregation]

    @property
    def expressions(self) -> list[Expression]:
        return [*self.conditions, *self.keys.values(), *(x for item in self.items.values() for x in item.reads)]

    def over(self, base: Relation, definitions: dict[Column, Expression]) -> "_Flat":
        return _Flat(
            base,
            [substitute(each, definitions) for each in self.conditions],
            {key: substitute(value, definitions) for key, value in self.keys.items()},
            {
                column: replace(
                    item,
                    argument=item.argument and substitute(item.argument, definitions),
                    partner=item.partner and substitute(item.partner, definitions),
                )
                for column, item in self.items.items()
            },
        )


def merge(queries: Sequence[Sequence[Asked]], separate_rows: SeparateRows) -> dict[Aggregate, Groups]:
    """New groups for the aggregates that gain from one another. Those with different conditions are never merged."""
    bases: dict[Hashable, Relation] = {}
    families = defaultdict[Hashable, list[tuple[int, Asked, _Flat]]](list)
    for number, asked in ((number, each) for number, own in enumerate(queries) for each in own):
        if not _is_cut_off(asked.alone):
            flat = _flattened(asked.wanted)
            base = bases.setdefault(fingerprint(flat.base), flat.base)
            flat = flat.over(base, dict(zip(flat.base.columns, base.columns, strict=True)))
            families[base, frozenset(flat.conditions)].append((number, asked, flat))
    merged: dict[Aggregate, Groups] = {}
    for found in families.values():
        if len({(number, asked.alone.shown) for number, asked, _ in found}) > 1:
            merged |= _planned(found, separate_rows)
    return merged


def _is_cut_off(groups: Groups) -> bool:
    """Whether only the top few groups are measured."""
    return isinstance(groups, Selected) or any(each.discovery and each.discovery.popular for each in groups.requests)


def _flattened(node: Aggregate) -> _Flat:
    flat = _Flat(node.input, [], {key: key for key in node.keys}, dict(node.items))
    while True:
        match flat.base:
            case Filter(below, condition):
                flat = replace(flat, base=below, conditions=[*conjuncts(condition), *flat.conditions])
            case Project(below, items) if can_inline(items, *flat.expressions):
                flat = flat.over(below, dict(items))
            case _:
                return flat


def _planned(found: Sequence[tuple[int, Asked, _Flat]], separate_rows: SeparateRows) -> dict[Aggregate, Groups]:
    """Gives equal keys one column, and equal items one column, and plans them all."""
    keys, items, ratios = dict[Expression, Column](), dict[Aggregation, Column](), set()
    members: dict[Member, tuple[Aggregate, dict[Column, Column]]] = {}
    for number, asked, flat in found:
        names = {key: keys.setdefault(value, key.twin()) for key, value in flat.keys.items()}
        names |= {column: items.setdefault(item, column.twin()) for column, item in flat.items.items()}
        own = tuple(dict.fromkeys(names[key] for key in flat.keys))
        values = {names[column]: item for column, item in flat.items.items()}
        members[Member(number, own, values, asked.needs, asked.alone, asked.can_merge)] = asked.node, names
        ratios |= {(names[above], names[below]) for above, below in asked.ratios if {above, below} <= names.keys()}
    planned, merged = dict[Member, Groups](), {}
    if len(mergeable := [each for each in members if each.can_merge]) > 1:
        *_, flat = found[0]
        reads = [*keys, *(each for item in items for each in item.reads)]
        rows, work = separate_rows(where(flat.base, flat.conditions), reads)
        definitions = {column: value for value, column in keys.items()}
        planned = Family(mergeable, rows, definitions, replace(work, ratios=frozenset(ratios))).groups()
    for member, groups in noting_those_apart(list(members), planned).items():
        node, names = members[member]
        merged[node] = groups if groups.columns else replace(groups, columns=list(map(names.get, node.columns)))
    return merged
