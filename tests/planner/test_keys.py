"""Keys that can be derived from the query and the policy are all shown, and cost nothing."""

from datetime import date, datetime

import pytest

from tests.support import database

POLICY = """
[tables.sales]
unit = "buyer"
columns.size = { min = 1, max = 3 }
columns.colour.values = ["red", "green"]
[tables.shops]
public = true
"""
TABLES = {
    "sales": {
        "buyer": [1],
        "size": [2],
        "colour": ["red"],
        "note": ["x"],
        "amount": [2.5],
        "shop": [1],
        "day": [date(2024, 2, 3)],
    },
    "shops": {"shop": [1, 2, 3], "town": ["Ayr", "Ely", "Rye"]},
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("keys"), POLICY, TABLES) as opened:
        yield opened


@pytest.mark.parametrize(
    ("key", "rest", "expected"),
    [
        ("colour", "", ["green", "red"]),
        ("upper(colour)", "", ["GREEN", "RED"]),
        ("size", "", [1, 2, 3]),
        ("size", "WHERE size <> 2", [1, 3]),
        ("note", "WHERE note IN ('a', 'b') OR note = 'c'", ["a", "b", "c"]),
        ("amount > 3", "", [False, True]),
        ("CASE WHEN amount > 3 THEN 'big' ELSE 'small' END", "", ["big", "small"]),
        ("month(day)", "", list(range(1, 13))),
        ("dayofweek(day)", "", list(range(7))),
        ("year(day)", "WHERE day BETWEEN '2022-06-01' AND '2024-06-01'", [2022, 2023, 2024]),
        ("date_trunc('quarter', day)", "WHERE year(day) = 2024", [datetime(2024, m, 1) for m in (1, 4, 7, 10)]),
        ("town", "JOIN shops USING (shop) WHERE town <> 'Ely'", ["Ayr", "Rye"]),
    ],
)
def test_derived_keys(db, key, rest, expected):
    sql = f"SELECT {key}, count(*) FROM sales {rest} GROUP BY 1 ORDER BY 1"
    assert [row[0] for row in db.query(sql, 1e9).rows] == expected
    assert not any("discover" in part["purpose"] for part in db.explain(sql, 1).parts)


def test_listed_and_discovered_keys_mix(db):
    plan = str(db.explain("SELECT colour, note, count(*) FROM sales GROUP BY ALL", 1))
    assert "colour: 2 public keys" in plan
    assert "note: discovered keys" in plan


def test_a_null_key_with_rows_is_shown_even_if_they_add_nothing(db):
    sql = "SELECT nullif(size, 2) AS k, count(*) FILTER (note = 'none') FROM sales GROUP BY k ORDER BY k"
    assert db.query(sql, 1e9).rows[-1] == [None, 0]


def test_a_public_key_with_no_rows_takes_no_rank(db):
    sql = "SELECT size, rank() OVER (ORDER BY count(*)), avg(count(*)) OVER () FROM sales GROUP BY size"
    assert db.query(sql, 1e9).rows == [[2, 1, 1]]
