"""One plan for several queries: one cost, and one release for what they have in common."""

from decimal import Decimal
from functools import partial

import pytest

from hushql.analysis.facts import Analyzer
from hushql.answer.finish import finish
from hushql.core.release import read_public, release
from hushql.planner import make_plan
from hushql.planner.plan import PublicData
from hushql.sql import bind
from tests.support.database import connect

POLICY = '[tables.t]\nunit = "id"\n[tables.t.columns]\nn = { min = 0, max = 9 }'
COUNT, SUM = "SELECT count(*) FROM t", "SELECT sum(n) FROM t"


@pytest.fixture
def db(tmp_path):
    with connect(tmp_path, POLICY, {"t": {"id": range(100), "n": [i % 10 for i in range(100)]}}) as session:
        yield session


def answers(db, epsilon, *texts):
    facts, read = Analyzer(db._engine.catalog), partial(read_public, db._engine)
    queries = [bind(sql, facts, None) for sql in texts]
    plan = make_plan(queries, Decimal(epsilon), Decimal(0), "auto", False, PublicData(facts, read))
    charge, released = release(db._engine, db._ledger, ";".join(texts), plan.requests, plan.epsilon, plan.delta)
    return plan, [result.rows for result in finish(plan, released, read, charge)]


def test_two_queries_share_one_charge(db):
    plan, rows = answers(db, 10**9, COUNT, SUM)
    assert rows == [[[100]], [[450]]]
    assert sum(each.cost.epsilon for each in plan.requests) == db.budget().epsilon.spent == 10**9


def test_an_aggregate_that_two_queries_have_is_released_once(db):
    plan, (first, second) = answers(db, 1, SUM, SUM)
    assert len(plan.requests) == 1
    assert first == second
