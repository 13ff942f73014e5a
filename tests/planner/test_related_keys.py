"""Cells that the query rules out get no row, and no cell that can hold rows is lost."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from tests.support import database
from tests.support.agreement import unmatched

POLICY = """
[tables.sales]
unit = "buyer"
columns.low = { min = 0, max = 29 }
columns.high = { min = 0, max = 29 }
"""
YEAR = "bought >= DATE '2011-01-01' AND bought < DATE '2012-01-01'"
ROWS = f"(SELECT * FROM sales WHERE {YEAR})"
MONTH = "date_trunc('month', bought)"
FIRST = f"(SELECT buyer, date_trunc('month', min(bought)) AS cohort FROM {ROWS} GROUP BY buyer)"
JANUARY = ROWS.replace("2012-01-01", "2011-02-01")
WEEKLY = FIRST.replace(ROWS, JANUARY).replace("month", "week")
EVER = "(SELECT buyer, date_trunc('month', min(bought)) AS cohort FROM sales GROUP BY buyer)"
ACTIVE = f"(SELECT DISTINCT buyer, {MONTH} AS bought FROM {ROWS})"
ORDERS = f"(SELECT buyer, low, min(bought) AS bought FROM {ROWS} GROUP BY buyer, low)"
AGE = "cohort, date_diff('month', cohort, bought)"
COHORTS = {
    "join": (AGE, f"{ROWS} JOIN {FIRST} USING (buyer)"),
    "left join": (AGE, f"{ROWS} LEFT JOIN {FIRST} USING (buyer)"),
    "two months": (f"cohort, {MONTH}", f"{ROWS} JOIN {FIRST} USING (buyer)"),
    "first ever": (AGE, f"sales JOIN {EVER} USING (buyer) WHERE cohort >= '2011-01-01' AND bought < '2012-01-01'"),
    "active months": (AGE, f"{ACTIVE} JOIN (SELECT buyer, min(bought) cohort FROM {ACTIVE} GROUP BY 1) USING (buyer)"),
    "orders": (AGE, f"{ORDERS} JOIN {FIRST.replace(ROWS, ORDERS)} USING (buyer)"),
    "window": (AGE, f"(SELECT *, min({MONTH}) OVER (PARTITION BY buyer) AS cohort FROM {ROWS})"),
    "first_value": (
        AGE,
        f"(SELECT *, first_value({MONTH}) OVER (PARTITION BY buyer ORDER BY bought) AS cohort FROM {ROWS})",
    ),
    "subquery": (AGE, f"(SELECT *, (SELECT min({MONTH}) FROM {ROWS} b WHERE b.buyer = a.buyer) cohort FROM {ROWS} a)"),
    "arithmetic": (
        "strftime(cohort, '%Y-%m'), 12 * (year(bought) - year(cohort)) + month(bought) - month(cohort)",
        f"{ROWS} JOIN {FIRST} USING (buyer)",
    ),
    "month numbers": (
        "cohort, month(bought) - cohort",
        "sales JOIN (SELECT buyer, min(month(bought)) AS cohort FROM sales GROUP BY 1) USING (buyer)",
    ),
    "first and last": (
        "a, b",
        f"(SELECT buyer, min({MONTH}) AS a, max({MONTH}) AS b FROM {ROWS} GROUP BY buyer)",
    ),
}


def table(keys, source):
    return f"SELECT {keys}, count(DISTINCT buyer) FROM {source} GROUP BY 1, 2"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("related")


@pytest.fixture(scope="module")
def db(folder):
    """Each of 3,000 buyers has three sales from November 2010 to February 2012. A few sales have no time."""
    rng, count = np.random.default_rng(0), 9000
    bought = [datetime(2010, 11, 1) + timedelta(hours=int(each)) for each in rng.integers(24 * 480, size=count)]
    sales = {"buyer": np.arange(count) % 3000, "bought": [None] * 20 + bought[20:]}
    sales |= {name: rng.integers(30, size=count) for name in ("low", "high")}
    with database.connect(folder, POLICY, {"sales": sales | {"other": rng.integers(3, size=count)}}) as opened:
        yield opened


@pytest.fixture(scope="module")
def plain(db, folder):
    with database.plain(folder) as connection:
        yield connection


def answer(db, plain, sql):
    """The rows with next to no noise, after checking that those which are not empty are plain SQL's."""
    rows = db.query(sql, 1e9).rows
    assert unmatched([row for row in rows if row[-1]], plain.execute(sql).fetchall()) == ([], [])
    return [row for row in rows if None not in row]


