"""What each of a query's output columns is computed from."""

from collections.abc import Callable, Iterable

from hushql.algebra.expressions import Call, Column, Expression, columns_of
from hushql.algebra.relations import Aggregate, Project, Query, Relation, Released, Union, Window, walk
from hushql.algebra.types import BOOLEAN

_Rule = Callable[[Relation, set[Column]], Iterable[Column]]
"""Gives a node's marked columns, from those of its inputs."""


def aggregated_outputs(query: Query) -> list[bool]:
    """For each output, whether it is computed from an aggregate or a window, and not grouped by afterwards."""

    def rule(node: Relation, below: set[Column]) -> Iterable[Column]:
        match node:
            case Aggregate() if node.items:
                return node.items
            case Window():
                return {*below, node.column}
            case Project():
                return (column for column, value in node.items.items() if columns_of(value) & below)
        return below

    return _followed(query, rule)


def noisy_outputs(query: Query) -> list[bool]:
    """For each output of a planned query, whether it is computed from a noisy value. A released key is not noisy."""

    def rule(node: Relation, below: set[Column]) -> Iterable[Column]:
        match node:
            case Released():
                return node.heading[node.key_count :]
            case Aggregate():
                return below.union(column for column, item in node.items.items() if _carry(item.reads, below))
            case Window() if _carry(node.item.reads, below):
                return {*below, node.column}
            case Project():
                return (column for column, value in node.items.items() if _carry([value], below))
        return below

    return _followed(query, rule)


def _carry(values: Iterable[Expression], noisy: set[Column]) -> bool:
    """Whether any of the values takes digits from a noisy column. One that a noisy condition only chooses does not."""
    return any(
        each.type != BOOLEAN and (_carry(each.arguments, noisy) if isinstance(each, Call) else each in noisy)
        for each in values
    )


def _followed(query: Query, rule: _Rule) -> list[bool]:
    """For each output, whether it is computed from a column that the rule marks."""
    found: dict[Relation, set[Column]] = {}
    for node in walk(query.relation):
        below = {column for each in node.inputs for column in found[each]}
        if isinstance(node, Union):
            pairs = (pair for branch in node.branches for pair in zip(node.heading, branch.columns, strict=True))
            found[node] = {column for column, source in pairs if source in below}
        else:
            found[node] = set(rule(node, below))
    return [column in found[query.relation] for _, column in query.outputs]
