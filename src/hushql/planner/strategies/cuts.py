"""Prepares rows for the stability analysis: each owner is cut to a stated number, and public joins are bounded."""

import math
from dataclasses import replace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_of, call, present
from hushql.algebra.expressions import Call, Column, Expression, columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Capped, Join, Relation, Released, Scan, extend, keep, walk, where
from hushql.algebra.rewrite import pruned, with_inputs
from hushql.algebra.types import INTEGER
from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import most_owned, most_sharing, undeclared
from hushql.core.units.methods import check_joins
from hushql.core.units.ownership import is_public
from hushql.core.units.stability import join_keys
from hushql.errors import QueryRefused
from hushql.planner.keys.domains import Fetch


class Undeclared(QueryRefused):
    """The query could be answered if the policy limited some columns' frequencies."""

    def __init__(self, reason: str, columns: list[str]) -> None:
        super().__init__(
            reason, f"The owner can allow it by declaring unique or max_frequency for {', '.join(columns)}."
        )


def cut(node: Relation, facts: Analyzer, fetch: Fetch) -> Relation:
    if is_public(node, facts.catalog):
        return node
    check_joins(node)
    nodes = list(walk(node))
    tables = [facts.catalog.tables[each.table] for each in nodes if isinstance(each, Scan)]
    # Rows of `row_level` tables need no cutting, unless they are first joined or grouped.
    deeper = all(table.row_level or table.public for table in tables) and any(
        len(n.inputs) > 1 or isinstance(n, Aggregate) for n in nodes
    )
    if not (deeper or facts(node).mixed) and (limit := most_owned(node, facts)) < math.inf:
        return Capped(node, None, int(limit))
    if isinstance(node, Scan):
        raise Undeclared(f"one person may have any number of rows in {node.table}.", undeclared(node.table, facts))
    if not isinstance(node, Join):
        return with_inputs(node, [cut(each, facts, fetch) for each in node.inputs])
    join = _on_columns(node)
    (ours, theirs, nulls), sides = join_keys(join), []
    for side, keys in ((join.left, ours), (join.right, theirs)):
        counts = is_public(side, facts.catalog) and (join.pairs_rows or side is join.left)
        sides.append(_bounded(side, keys, nulls, facts, fetch) if counts else cut(side, facts, fetch))
    return keep(with_inputs(join, sides), node.columns)


def _on_columns(join: Join) -> Join:
    """With each expression that is equated across the join computed beforehand, as a column of its side."""
    added: list[dict[Column, Expression]] = [{}, {}]
    parts = []
    for part in conjuncts(join.condition):
        if isinstance(part, Call) and part.operator in ("eq", "same"):
            sides = [
                next(
                    (i for i, side in enumerate(join.inputs) if frozenset() < columns_of(each) <= set(side.columns)),
                    None,
                )
                for each in part.arguments
            ]
            if set(sides) == {0, 1}:
                keys = [
                    each if isinstance(each, Column) else Column(each.type, _label(each)) for each in part.arguments
                ]
                for side, key, value in zip(sides, keys, part.arguments, strict=True):
                    added[side or 0][key] = value
                part = call(part.operator, *keys)
        parts.append(part)
    return replace(join, left=extend(join.left, added[0]), right=extend(join.right, added[1]), condition=all_of(parts))


def _label(value: Expression) -> str:
    return f"a value made from {', '.join(sorted(column.label for column in columns_of(value)))}"


def _bounded(public: Relation, keys: tuple[Column, ...], nulls: bool, facts: Analyzer, fetch: Fetch) -> Relation:
    """Public rows under a cap that they already meet, so that the certificate need not take it on trust."""
    if any(isinstance(each, Released) for each in walk(public)):
        limit = most_sharing(public, keys, facts, nulls)
        return Capped(public, keys, int(limit), nulls) if limit < math.inf else public
    count, most = Column(INTEGER), Column(INTEGER)
    groups = Aggregate(where(public, [] if nulls else map(present, keys)), keys, {count: Aggregation("count")})
    greatest = fetch(pruned(Aggregate(groups, (), {most: Aggregation("max", count)}), [most]))[0][0].as_py()
    return Capped(public, keys, greatest or 1, nulls)
