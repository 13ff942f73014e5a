import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.cli.demo import prepare_shop


def snapshot(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def test_the_shop_is_consistent_and_skewed(tmp_path, monkeypatch):
    prepare_shop(tmp_path)
    monkeypatch.chdir(tmp_path)
    [(wrong_totals, skew)] = duckdb.sql("""
        WITH priced AS (
            SELECT order_id, SUM(quantity * price) AS cost
            FROM 'items.parquet' LEFT JOIN 'products.parquet' USING (product_id) GROUP BY ALL),
        spending AS (
            SELECT c.customer_id, SUM(total) AS spent, COUNT_IF(total IS DISTINCT FROM cost) AS wrong
            FROM 'orders.parquet' FULL JOIN priced USING (order_id)
            LEFT JOIN 'customers.parquet' c USING (customer_id) GROUP BY ALL)
        SELECT SUM(wrong) + COUNT_IF(customer_id IS NULL), MAX(spent) / MEDIAN(spent) FROM spending
    """).fetchall()
    assert wrong_totals == 0
    assert skew > 50


def test_a_second_run_touches_nothing(tmp_path):
    prepare_shop(tmp_path)
    (tmp_path / "hushql.ledger").write_text("what was spent")
    before = snapshot(tmp_path)
    prepare_shop(tmp_path)
    assert snapshot(tmp_path) == before


def test_only_a_missing_table_is_written_again(tmp_path):
    prepare_shop(tmp_path)
    before = snapshot(tmp_path)
    (tmp_path / "items.parquet").unlink()
    prepare_shop(tmp_path)
    after = snapshot(tmp_path)
    assert after.pop("items.parquet")[0] == before.pop("items.parquet")[0]
    assert after == before


@pytest.mark.parametrize("name", ["hushql.toml", "hushql.ledger", "orders.parquet"])
def test_someone_elses_file_stops_the_demo(tmp_path, name):
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(hushql.DataError, match=name):
        prepare_shop(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_shop_that_may_now_hold_real_data_is_left_alone(tmp_path):
    prepare_shop(tmp_path)
    pq.write_table(pa.table({"customer_id": [1]}), tmp_path / "customers.parquet")
    with pytest.raises(hushql.DataError, match=r"customers\.parquet"):
        prepare_shop(tmp_path)


def test_a_file_in_place_of_the_folder_is_an_error(tmp_path):
    (tmp_path / "shop").write_text("mine")
    with pytest.raises(hushql.DataError, match="not a folder"):
        prepare_shop(tmp_path / "shop")
