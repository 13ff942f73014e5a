"""Rewrites that give a join of different units' rows a stability, or a lower one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hushql.algebra.build import call, cast
from hushql.algebra.expressions import FALSE, TRUE, Call, Column, Expression
from hushql.algebra.relations import Aggregate, Join, Project, Relation
from hushql.analysis.facts import Analyzer, needed_for
from hushql.analysis.frequencies import is_join_key


@dataclass(frozen=True)
class Simpler:
    relation: Relation
    constants: dict[Column, Expression]
    """The join's other columns, in the rows that meet the conditions."""
    note: str = ""


def simplified(join: Join, conditions: Sequence[Expression], facts: Analyzer) -> Simpler | None:
    """Rewrites NOT IN and LEFT JOIN … IS NULL as antijoins, or gives None if the join is neither."""
    if not facts(join.right).private:
        return None
    anti = replace(join, kind="anti", mark=None)
    if join.kind == "left":
        matching = (needed_for(join.condition) | facts(join.right).required) & set(join.right.columns)
        unmatched = any(call("is_null", column) in conditions for column in matching)
        return Simpler(anti, {column: cast(None, column.type) for column in join.right.columns}) if unmatched else None
    if join.mark is None:
        return None
    # NOT IN looks for NULLs through joins of their own. One row could turn either of them for all rows.
    match join.condition:
        case _ if join.objection and join.condition == TRUE:
            return Simpler(join.left, {join.mark: TRUE}, "NOT IN leaves out a NULL even if its subquery is empty.")
        case Call("is_null", (Column() as key,)) if join.objection and is_join_key(join.right, key, facts):
            return Simpler(join.left, {join.mark: FALSE}, f"NOT IN takes {key.label} never to be NULL.")
    for condition in conditions:
        match condition:
            case Call("not", (Call("case", (mark, then, *_)),)) if mark is join.mark and then == TRUE:
                return Simpler(anti, {join.mark: FALSE})
    return None


def set_operation(node: Relation) -> Join | None:
    """The join of an INTERSECT or an EXCEPT, if the node is the step that removes that join's duplicates."""
    if not isinstance(node, Aggregate) or node.items:
        return None
    join = node.input
    while isinstance(join, Project) and all(new is old for new, old in join.items.items()):
        join = join.input
    return join if isinstance(join, Join) and join.kind in ("semi", "anti") and join.columns == node.keys else None


def distinct_first(node: Aggregate) -> Aggregate:
    """Removes the duplicates of INTERSECT or EXCEPT before the join, so that a right row changes only one result."""
    if (join := set_operation(node)) is None:
        return node
    return replace(node, input=replace(join, left=Aggregate(join.left, node.keys, {})))
