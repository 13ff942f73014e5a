"""`init --public-values` declares a catalogue public."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks.data import retail_folder
from hushql.owner.drafting import catalogues

INIT = ("init", "data", "--unit", "customers.id", "--epsilon", "1e12")
PRODUCTS = ["007", "=1+1", 'a, "b"', "two\nlines"]


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    """40 customers, of whom the first orders one product 30 times that nobody else does."""
    monkeypatch.chdir(tmp_path)
    orders = [(1 + i % 40, PRODUCTS[i % 4]) for i in range(80)] + [(1, "Bespoke\x1b")] * 30
    tables = {
        "customers": [("id", "nickname", "town"), *((i, f"n{i}", "AE"[i % 2]) for i in range(1, 41))],
        "orders": [
            ("id", "customer_id", "seller_id", "Product"),
            *((i, who, 1 + i % 3, what) for i, (who, what) in enumerate(orders)),
        ],
        "items": [("order_id", "a b", "a_b"), *((i, i // 40, 5) for i in range(80))],
        "shops": [("place",), ("Ayr",), ("Ely",)],
    }
    Path("data").mkdir()
    for name, (header, *rows) in tables.items():
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), names=header), f"data/{name}.parquet")


def written():
    return sorted(path.name for path in Path().iterdir() if path.is_file())


def keys(run, column, table, epsilon):
    done = run("query", f'SELECT "{column}", count(*) FROM {table} GROUP BY 1', "--epsilon", epsilon, "--format=json")
    return {key for key, _ in json.loads(done.out)["rows"]}


def test_listed_values_are_keys_at_any_epsilon(run):
    orders = pq.read_table("data/orders.parquet")
    Path("data/orders.parquet").unlink()
    with Path("data/orders.csv").open("w", newline="") as file:
        csv.writer(file).writerows([orders.column_names, *(row.values() for row in orders.to_pylist())])
    done = run(*INIT, "--public-values", "orders.product", "--public-values", "items.a b", "--public-values=items.a_b")
    assert "Wrote hushql.orders.product.toml, with the 5 public values of orders.Product." in done.out
    assert len(written()) == 4
    assert "007" not in Path("hushql.toml").read_text()
    assert keys(run, "product", "orders", 0.001) == {*PRODUCTS, "Bespoke\x1b"}
    assert (keys(run, "a b", "items", 0.001), keys(run, "a_b", "items", 0.001)) == ({0, 1}, {5})
    assert run("check").status == 0


def test_the_warning_counts_people_and_stays_out_of_the_files(run):
    done = run(*INIT, "--public-values", "orders.product", "--public-values", "customers.town")
    [warning] = [line for line in done.err.splitlines() if "few people" in line]
    assert '1 of the 5 values of orders.Product: "Bespoke\\x1b" (1 person). ' in warning
    assert not any("1 person" in Path(name).read_text() for name in written())


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("orders.prodcut", "Did you mean orders.Product?"),
        ("customers.id", "names the protected person"),
        ("items.order_id", "links rows to the person"),
        ("orders.seller_id", "names people"),
        ("customers.nickname", "a value of its own for nearly every person"),
        ("shops.place", "--public shops"),
    ],
)
def test_a_column_that_cannot_be_listed_is_refused_and_nothing_is_written(run, column, words):
    done = run(*INIT, "--public-values", "customers.town", "--public-values", column)
    assert (done.status, words in done.err, written()) == (2, True, []), done.err


def test_too_many_values_are_refused(run, monkeypatch):
    monkeypatch.setattr(catalogues, "MOST_VALUES", 4)
    done = run(*INIT, "--public-values", "orders.product")
    assert (done.status, "more than 4 values" in done.err, written()) == (2, True, [])


def test_no_file_is_overwritten_or_left_behind(run):
    Path("hushql.orders.product.toml").write_text("mine")
    done = run(*INIT, "--public-values", "customers.town", "--public-values", "orders.product")
    assert (done.status, written()) == (2, ["hushql.orders.product.toml"])
    assert Path("hushql.orders.product.toml").read_text() == "mine"
    # The first list's name fits in 255 bytes, and the second's does not.
    long = ("--policy", f"{'p' * 237}.toml", "--public-values", "items.a_b", "--public-values", "orders.product")
    done = run(*INIT, *long)
    assert (done.status, "Cannot write" in done.err, len(written())) == (2, True, 1)


@pytest.mark.skipif(not retail_folder(), reason="HUSHQL_DATA does not name a folder with online-retail in it")
def test_the_top_products_of_a_real_shop(run):
    source = retail_folder() / "online_retail.parquet"
    done = run("init", source, "--unit", "CustomerID", "--public-values", "StockCode", "--epsilon", "1e12")
    assert "4,070 public values" in done.out
    sql = "SELECT StockCode FROM online_retail GROUP BY 1 ORDER BY count(DISTINCT CustomerID) DESC LIMIT 2"
    assert json.loads(run("query", sql, "--epsilon", 1e9, "--format", "json").out)["rows"] == [["22423"], ["85123A"]]
