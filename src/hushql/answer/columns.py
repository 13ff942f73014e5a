"""What each of a query's output columns is computed from."""

from collections.abc import Iterable, Iterator

from hushql.algebra.expressions import Call, Column, Expression, columns_of
from hushql.algebra.relations import Aggregate, Project, Query, Relation, Released, Union, Window, walk
from hushql.algebra.types import BOOLEAN
from hushql.planner.plan import Source


def aggregated_outputs(query: Query) -> list[bool]:
    """For each output, whether it is computed from an aggregate or a window, and not grouped by afterwards."""
    found: dict[Relation, set[Column]] = {}
    for node in walk(query.relation):
        columns = {column for each in node.inputs for column in found[each]}
        match node:
            case Aggregate() if node.items:
                columns = set(node.items)
            case Window():
                columns.add(node.column)
            case Project():
                columns = {column for column, value in node.items.items() if columns_of(value) & columns}
            case Union():
                pairs = (pair for branch in node.branches for pair in zip(node.heading, branch.columns, strict=True))
                columns = {column for column, source in pairs if source in columns}
        found[node] = columns
    return [column in found[query.relation] for _, column in query.outputs]


def noise_sources(query: Query) -> list[set[Source]]:
    """For each output of a planned query, the noisy columns that it is computed from. A released key is not noisy."""
    sources: dict[Column, set[Source]] = {}
    for node in walk(query.relation):
        if isinstance(node, Released):
            sources |= {each: {(node.index, i)} for i, each in enumerate(node.heading) if i >= node.key_count}
        for column, values in _definitions(node):
            sources[column] = {source for each in _carried(values) for source in sources.get(each, ())}
    return [sources.get(column, set()) for _, column in query.outputs]


def _definitions(node: Relation) -> Iterable[tuple[Column, Iterable[Expression]]]:
    """The columns that the node computes, each with what it reads."""
    match node:
        case Project():
            return ((column, [value]) for column, value in node.items.items())
        case Aggregate():
            return ((column, item.reads) for column, item in node.items.items())
        case Window():
            return [(node.column, node.item.reads)]
        case Union():
            return zip(node.heading, zip(*(branch.columns for branch in node.branches), strict=True), strict=True)
    return ()


def _carried(values: Iterable[Expression]) -> Iterator[Column]:
    """The columns whose digits can reach the values. Those that only a condition reads cannot."""
    waiting, seen = list(values), set[Expression]()
    while waiting:
        if (value := waiting.pop()) not in seen and value.type != BOOLEAN:
            seen.add(value)
            if isinstance(value, Column):
                yield value
            waiting += value.arguments if isinstance(value, Call) else ()
