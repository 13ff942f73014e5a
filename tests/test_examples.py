"""The shipped examples, as written, agree with plain DuckDB once epsilon leaves next to no noise."""

from dataclasses import replace

import pytest

import hushql
from benchmarks.data import LISTS_INDIVIDUALS, example, retail_folder
from tests.support.agreement import unmatched


@pytest.fixture(scope="module")
def tpch(small_tpch):
    with example("tpch", small_tpch) as opened:
        yield opened


@pytest.fixture(scope="module")
def by_row(small_tpch, tpch):
    with example("tpch-rows", small_tpch) as opened:
        yield replace(opened, folder=tpch.folder)


@pytest.fixture(scope="module")
def retail():
    if retail_folder() is None:
        pytest.skip("Online Retail is not here: set HUSHQL_DATA to a folder that holds online-retail/")
    with example("online-retail", retail_folder()) as opened:
        yield opened


def assert_agrees(data, name):
    result, truth = data.private.query(data.sql(name), 1e9), data.plain.execute(data.sql(name)).fetchall()
    extra, missing = unmatched(result.rows, truth)
    assert truth
    assert not missing
    # Public keys with no rows appear too, with nothing in them.
    spans = dict(zip(map(id, result.rows), result.intervals, strict=True))
    assert all(abs(value) < 1 for row in extra for value, span in zip(row, spans[id(row)], strict=True) if span)
    assert not extra or any(result.noisy)


@pytest.mark.parametrize("name", LISTS_INDIVIDUALS)
def test_tpch_queries_that_list_individuals_are_refused(tpch, name):
    with pytest.raises(hushql.QueryRefused, match="lists individuals"):
        tpch.private.query(tpch.sql(name), 1)


@pytest.mark.parametrize(("name", "releases"), [("q15", 1), ("q17", 2), ("q20", 1), ("q22", 3)])
def test_inner_aggregates_are_released_once_inside_the_one_epsilon(tpch, name, releases):
    plan = tpch.private.explain(tpch.sql(name), 1)
    assert sum(step.startswith("Release") for step in plan.steps) == releases
    assert any("an inner aggregate" in step for step in plan.steps)
    assert sum(part["epsilon"] for part in plan.parts) == pytest.approx(1)


def test_q13_discovers_its_keys_with_no_delta(tpch):
    assert "c_count: discovered keys" in str(tpch.private.explain(tpch.sql("q13"), 1))
    assert tpch.private.query(tpch.sql("q13"), 1).delta == 0


@pytest.mark.parametrize("name", ["rows", "revenue", "revenue_by_month", "customers_by_country"])
def test_online_retail(retail, name):
    assert_agrees(retail, name)


@pytest.mark.parametrize("name", ["q01_count", "q04", "q13", "q16", "q21"])
def test_tpch_with_one_row_as_the_unit(by_row, name):
    assert_agrees(by_row, name)


def test_the_shave_answers_q13_and_says_what_it_assumes(by_row):
    result = by_row.private.query(by_row.sql("q13"), 1e9, mechanism="wpinq")
    assert [tuple(row) for row in result.rows if row[1]] == by_row.plain.execute(by_row.sql("q13")).fetchall()
    assert "only if every o_custkey has exactly one matching c_custkey" in result.notes[0]


COMPLAINTS = "s_comment LIKE '%a%b%c%'"


@pytest.mark.parametrize(
    ("join", "test"),
    [
        ("", f"ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE {COMPLAINTS})"),
        ("", f"NOT EXISTS (SELECT * FROM supplier WHERE s_suppkey = ps_suppkey AND {COMPLAINTS})"),
        (f"LEFT JOIN supplier ON s_suppkey = ps_suppkey AND {COMPLAINTS}", "s_suppkey IS NULL"),
    ],
    ids=["NOT IN", "NOT EXISTS", "LEFT JOIN"],
)
def test_one_supplier_can_switch_eighty_rows_of_q16_however_it_is_written(by_row, join, test):
    sql = f"""SELECT p_brand, p_size, count(DISTINCT ps_suppkey) FROM partsupp JOIN part ON p_partkey = ps_partkey
        {join} WHERE p_size IN (49, 14) AND {test} GROUP BY p_brand, p_size"""
    assert by_row.private.explain(sql, 0.1).sensitivity["supplier"] == 80
    assert unmatched(by_row.private.query(sql, 1e9).rows, by_row.plain.execute(sql).fetchall())[1] == []
