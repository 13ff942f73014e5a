"""People who are joined to other people are first cut to the number of rows that the policy states."""

from decimal import Decimal

import pytest

import hushql
from hushql.core.release import check_requests
from hushql.querying import plan_sql
from tests.support import database
from tests.support.neighbours import assert_private

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
[tables.follows]
belongs_to = { follower = "people.id" }
columns.followed.max_frequency = 3
"""
STATED = POLICY + "columns.follower.max_frequency = 2"
SQL = "SELECT count(*) FROM follows JOIN people ON followed = id WHERE age > 30"


def tables(*extra):
    follows = [*((i, (i + step) % 50) for i in range(50) for step in (1, 2)), *extra]
    return {
        "people": {"id": list(range(50)), "age": [20 + i for i in range(50)]},
        "follows": {"follower": [a for a, _ in follows], "followed": [b for _, b in follows]},
    }


def test_with_no_stated_number_the_query_is_refused_with_the_way_to_allow_it(tmp_path):
    with database.connect(tmp_path, POLICY, tables()) as db, pytest.raises(hushql.QueryRefused) as caught:
        db.query(SQL, 1)
    assert "max_frequency for follows.follower" in caught.value.advice


def test_a_person_with_more_rows_than_stated_is_cut(tmp_path):
    heavy = tables(*((777, 11 + i % 39) for i in range(5000)))
    with (
        database.connect(tmp_path / "a", STATED, tables()) as one,
        database.connect(tmp_path / "b", STATED, heavy) as other,
    ):
        assert assert_private(one, other, SQL).status == "answered"
        assert one.query(SQL, 1e9).rows == [[78]]
        result = other.query(SQL, 1e9)
        assert result.rows == [[79]]
        assert "2 for each person" in " ".join(result.notes)


def test_elastic_measures_the_very_rows_that_it_counts(tmp_path):
    """Each person has a row too many. Were one row kept for the frequencies and the other for the count, the count
    would be 250,000 and its noise would hide nobody."""
    policy = '[tables.p]\nunit = "id"\ncolumns.id.max_frequency = 1'
    ids = [i for i in range(1, 501) for _ in range(2)]
    rows = {"id": ids, "day": [1, 2] * 500, "k": [i * (1 - place % 2) for place, i in enumerate(ids)]}
    sql = "SELECT count(*) FROM p x JOIN p y ON x.k + 1 = y.k + 1 WHERE x.day > 0 AND y.day > 0"
    with database.connect(tmp_path, policy, {"p": rows}, delta="0.5") as db:
        plan = plan_sql(db._engine, sql, Decimal(10**9), Decimal("1e-6"), "elastic", False)
        [units] = check_requests(db._engine, plan.requests, plan.epsilon, plan.delta)[0].units
        frequency = max(db._engine.run(units.elastic.statement())[1].to_pylist())
        [[count]] = db.query(sql, 1e9, delta=1e-6).rows
    assert 500 <= count <= 500 * frequency
