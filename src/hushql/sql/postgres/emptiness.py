"""Finds the queries that tools send to learn a table's columns, such as those with `LIMIT 0` or `WHERE 1 = 0`."""

from dataclasses import replace

from hushql.algebra.expressions import columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Filter, Join, Limit, Query, Relation, Scan, Values, walk
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.algebra.tables import values
from hushql.sql.scope import Context


def public_if_empty(query: Query, context: Context) -> Query:
    """The same query without its tables, if its text shows that no row of theirs counts. Otherwise it is unchanged."""

    def emptied(node: Relation, inputs: list[Relation]) -> Relation:
        return values(node.columns, []) if _has_no_rows(node, inputs, context) else with_inputs(node, inputs)

    relation = rebuilt(query.relation, emptied)
    return query if any(isinstance(each, Scan) for each in walk(relation)) else replace(query, relation=relation)


def _has_no_rows(node: Relation, inputs: list[Relation], context: Context) -> bool:
    empty = [type(each) is Values and not each.rows.num_rows for each in inputs]
    match node:
        case Limit(count=0):
            return True
        case Filter() if not empty[0]:
            return not all(context.evaluate(each) for each in conjuncts(node.condition) if not columns_of(each))
        case Join() if node.kind != "full":
            return empty[0] or (empty[1] and node.kind in ("inner", "semi"))
        case Aggregate() if not node.keys:
            return False
    return bool(empty) and all(empty)
