"""Checks that a scalar subquery gives at most one row. SQL would fail on a second, and no row may cause a failure."""

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import present
from hushql.algebra.expressions import Call, Column, Expression, columns_of, conjuncts
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Relation, extend, where
from hushql.algebra.types import INTEGER
from hushql.analysis.conditions import fixed_by
from hushql.errors import Place, QueryRefused
from hushql.sql.public_rows import is_readable, public_rows
from hushql.sql.scope import Context

_ADVICE = "Aggregate it (for example with MAX), add ORDER BY … LIMIT 1, or match on a unique key."


def check_one_row(rows: Relation, condition: Expression, context: Context, place: Place | None) -> None:
    """Refuses unless at most one of the rows meets the condition, for any one row of the outer query.

    For private rows that must follow from the query and the policy. Public rows are simply counted.
    """
    fixed = fixed_by(condition, rows.columns) | _constants(rows)
    if any(key <= fixed for key in context.facts(rows).keys):
        return
    if is_readable(rows, context):
        if (most := _most_matches(rows, condition, context)) > 1:
            which = f"can match {most:,} rows" if conjuncts(condition) else f"gives {most:,} rows"
            raise QueryRefused(f"this subquery {which}, where one value is needed.", _ADVICE, place)
    elif context.facts(rows).private:
        reason = "this subquery could give more than one row, and the error would reveal who has several."
        raise QueryRefused(reason, _ADVICE, place)
    else:
        reason = "this subquery could give more than one row, which would be known only after the charge."
        raise QueryRefused(reason, _ADVICE, place)


def _constants(node: Relation) -> frozenset[Column]:
    """The relation's columns that a filter has fixed to one value."""
    if not isinstance(node, Filter | Project | Aggregate | Join):
        return frozenset()
    is_inner = isinstance(node, Join) and node.kind == "inner"
    found = frozenset().union(*map(_constants, node.inputs if is_inner else node.inputs[:1]))
    if isinstance(node, Filter):
        found |= fixed_by(node.condition, node.columns, given=frozenset())
    if isinstance(node, Project):
        found |= {column for column, value in node.items.items() if value in found}
    return found.intersection(node.columns)


def _most_matches(rows: Relation, condition: Expression, context: Context) -> int:
    """The most public rows that share the values which the condition equates with the outer row's."""
    own, keys, tests = frozenset(rows.columns), dict[Column, Expression](), list[Expression]()
    for part in conjuncts(condition):
        if isinstance(part, Call) and part.operator in ("eq", "same"):
            for ours, theirs in (part.arguments, part.arguments[::-1]):
                if columns_of(ours) <= own and own.isdisjoint(columns_of(theirs)):
                    keys[Column(ours.type)] = ours
                    tests += [present(ours)] * (part.operator == "eq")
    count, most = Column(INTEGER), Column(INTEGER)
    counted = Aggregate(extend(where(rows, tests), keys), tuple(keys), {count: Aggregation("count")})
    [(found,)] = public_rows(Aggregate(counted, (), {most: Aggregation("max", count)}), [most], context)
    return found if isinstance(found, int) else 0
