"""Finds the left joins from public rows to released groups in which even the smallest groups should be kept.

Groups that cannot be told from empty are usually left out of such a join, so that a test for a match means something.
But a calendar that is joined to daily counts only shows them, and a noisy count says more than a 0 would.
"""

from dataclasses import dataclass, replace

from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Query, Relation, Union, Window, walk
from hushql.algebra.rewrite import pruned, rebuilt, with_inputs
from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import unwidened
from hushql.core.units.ownership import is_public
from hushql.planner.keys.public import equalities


@dataclass(frozen=True, eq=False)
class Completed(Join):
    """A left join whose right side may have a row for a group that is empty, since that is as good as no row."""


def with_small_groups_kept(query: Query, facts: Analyzer) -> Query:
    """The query, with each such join marked."""

    def rule(node: Relation, inputs: list[Relation]) -> Relation:
        if isinstance(node, Join) and _looks_up_groups(node, facts) and _takes_empty_for_absent(node, query):
            return Completed(inputs[0], inputs[1], "left", node.condition, place=node.place)
        return with_inputs(node, inputs)

    if not any(isinstance(node, Join) and _looks_up_groups(node, facts) for node in walk(query.relation)):
        return query
    return replace(query, relation=rebuilt(query.relation, rule))


def _looks_up_groups(join: Join, facts: Analyzer) -> bool:
    """Whether it gives each public row at most one released group. Other such joins may come before it."""
    first: Relation = join
    while isinstance(first, Join | Project | Filter) and not is_public(first, facts.catalog):
        if isinstance(first, Join) and first.kind != "left":
            return False
        first = first.inputs[0]
    if is_public(join.right, facts.catalog) or facts(join.right).private or not is_public(first, facts.catalog):
        return False
    fixed = {unwidened(theirs) for _, _, theirs in equalities(join)}
    return any(key <= fixed for key in facts(join.right).keys)


def _takes_empty_for_absent(join: Join, query: Query) -> bool:
    """Whether the right side's columns are only shown, sorted, summed or replaced by 0 where they are NULL."""
    padded = set(join.right.columns)
    for node in walk(pruned(query.relation, query.wanted)):
        if isinstance(node, Project):
            if any(isinstance(value, Literal) and new in join.right.columns for new, value in node.items.items()):
                return False
            values = [(new, value) for new, value in node.items.items() if _reads(value, padded)]
            if any(_tests_for_null(value, padded) for _, value in values):
                return False
            padded |= {new for new, _ in values}
        elif isinstance(node, Union):
            padded |= {
                a for each in node.branches for a, b in zip(node.heading, each.columns, strict=True) if b in padded
            }
        elif not _is_within(node, join) and any(_reads(each, padded) for each in _tested_by(node)):
            return False
    return True


def _is_within(node: Relation, join: Join) -> bool:
    """Whether the node, which may have been pruned, is the join or a part of its right side."""
    if isinstance(node, Join) and node.condition is join.condition:
        return True
    return set(node.columns) <= {column for each in walk(join.right) for column in each.columns}


def _tested_by(node: Relation) -> list[Expression]:
    """What the node reads in a way that tells a NULL from a 0."""
    if isinstance(node, Aggregate):
        return [*node.keys, *(each for item in node.items.values() if item.function != "sum" for each in item.reads)]
    if isinstance(node, Window):
        return list(node.item.reads) if node.item.function == "count" else []
    return [node.condition] if isinstance(node, Filter | Join) else []


def _reads(value: Expression, padded: set[Column]) -> bool:
    """Whether the value reads one of the columns, other than to put 0 in place of NULL."""
    match value:
        case Call("coalesce", (_, Literal(0))):
            return False
        case Call():
            return not padded.isdisjoint(columns_of(value)) and any(_reads(each, padded) for each in value.arguments)
    return value in padded


def _tests_for_null(value: Expression, padded: set[Column]) -> bool:
    if not isinstance(value, Call) or not _reads(value, padded):
        return False
    is_test = value.operator in ("is_null", "same", "coalesce", "case")
    return is_test or any(_tests_for_null(each, padded) for each in value.arguments)
