"""From an analyst's SQL to a plan. It reads public tables only."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial

from hushql.algebra.expressions import Column, Expression
from hushql.algebra.relations import Project
from hushql.algebra.rewrite import pruned
from hushql.algebra.tables import ONE_ROW, rows_of
from hushql.algebra.types import Value
from hushql.engines import Engine
from hushql.errors import Error, QueryRefused
from hushql.facts import Reasoner
from hushql.plan import MECHANISMS, Plan
from hushql.planner import make_plan
from hushql.planner.effort import check_effort
from hushql.planner.fanout import with_bounded_fanout
from hushql.release import read_public
from hushql.sql import bind


def prepare(
    engine: Engine, sql: str, epsilon: Decimal, delta: Decimal, mechanism: str, raw: bool, compare: bool = False
) -> Plan:
    if mechanism not in MECHANISMS:
        raise Error(f"mechanism must be one of {', '.join(MECHANISMS)}, not {mechanism!r}.")
    if not isinstance(sql, str):
        raise Error(f"The SQL must be a string, not {type(sql).__name__}.")
    facts = Reasoner(engine.catalog)
    query = bind(sql, facts, partial(_constant, engine))
    check_effort(pruned(query.relation, query.relation.columns), facts)
    fetch = partial(read_public, engine)
    plan = with_bounded_fanout(
        make_plan(query, epsilon, delta, mechanism, raw, facts, fetch, compare), engine.catalog, fetch
    )
    engine.check(plan.finish.relation)
    return plan


def _constant(engine: Engine, expression: Expression) -> Value:
    column = Column(expression.type)
    return rows_of(read_public(engine, Project(ONE_ROW, {column: expression})), [column])[0][0]


@contextmanager
def pointing_into(sql: str) -> Iterator[None]:
    """Lets a refusal show its place in the SQL."""
    try:
        yield
    except QueryRefused as refusal:
        refusal.sql = sql
        raise
    except RecursionError:
        raise QueryRefused("the SQL is past the limit of nesting.", "Flatten it.") from None
