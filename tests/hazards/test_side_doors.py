"""No form of SQL shows private rows without noise and a charge."""

import pytest

from hushql import QueryRefused
from tests.hazards.world import answer, assert_same, odd_rows


@pytest.fixture(scope="module")
def other(world):
    return world.plus(people=odd_rows("people", s="c", n=10**9))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT x FROM people",
        "SELECT * FROM people LIMIT 1",
        "SELECT 1 FROM people",
        "SELECT id, COUNT(*) FROM people GROUP BY id",
        "SELECT EXISTS (SELECT 1 FROM people WHERE id = 7777)",
        "SELECT (SELECT n FROM people WHERE id = 7777)",
        "SELECT CASE WHEN 7777 IN (SELECT id FROM people) THEN 1 END",
        "SELECT shop FROM shops ORDER BY (SELECT n FROM people WHERE id = 7777)",
        "SELECT shop FROM shops LIMIT (SELECT COUNT(*) FROM people WHERE id = 7777)",
        "SELECT COUNT(*) OVER () FROM people",
        "SELECT string_agg(s, '') FROM people",
        "SELECT COUNT(*) FROM (SELECT * FROM people ORDER BY n DESC LIMIT 10)",
        "SELECT * FROM information_schema.tables",
        "SELECT COUNT(*) FROM policy.people",
        "SELECT estimated_size FROM duckdb_tables()",
        "SELECT * FROM read_parquet('people.parquet')",
        "SELECT * FROM 'people.parquet'",
        "SELECT stats(n) FROM people",
        "EXPLAIN SELECT COUNT(*) FROM people",
        "EXPLAIN ANALYZE SELECT COUNT(*) FROM people",
        "SUMMARIZE people",
        "SELECT COUNT(*) FROM people; SELECT x FROM people",
    ],
)
def test_a_way_round_the_noise_is_refused_for_free(db, other, sql):
    assert_same(db, other, sql, "QueryRefused")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT (SELECT COUNT(*) FROM people WHERE id = 7777)",
        "SELECT CASE WHEN (SELECT MAX(n) FROM people) > 100 THEN 1 ELSE 0 END",
        "SELECT shop FROM shops ORDER BY shop * (SELECT SUM(n) FROM people WHERE id = 7777) DESC LIMIT 3",
        "SELECT s FROM people GROUP BY s HAVING SUM(n) > 1000000",
        "SELECT s FROM people GROUP BY s ORDER BY SUM(n) DESC LIMIT 1",
        "SELECT shop, COUNT(*) FROM people GROUP BY shop HAVING AVG(n) > 5 ORDER BY SUM(x)",
    ],
)
def test_an_aggregate_that_is_not_shown_is_noisy_and_inside_the_charge(db, other, sql):
    assert_same(db, other, sql)


@pytest.mark.parametrize("sql", ["SELECT s, COUNT(*) FROM people GROUP BY s", "SELECT DISTINCT s, n FROM people"])
def test_without_order_by_the_first_row_in_the_file_does_not_set_the_order(db, other, sql):
    assert len(assert_same(db, other, sql)["rows"]) > 1


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM people WHERE " + " OR ".join(f"n = {i}" for i in range(5, 3000)),
        "SELECT COUNT(*) FROM people WHERE n > 4" + " AND n < 99" * 3000,
        "SELECT COUNT(*) FROM people WHERE n" + " + 0" * 3000 + " > 4",
        "SELECT COUNT(*) FROM people WHERE n" + " + 0" * 30_000 + " > 4",
        "SELECT COUNT(*) FROM people WHERE n > 4 AND s" + " || ''" * 3000 + " = s",
        "SELECT COUNT(*) FROM people WHERE n" + "::BIGINT" * 3000 + " > 4",
        "SELECT COUNT(*) FROM people WHERE " + "NOT " * 3000 + "n > 4",
    ],
    ids=["or", "and", "plus", "longer plus", "concatenation", "cast", "not"],
)
def test_a_long_flat_chain_is_answered_or_refused_by_a_limit(db, sql):
    before = db.budget().epsilon.spent
    try:
        assert answer(db, sql) == [[500]]
    except QueryRefused as refusal:
        assert "limit" in refusal.reason
        assert db.budget().epsilon.spent == before
