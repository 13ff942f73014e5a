"""Sees through the queries that tools send to learn a table's columns, as with `LIMIT 0` or `WHERE 1 = 0`."""

from hushql.algebra.expressions import columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Filter, Join, Limit, Relation, Values, where
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.algebra.tables import ONE_ROW, values
from hushql.planner.keys.domains import Fetch


def without_empty_parts(relation: Relation, fetch: Fetch) -> Relation:
    """Puts an empty list of rows for each part that has none whatever the tables hold. It reads only constants."""

    def emptied(node: Relation, inputs: list[Relation]) -> Relation:
        return values(node.columns, []) if _has_no_rows(node, inputs, fetch) else with_inputs(node, inputs)

    return rebuilt(relation, emptied)


def _has_no_rows(node: Relation, inputs: list[Relation], fetch: Fetch) -> bool:
    empty = [type(each) is Values and not each.rows.num_rows for each in inputs]
    match node:
        case Limit(count=0):
            return True
        case Filter() if not empty[0]:
            constants = [each for each in conjuncts(node.condition) if not columns_of(each)]
            return bool(constants) and not fetch(where(ONE_ROW, constants)).num_rows
        case Join() if node.kind != "full":
            return empty[0] or (empty[1] and node.kind in ("inner", "semi"))
        case Aggregate() if not node.keys:
            return False
    return bool(empty) and all(empty)
