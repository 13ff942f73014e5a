"""Gives set operations across people a form in which both sides are private, or both are released."""

from dataclasses import replace

from hushql.algebra.expressions import columns_of
from hushql.algebra.relations import Aggregate, Join, Project, Query, Relation, Union, keep, walk
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.analysis.facts import Analyzer, keeps_owners
from hushql.analysis.outline import Outline
from hushql.planner.rewrites.mixing import set_operation


def with_sides_alike(query: Query, facts: Analyzer) -> Query:
    def rule(node: Relation, inputs: list[Relation]) -> Relation:
        node = with_inputs(node, inputs)
        if join := set_operation(node):
            return with_inputs(node, [_of_released_sides(join, facts)])
        if _is_distinct(node) and isinstance(union := node.inputs[0], Union) and facts(union).private:
            # In `a UNION b UNION c`, the last step removes the duplicates that the first would.
            branches = tuple(each if facts(each).private else _with_duplicates(each) for each in union.branches)
            return with_inputs(node, [replace(union, branches=branches)])
        return node

    if not any(map(_is_distinct, walk(query.relation))):
        return query
    return replace(query, relation=rebuilt(query.relation, rule))


def _is_distinct(node: Relation) -> bool:
    return isinstance(node, Aggregate) and bool(node.keys) and not node.items


def _with_duplicates(node: Relation) -> Relation:
    if isinstance(node, Project):
        return replace(node, input=_with_duplicates(node.input))
    return keep(node.inputs[0], node.columns) if _is_distinct(node) else node


def _of_released_sides(join: Join, facts: Analyzer) -> Join:
    """An INTERSECT or an EXCEPT of public tables' values, with each private side made DISTINCT and so released.

    Other values would have to be discovered, and the rare ones lost, so those operations are left to be refused.
    """
    if keeps_owners(join, facts(join.left), facts(join.right)):
        return join
    if not all(_has_public_values(side, facts) for side in join.inputs if facts(side).private):
        return join
    left, right = (
        Aggregate(side, side.columns, {}, place=join.place) if facts(side).private else side for side in join.inputs
    )
    return replace(join, left=left, right=right)


def _has_public_values(rows: Relation, facts: Analyzer) -> bool:
    outline = Outline(facts).add(rows)
    public = {column for relation in outline.public for column in relation.columns}
    return columns_of(*map(outline.inlined, rows.columns)) <= public
