"""Enforces the limit of each `Capped` node by dropping rows, whatever the data and the policy say."""

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import any_of, call, present
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Capped, Filter, Project, Relation, Scan, Window, keep
from hushql.algebra.rewrite import with_inputs
from hushql.algebra.types import INTEGER
from hushql.core.units.ownership import with_owner
from hushql.policy.catalog import Catalog


def enforced(node: Relation, catalog: Catalog) -> Relation:
    """Replaces each cap by a filter that depends only on the values of the rows with the same owner or keys."""
    if not isinstance(node, Capped):
        return with_inputs(node, [enforced(each, catalog) for each in node.inputs])
    number = Column(INTEGER)
    if node.keys is None:
        if _is_one_row_each(node.input, catalog):
            return node.input
        rows, owner = with_owner(node.input, catalog)
        rows = Window(Filter(rows, present(owner)), number, Aggregation("row_number"), (owner,))
        return keep(Filter(rows, call("le", number, node.limit)), node.columns)
    # At a limit of 1, all rows of a repeated key go. Keeping one would double the cap's own stability.
    rows = Window(
        enforced(node.input, catalog), number, Aggregation("count" if node.limit == 1 else "row_number"), node.keys
    )
    kept = any_of([call("le", number, node.limit), *(call("is_null", key) for key in node.keys if not node.nulls)])
    return keep(Filter(rows, kept), node.columns)


def _is_one_row_each(node: Relation, catalog: Catalog) -> bool:
    while isinstance(node, Filter | Project):
        node = node.input
    return isinstance(node, Scan) and catalog.tables[node.table].row_level
