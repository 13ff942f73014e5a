"""The exact answer, over the rows that have an owner."""

from hushql.algebra.build import all_equal, all_of, any_of, call, present
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Filter, Join, Query, Relation, Scan, keep
from hushql.algebra.rewrite import pruned, rebuilt, with_inputs
from hushql.algebra.tables import Row, rows_of
from hushql.algebra.types import BOOLEAN
from hushql.analysis.subtotals import flags_among, rolled_up_outputs
from hushql.engines import Engine
from hushql.policy.catalog import Catalog


def true_rows(engine: Engine, query: Query) -> tuple[list[Row], list[list[int]]]:
    """The exact answer's rows, in no particular order, and their `Result.rolled_up`."""
    outputs = [column for _, column in query.outputs]
    asked = owned_rows(query, [*outputs, *flags_among(query.wanted)], engine.catalog)
    places = [asked.columns.index(column) for column in outputs]
    rows = rows_of(engine.run(asked), asked.columns)
    return [tuple(row[place] for place in places) for row in rows], rolled_up_outputs(query, asked.columns, rows)


def owned_rows(query: Query, columns: list[Column], catalog: Catalog) -> Relation:
    """Those columns of the query, without the stored rows that have no owner."""
    return rebuilt(
        keep(pruned(query.relation, query.wanted), columns),
        lambda node, inputs: _owned(node, catalog) if isinstance(node, Scan) else with_inputs(node, inputs),
    )


def _owned(scan: Scan, catalog: Catalog) -> Relation:
    """The rows that have an owner. A link straight to a unit column needs no parent row, and any other link does."""
    table = catalog.tables[scan.table]
    if not table.ties:
        return scan
    rows, ties = catalog.widened(scan, *table.ties)
    named = all_of(map(present, ties))
    if table.link is None or catalog.person_columns(scan.table):
        return scan if table.missing_unit == "row" else keep(Filter(rows, named), scan.columns)
    parent, key = catalog.scan(table.link.target.table, *table.link.target.columns)
    parents, linked = _owned(parent, catalog), all_equal(ties, key)
    if table.missing_unit == "drop":
        return keep(Join(rows, parents, "semi", linked), scan.columns)
    found = Column(BOOLEAN)
    return keep(Filter(Join(rows, parents, "mark", linked, found), any_of([found, call("not", named)])), scan.columns)
