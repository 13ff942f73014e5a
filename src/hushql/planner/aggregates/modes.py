"""MODE across people: a noisy choice, in each group, among the public or discovered values."""

from dataclasses import replace
from fractions import Fraction

from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import all_of, call, present
from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Aggregate, Filter, Join, Limit, Relation, extend, keep
from hushql.algebra.rewrite import copied
from hushql.core.bounding.cells import MAX_CELLS
from hushql.core.certificate import listed_cells
from hushql.core.request import Discovery, KeyList, TopCells
from hushql.errors import PastLimit
from hushql.planner.aggregates.measures import Measures
from hushql.planner.keys.lists import public_keys, size
from hushql.planner.requested import Requested
from hushql.planner.work import Work

MAX_GROUPS = 10_000


def with_mode(
    relation: Relation, first: Requested, node: Aggregate, argument: Expression, mode: Column, work: Work
) -> Relation:
    """`relation` with the column `mode`. It has a row for each cell of `first`, a release of the same rows."""
    keys, value = (
        first.heading[: first.key_count],
        Column(argument.type, argument.label if isinstance(argument, Column) else mode.label),
    )
    rows = Filter(extend(node.input, {value: argument}), present(value))
    measures = Measures(rows, (*keys, value), work.facts, work.by_row(rows))
    measures.add_counts([None], f"choosing {mode.label}")
    score = measures.count(None).total
    selection = TopCells(score.purpose, score.parts, score.bound, score.epsilon, count=1, floored=True, within=keys)
    lists = public_keys(measures.outline, [value], None, work.fetch)
    discovery = None if lists else Discovery((value,), Fraction(1))
    if keys:
        source, names = copied(first)
        groups = keep(source, [names[key] for key in keys])
        room = min(MAX_GROUPS, MAX_CELLS // max(size(lists), 1))
        if listed_cells(first.request) > room:
            raise PastLimit(
                f"{mode.label} is past the limit of {MAX_GROUPS:,} groups, or {MAX_CELLS:,} groups times values.",
                "Group by less, or narrow the values in WHERE.",
                node.place,
            )
        lists = [KeyList(keys, Limit(groups, tuple(map(SortKey, groups.columns)), room)), *lists]
    chosen = work.request(rows, lists, [], discovery=discovery, selection=selection)
    names = {key: key.twin() for key in keys} | {value: mode}
    renamed = replace(chosen, heading=tuple(names.get(column, column) for column in chosen.heading))
    return Join(relation, renamed, "left", all_of(call("same", key, names[key]) for key in keys))
