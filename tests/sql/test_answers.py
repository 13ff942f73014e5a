"""SQL means what it means in DuckDB."""

import re
from pathlib import Path

import pytest

from hushql.querying import bind_sql
from hushql.stored.digest import question_digest
from tests.support.agreement import unmatched

STATEMENTS = re.findall(r"(?m)^(?!--)(.+);$", Path(__file__).with_name("answered.sql").read_text())


@pytest.mark.parametrize("sql", STATEMENTS)
def test_it_agrees_with_plain_duckdb(shop, sql):
    db, plain = shop
    ours, theirs = db.query(sql, 1e9).rows, plain.execute(sql).fetchall()
    assert unmatched(ours, theirs) == ([], [])
    if re.search(r"ORDER BY (?:[^()]|\([^()]*\))*$", sql):
        assert all(unmatched([a], [b]) == ([], []) for a, b in zip(ours, theirs, strict=True))


def test_each_has_the_same_digest_whenever_it_is_bound(shop):
    opened = shop[0]._dataset.latest
    first, second = (
        [
            question_digest(bind_sql(opened.engine, f"{start}{sql}"), {}, opened.policy, frozenset())
            for sql in STATEMENTS
        ]
        for start in ("", "/* again */ ")
    )
    assert [sql for sql, a, b in zip(STATEMENTS, first, second, strict=True) if a != b] == []


def test_a_derived_tables_order_is_kept(shop):
    db, plain = shop
    inner = "SELECT status, count(*) AS n FROM orders GROUP BY 1 ORDER BY status DESC"
    assert db.query(f"SELECT n FROM ({inner})", 1e9).rows == [[n] for _, n in plain.execute(inner).fetchall()]


def test_columns_are_named_as_the_query_or_the_table_names_them(shop):
    result = shop[0].query('SELECT COUNTRY, count(*) AS "net-pay", SUM(age) FROM people GROUP BY 1', 1)
    assert result.columns == ["country", "net-pay", "sum(age)"]


@pytest.mark.parametrize(
    "expression",
    ["1 / 0", "1 % 0", "9223372036854775807 + 1", "ln(0)", "sqrt(-1)", "1e308 * 10", "DATE '9999-12-31' + 1"],
)
def test_what_would_fail_or_not_be_finite_is_null(shop, expression):
    assert shop[0].query(f"SELECT {expression}", 1).rows == [[None]]
