"""Reads public rows while a query is bound. What they show is public, so a refusal may rest on it."""

from collections.abc import Sequence

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Query, Relation, keep
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import Row, rows_of
from hushql.core.units.ownership import is_public
from hushql.planner.effort import check_effort
from hushql.planner.keys.public import Sizes
from hushql.sql.collations import collated
from hushql.sql.scope import Context


def is_readable(relation: Relation, context: Context) -> bool:
    """Whether the relation reads nothing but public rows: no private table, and no column of an outer query."""
    return not relation.free and is_public(relation, context.facts.catalog)


def public_rows(relation: Relation, columns: Sequence[Column], context: Context) -> list[Row]:
    """Those columns of a readable relation, within the limits that planning has."""
    facts = context.facts
    relation = keep(pruned(collated(Query(relation, ()), facts.catalog).relation, columns), columns)
    check_effort(relation, facts)
    return rows_of(Sizes(facts, context.fetch).fetch_within_limit(relation), columns)
