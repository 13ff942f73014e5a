"""Planning counts a join of public tables before it builds one, and never builds a huge one."""

import numpy as np
import pytest

import hushql
from tests.support import database

DAYS = 100_000
POLICY = """
[tables.sales]
unit = "buyer"
[tables.days]
public = true
[tables.weeks]
public = true
"""
TWO_DAYS = "sales JOIN days a ON sold = a.day JOIN days b ON shipped = b.day"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    days, weeks = np.arange(DAYS), np.arange(DAYS // 7 + 1)
    tables = {
        "sales": {"buyer": [1, 2, 3], "sold": [0, 1, 8], "shipped": [9, 2, 20], "amount": [1.0, 2.0, 4.0]},
        "days": {"day": days, "week": days // 7, "weekday": days % 7, "odd": days % 2},
        "weeks": {"week": weeks, "first": weeks == 0},
    }
    with database.connect(tmp_path_factory.mktemp("joins"), POLICY, tables) as opened:
        yield opened


@pytest.mark.parametrize(
    "tie", ["b.day > a.day + 5", "a.odd <> b.odd AND b.day > 5", "a.odd = 1 - b.odd AND b.day > 5"]
)
def test_tables_that_would_make_billions_of_pairs_have_their_keys_listed_separately(db, tie):
    sql = f"SELECT a.weekday, b.weekday, count(*) FROM {TWO_DAYS} WHERE {tie} GROUP BY 1, 2"
    assert str(db.explain(sql, 1)).count("weekday: 7 public keys") == 2
    assert [0, 2, 1] in db.query(sql, 1e9).rows


def test_tables_that_an_equality_ties_list_only_real_combinations(db):
    sql = """SELECT a.day, w.week, count(*) FROM sales JOIN days a ON sold = a.day JOIN weeks w ON a.week = w.week
             WHERE w.first GROUP BY 1, 2"""
    assert "day, week: 7 public keys" in str(db.explain(sql, 1))


def test_small_tables_are_joined_by_any_condition(db):
    sql = f"SELECT a.day, b.day, count(*) FROM {TWO_DAYS} WHERE a.day < b.day AND a.day < 3 AND b.day < 3 GROUP BY 1, 2"
    assert db.query(sql, 1e9).rows == [[0, 1, 0], [0, 2, 0], [1, 2, 1]]


@pytest.mark.parametrize(
    "pairs", ["days a, days b", "days a JOIN days b ON a.odd = b.odd", "days a LEFT JOIN days b ON a.day < b.day"]
)
def test_a_public_subquery_past_the_limit_is_refused_before_it_is_built(db, pairs):
    sql = f"SELECT gap, count(*) FROM sales JOIN (SELECT b.day - a.day AS gap FROM {pairs}) ON sold = gap GROUP BY gap"
    with pytest.raises(hushql.QueryRefused, match=r"\(days\) is past the limit of 20,000,000 pairs"):
        db.explain(sql, 1)


def test_too_many_cells_are_refused_from_counts_alone(db):
    with pytest.raises(hushql.QueryRefused, match="10,000,000,000 groups, past the limit"):
        db.explain(f"SELECT a.day, b.day, count(*) FROM {TWO_DAYS} WHERE a.day < b.day GROUP BY 1, 2", 1)
