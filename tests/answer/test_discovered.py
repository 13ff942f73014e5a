"""Answers under keys that nobody listed, with real noise. Each test errs at most once in a million runs."""

import os
from pathlib import Path

import duckdb
import numpy as np
import pytest

import hushql
from hushql.core.mechanisms import discovery
from hushql.display.notes import NoteKind
from tests.support.database import connect

POLICY = """
[tables.people]
unit = "id"
unique = ["id"]
columns.sex.values = ["f", "m"]
[tables.sales]
unit = "id"
"""
RETAIL = Path(os.environ.get("HUSHQL_DATA", "")) / "online-retail" / "online_retail.parquet"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Three products have 3,000, 2,000 and 1,500 buyers. Everyone also buys 100 others, which have 100 buyers each."""
    ids = np.arange(3000)
    sales = [(ids[:buyers], np.full(buyers, product)) for product, buyers in enumerate((3000, 2000, 1500))]
    sales += [(ids, 10 + (ids + 30 * k) % 3000) for k in range(100)]
    buyers, products = map(np.concatenate, zip(*sales, strict=True))
    tables = {
        "people": {"id": ids, "town": ids % 3, "sex": ["f", "m"] * 1500, "age": ids % 70},
        "sales": {"id": buyers, "product": products, "shop": buyers % 6},
    }
    with connect(tmp_path_factory.mktemp("discovered"), POLICY, tables) as opened:
        yield opened


@pytest.fixture(autouse=True)
def no_invented_keys(monkeypatch):
    monkeypatch.setattr(discovery, "_invented", lambda _: [])


def says(result, words):
    return any(words in note for note in result.notes if note.kind is NoteKind.LEFT_OUT)


@pytest.mark.parametrize(
    ("sql", "share"),
    [
        ("SELECT town, count(*) FROM people GROUP BY town", 1),
        ("SELECT town, count(DISTINCT id) FROM people GROUP BY town", 1),
        ("SELECT town, count(DISTINCT id) FROM people JOIN sales USING (id) GROUP BY town", 1),
        ("SELECT town, count(DISTINCT id), sum(product) FROM people JOIN sales USING (id) GROUP BY town", 0.5),
    ],
)
def test_a_count_of_people_has_the_epsilon_that_discovers_its_keys(db, sql, share):
    result = db.query(sql, 1)
    assert [row[0] for row in result.rows] == [0, 1, 2]
    for row, (_, (low, high), *_) in zip(result.rows, result.intervals, strict=True):
        assert abs(row[1] - 1000) <= 18 / share
        assert high - low == pytest.approx(6 / share, abs=1)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT shop, count(*) FROM sales GROUP BY shop",
        "SELECT product, count(DISTINCT id) FROM sales WHERE product < 3 GROUP BY ALL",
        "SELECT town, count(*) FILTER (age < 35) FROM people GROUP BY town",
        "SELECT town, sex, count(*) FROM people GROUP BY ALL",
    ],
)
def test_a_count_that_is_not_the_keys_weight_is_measured_by_itself(db, sql):
    assert [row[-1] for row in db.query(sql, 900).rows] == pytest.approx(
        [row[-1] for row in db.query(sql, 1e9).rows], rel=0.05
    )


def test_intervals_hold_for_keys_that_appear_only_by_luck(tmp_path):
    """Each town is three scales of noise short of its threshold, so a plain interval would hold for almost none."""
    towns = np.repeat(np.arange(8192, 16384), 27)
    with connect(tmp_path, "[tables.t]\nrow_level = true", {"t": {"town": towns}}) as db:
        result = db.query("SELECT town, count(*) FROM t GROUP BY town", 1)
    assert len(result.rows) > 100
    # Over 150 runs this share had a mean of 0.43, and a standard deviation of 0.028.
    assert np.mean([row[1] - 3 > 27 for row in result.rows]) > 0.2
    assert np.mean([low <= 27 <= high for _, (low, high) in result.intervals]) > 0.82


def test_the_top_keys_are_found_where_everyone_has_many(db):
    result = db.query("SELECT product, count(DISTINCT id) FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 3", 0.5)
    assert sorted(row[0] for row in result.rows) == [0, 1, 2]
    assert not says(result, "could be found")


def test_plain_discovery_is_kept_where_people_turn_out_to_have_one_key_each(db):
    result = db.query("SELECT shop, count(*) FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 6", 2)
    assert sorted(row[0] for row in result.rows) == [*range(6)]
    assert says(result, "that enough people share")


def test_with_too_little_epsilon_the_answer_says_what_would_help(db):
    result = db.query("SELECT product FROM sales GROUP BY 1 ORDER BY count(*) DESC LIMIT 3", 1e-4)
    assert len(result.rows) < 3
    assert says(result, "--public-values sales.product")


@pytest.mark.skipif(not RETAIL.exists(), reason="HUSHQL_DATA does not name a folder with online-retail in it")
@pytest.mark.parametrize(
    ("key", "fewest", "ranking"),
    [
        ("StockCode", 3, "count(DISTINCT CustomerID)"),
        ("StockCode", 3, "sum(Quantity)"),
        ("Description", 1, "sum(Quantity * UnitPrice)"),
    ],
)
def test_a_shops_top_products_are_popular_ones_and_the_answer_says_what_it_lacks(tmp_path, key, fewest, ranking):
    """A few runs in a hundred find fewer keys, so it may try again."""
    buyers = f"SELECT {key}, count(DISTINCT CustomerID) FROM read_parquet(?) GROUP BY 1"
    buyers = dict(duckdb.connect().execute(buyers, [str(RETAIL)]).fetchall())
    budget, tables = {"epsilon": 5, "ledger": str(tmp_path / "ledger")}, {"path": str(RETAIL), "unit": "CustomerID"}
    with hushql.connect({"version": 1, "budget": budget, "tables": {"retail": tables}}) as db:
        runs = (
            db.query(f"SELECT {key}, {ranking} FROM retail GROUP BY 1 ORDER BY 2 DESC LIMIT 10", 0.5) for _ in range(8)
        )
        result = next(each for each in runs if len(each.rows) >= fewest)
    assert min(buyers[name] for name, _ in result.rows) > 50
    assert says(result, f"Only {len(result.rows)} of the top 10")
    assert says(result, f"--public-values retail.{key}")
    assert says(result, "may not be the true top 10") == ranking.startswith("sum")
