"""Finds the queries that want only a few of an aggregate's groups: the top ones, or some above a threshold."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from hushql.algebra.expressions import TRUE, Call, Column, Expression, Literal, can_inline, substitute
from hushql.algebra.ranges import number
from hushql.algebra.relations import Aggregate, Filter, Limit, Project, Query, Relation, walk
from hushql.algebra.rewrite import pruned, with_inputs
from hushql.algebra.types import Kind, common


@dataclass(frozen=True)
class Cutoff:
    groups: Aggregate
    column: Column
    count: int
    shown: bool
    """Whether the column's value is needed, apart from choosing the groups."""
    condition: Expression = TRUE
    threshold: Fraction | None = None


def _uncast(value: Expression) -> Expression:
    """The expression without a cast that only widens a number, and so keeps its order."""
    match value:
        case Call("cast", (source,)) if source.type.numeric and common(source.type, value.type) == value.type:
            return _uncast(source)
    return value


def _threshold(least: Fraction | None, strict: bool, value: Expression) -> Fraction | None:
    """The threshold that a condition sets. For whole numbers it is halfway between failing and passing."""
    if least is None or value.type.kind is not Kind.INTEGER:
        return least
    return (math.floor(least) if strict else math.ceil(least) - 1) + Fraction(1, 2)


def cutoff_of(limit: Limit, query: Query) -> Cutoff | None:
    if not limit.count or (limit.order and not limit.order[0].descending):
        return None
    value: Expression | None = limit.order[0].column if limit.order else None
    node, having, threshold = limit.input, None, None
    while isinstance(node, Project) and can_inline(node.items, value or TRUE):
        value, node = value and substitute(value, node.items), node.input
    if isinstance(node, Filter) and value is None:
        match node.condition:
            case Call("lt" | "le" as operator, (Literal() as least, value)) if least.type.numeric:
                threshold = _threshold(number(least.value), operator == "lt", _uncast(value))
                having, node = node, node.input
    column = value and _uncast(value)
    if having and threshold is None:
        return None
    if not (isinstance(node, Aggregate) and node.keys and isinstance(column, Column) and column in node.items):
        return None

    def without_choice(part: Relation) -> Relation:
        if part is having:
            return part.inputs[0]
        part = replace(limit, order=limit.order[1:]) if part is limit else part
        return with_inputs(part, [without_choice(each) for each in part.inputs])

    wanted = [*(each for _, each in query.outputs), *(key.column for key in query.order if key not in limit.order[:1])]
    shown = any(column in each.columns for each in walk(pruned(without_choice(query.relation), wanted)))
    return Cutoff(node, column, limit.count + limit.offset, shown, having.condition if having else TRUE, threshold)
