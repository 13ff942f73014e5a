"""Public lists of group keys. Keys that have none must be discovered."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from hushql.algebra.build import all_of, call
from hushql.algebra.expressions import Column, Expression, columns_of, equated, substitute
from hushql.algebra.relations import Join, Relation, Values, where
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import values
from hushql.planner.domains import Domains, Fetch, distinct
from hushql.planner.outline import Outline
from hushql.privacy.request import KeyList


@dataclass(frozen=True)
class Demand:
    """An inner aggregate matters only where its keys equal columns of an outer relation."""

    outer: Relation
    pairs: Mapping[Column, Column]
    """The outer column for each inner one."""


def size(lists: Sequence[KeyList]) -> int:
    return math.prod(each.source.rows.num_rows for each in lists if isinstance(each.source, Values))


def public_keys(outline: Outline, keys: Sequence[Column], demand: Demand | None, fetch: Fetch) -> list[KeyList]:
    """Lists for as many of the keys as possible, with as few cells as possible."""
    options = [_lists(outline, {key: key for key in keys}, fetch)]
    if demand and (wanted := {key: demand.pairs[key] for key in keys if key in demand.pairs}):
        outer = _lists(Outline(outline.facts).add(demand.outer), wanted, fetch)
        covered = {column for each in outer for column in each.columns}
        options.append(outer + _lists(outline, {key: key for key in keys if key not in covered}, fetch))
    return min(options, key=lambda lists: (-sum(len(each.columns) for each in lists), size(lists)))


def narrowed(rows: Relation, lists: Sequence[KeyList]) -> Relation:
    """Only the rows whose keys are listed. The rest would be left out anyway, but later and at more cost."""
    for each in lists:
        assert isinstance(each.source, Values)
        pairs = zip(each.columns, each.source.columns, each.source.rows.columns, strict=True)
        matches = (call("same" if array.null_count else "eq", key, listed) for key, listed, array in pairs)
        rows = Join(rows, each.source, "semi", all_of(matches))
    return rows


def _lists(outline: Outline, keys: Mapping[Column, Column], fetch: Fetch) -> list[KeyList]:
    """Keys from the same public tables are listed together, so that only real combinations appear."""
    public = {column for relation in outline.public for column in relation.columns}
    stand_ins: dict[Column, Column] = {}
    for _ in range(3):
        for a, b in equated(outline.conditions, "eq"):
            if a not in public and stand_ins.get(b, b) in public:
                stand_ins.setdefault(a, stand_ins.get(b, b))
    relations = list(outline.public)
    for column in columns_of(*map(outline.inlined, keys.values())) - public - stand_ins.keys():
        if column in map(outline.inlined, keys.values()) and (listed := outline.listed_in(column)):
            relation, stand_ins[column] = listed
            relations.append(relation)
    left = {key: substitute(outline.inlined(column), stand_ins) for key, column in keys.items()}
    lists = []
    for relation in _components(relations, outline.conditions, stand_ins):
        own = {key: value for key, value in left.items() if frozenset() < columns_of(value) <= set(relation.columns)}
        if own:
            table = distinct(fetch, pruned(relation, columns_of(*own.values())), list(own.values()))
            lists.append(KeyList(tuple(own), Values(tuple(key.twin() for key in own), table)))
            left = {key: value for key, value in left.items() if key not in own}
    for key in left:
        if (found := Domains(outline, fetch).of_key(keys[key])) is not None:
            lists.append(KeyList((key,), values([key.twin()], [(value,) for value in found])))
    return lists


def _components(
    public: list[Relation], conditions: list[Expression], stand_ins: Mapping[Column, Column]
) -> list[Relation]:
    """The public relations, joined where a condition ties them, and narrowed by the conditions on them."""
    groups = [[relation] for relation in public]

    def within(group: list[Relation], condition: Expression) -> bool:
        return columns_of(condition) <= {column for relation in group for column in relation.columns}

    for condition in (each for each in conditions if within(public, each)):
        touched = [g for g in groups if any(not columns_of(condition).isdisjoint(each.columns) for each in g)]
        groups = [g for g in groups if g not in touched] + [[each for g in touched for each in g]] * bool(touched)
    conditions = [substitute(each, stand_ins) for each in conditions]
    return [
        where(reduce(Join, group), [each for each in conditions if columns_of(each) and within(group, each)])
        for group in groups
    ]