@pytest.mark.parametrize("form", COHORTS.values(), ids=COHORTS)
def test_a_cohort_table_of_a_year_has_78_cells(db, plain, form):
    assert len(answer(db, plain, table(*form))) == 78


@pytest.mark.parametrize(
    ("keys", "source", "cells"),
    [
        ("low, low // 10", "sales", 30),
        ("low, high", "sales WHERE low < high", 435),
        ("low, high", "sales", 900),
        ("year(bought), month(bought)", "sales WHERE bought BETWEEN '2010-11-20' AND '2011-02-01'", 4),
        ("month(bought), quarter(bought)", ROWS, 12),
        (AGE, f"{ROWS} JOIN {FIRST} USING (buyer) WHERE date_diff('month', cohort, bought) <= 1", 23),
        (AGE, f"{ROWS} JOIN {FIRST} USING (buyer) WHERE bought > cohort + INTERVAL 40 DAY", 66),
        (AGE.replace("month", "week"), f"{JANUARY} JOIN {WEEKLY} USING (buyer)", 21),
    ],
)
def test_only_combinations_that_the_query_allows_are_listed(db, plain, keys, source, cells):
    assert len(answer(db, plain, table(keys, source))) == cells


@pytest.mark.parametrize(
    "source",
    [
        f"{ROWS} JOIN {FIRST.replace('GROUP BY', 'WHERE low < 9 GROUP BY')} USING (buyer)",
        f"{ROWS} LEFT JOIN {FIRST.replace('GROUP BY', 'WHERE month(bought) > 6 GROUP BY')} USING (buyer)",
        f"{ROWS} JOIN {FIRST.replace('2011-01-01', '2011-05-01')} USING (buyer)",
        f"{ROWS} JOIN {FIRST.replace('GROUP BY buyer', 'GROUP BY buyer, other')} USING (buyer)",
        f"{ROWS} JOIN {FIRST.replace('min(', 'max(')} USING (buyer)",
        f"{ROWS} JOIN {FIRST.replace(ROWS, f'(FROM {ROWS} QUALIFY rank() OVER (PARTITION BY buyer ORDER BY low) = 1)')}"
        " USING (buyer)",
        f"(SELECT *, first_value({MONTH}) OVER (PARTITION BY buyer ORDER BY low, bought) AS cohort FROM {ROWS})",
    ],
)
def test_ages_are_negative_where_the_first_month_is_not_taken_over_the_same_rows(db, plain, source):
    assert any(age < 0 for _, age, _ in answer(db, plain, table(AGE, source)))


@pytest.mark.parametrize(
    ("keys", "source"),
    [(f"cohort, {MONTH}", f"{ROWS} JOIN {EVER} USING (buyer)"), ("other, low", "sales WHERE other <= low")],
)
def test_cells_that_are_ruled_out_are_not_shown_beside_a_discovered_key(db, plain, keys, source):
    assert all(first <= second for first, second, _ in answer(db, plain, table(keys, source)))


@pytest.mark.parametrize(
    ("sql", "offered"),
    [
        (table("low, high", "sales"), True),
        (table("CAST(bought AS DATE), hour(bought)", JANUARY), True),
        (table("low, low + high", "sales"), False),
        (table("CAST(bought AS DATE), strftime(bought, '%H') || dayname(bought)", ROWS), False),
        (f"FROM ({table('low, high', 'sales')}) t(a, b, n) QUALIFY rank() OVER (PARTITION BY a ORDER BY n) = 1", False),
    ],
)
def test_margins_are_not_used_for_keys_that_are_tied_or_cells_that_are_compared(db, sql, offered):
    assert any("too sparse" in part["purpose"] for part in db.explain(sql, 0.1).parts) == offered
