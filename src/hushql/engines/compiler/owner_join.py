"""The two ways to run an `OwnerJoin`."""

from collections.abc import Callable

from hushql.algebra.build import call, present
from hushql.algebra.relations import Aggregate, Filter, Join, OwnerJoin, Project, Relation, Window, extend, keep
from hushql.algebra.rewrite import replaced


def as_join(node: OwnerJoin) -> Relation:
    """Joins the rows to their own grouping by owner, which is the faster way on DuckDB."""
    again = node.owner.twin()
    groups = Aggregate(node.input, (node.owner,), node.items)
    totals = Project(groups, {again: node.owner, **{column: column for column in node.items}, **node.derived})
    return keep(Join(node.input, totals, "inner", call("eq", node.owner, again)), node.columns)


def as_windows(node: OwnerJoin) -> Relation:
    """Adds each aggregate as a window over the owner's rows, which is the faster way on the remote engines.

    PostgreSQL underestimates a grouping's rows, and would join them in quadratic time. Spark would shuffle more.
    """
    rows = node.input
    for column, item in node.items.items():
        rows = Window(rows, column, item, (node.owner,))
    return extend(Filter(rows, present(node.owner)), node.derived)


def lowered(relation: Relation, way: Callable[[OwnerJoin], Relation]) -> Relation:
    """Replaces each owner join by what `way` makes of it. The nodes below them stay the same objects."""
    return replaced(relation, lambda node: way(node) if isinstance(node, OwnerJoin) else node)
