"""Tells an answer's noisy columns from the keys that name its rows."""

from hushql.algebra.expressions import Column, columns_of
from hushql.algebra.relations import Aggregate, Join, Project, Relation, Released, Union, Window, walk
from hushql.planner.plan import Output, Plan


def measured_places(plan: Plan) -> tuple[int, ...]:
    """The positions of the columns to score. An exact answer has no noisy ones, so there they are its numbers."""
    [output] = plan.outputs
    outputs = [column for _, column in output.query.outputs]
    if not plan.requests:
        return tuple(i for i, column in enumerate(outputs) if column.type.numeric)
    noisy: set[Column] = set()
    varying: set[Relation] = set()
    for node in walk(output.query.relation):
        if isinstance(node, Released) or varying.intersection(node.inputs):
            varying.add(node)
            noisy.update(_made_noisy(node, noisy))
    return tuple(i for i, column in enumerate(outputs) if column in noisy)


def chosen_places(output: Output) -> tuple[int, ...]:
    """The positions of the columns that show a mode, which is right or wrong rather than near or far."""
    modes: set[Column] = set()
    for node in walk(output.asked.relation):
        if isinstance(node, Aggregate):
            modes.update(column for column, item in node.items.items() if item.function == "mode")
        elif isinstance(node, Project):
            modes.update([column for column, value in node.items.items() if value in modes])
    return tuple(i for i, (_, column) in enumerate(output.asked.outputs) if column in modes)


def _made_noisy(node: Relation, noisy: set[Column]) -> list[Column]:
    """The node's columns that depend on noise. Noise decides which rows there are, so a count of them is one."""
    match node:
        case Released():
            return list(node.heading[node.key_count :])
        case Project():
            return [column for column, value in node.items.items() if columns_of(value) & noisy]
        case Aggregate():
            return list(node.items)
        case Window():
            return [node.column]
        case Join(mark=Column() as mark):
            return [mark]
        case Union():
            sources = zip(*(branch.columns for branch in node.branches), strict=True)
            return [column for column, own in zip(node.heading, sources, strict=True) if noisy.intersection(own)]
    return []
