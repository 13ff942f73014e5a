"""Groups only the rows that a join will look up.

A correlated subquery becomes a join with a grouping of a whole table, and DuckDB would work out every group. A group
whose key the other side lacks matches nothing, so leaving its rows out first changes no result.
"""

from collections.abc import Container
from dataclasses import replace

from hushql.algebra.build import all_of, call
from hushql.algebra.expressions import Call, Column, Literal, conjuncts, equated
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Relation, Scan, walk
from hushql.algebra.rewrite import replaced


def with_narrow_lookups(relation: Relation, leaves: Container[Relation]) -> Relation:
    def rule(node: Relation) -> Relation:
        if not (isinstance(node, Join) and node.kind != "full" and isinstance(node.right, Aggregate)):
            return node
        groups, pairs = node.right, equated(conjuncts(node.condition), "eq")
        keys = {theirs: ours for ours, theirs in pairs if theirs in groups.keys and ours in node.left.columns}
        if not keys or groups in leaves or not _is_one_table(groups.input) or not _is_selective(node.left):
            return node
        wanted = {key: Column(ours.type) for key, ours in keys.items()}
        sought = Project(node.left, {wanted[key]: ours for key, ours in keys.items()})
        rows = Join(groups.input, sought, "semi", all_of(call("eq", *pair) for pair in wanted.items()))
        return replace(node, right=replace(groups, input=rows))

    return replaced(relation, rule, leaves)


def _is_one_table(rows: Relation) -> bool:
    return all(isinstance(node, Scan | Filter | Project) for node in walk(rows))


def _is_selective(rows: Relation) -> bool:
    """Whether the rows are likely to be few, which they must be to pay for being stored and used twice."""
    tests = (test for node in walk(rows) if isinstance(node, Filter) for test in conjuncts(node.condition))
    return any(
        isinstance(test, Call) and test.operator == "eq" and any(isinstance(each, Literal) for each in test.arguments)
        for test in tests
    )
