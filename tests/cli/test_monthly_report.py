"""Cohorts and growth by month at a small epsilon, for a shop with the policy that `init` writes.

Where a test takes any of several answers, one misses in under a fifth of runs, and all nine less than once in 1e6.
"""

from itertools import chain

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from benchmarks.data import retail_folder
from hushql.cli import main
from hushql.display.notes import NoteKind

MONTH = "date_trunc('month', InvoiceDate)"
GROWTH = f"""
SELECT {MONTH} AS month, sum(Quantity * UnitPrice) AS revenue, revenue / lag(revenue) OVER (ORDER BY month) - 1
FROM online_retail WHERE InvoiceDate >= DATE '2010-12-01' AND InvoiceDate < DATE '2011-12-01' GROUP BY 1 ORDER BY 1
"""
COHORTS = """
WITH sales AS (FROM online_retail WHERE InvoiceDate >= DATE '2010-12-01' AND InvoiceDate < DATE '2011-12-01'),
firsts AS (SELECT CustomerID, date_trunc('month', min(InvoiceDate)) AS cohort FROM sales GROUP BY 1)
SELECT cohort, date_diff('month', cohort, InvoiceDate) AS age, count(DISTINCT CustomerID)
FROM sales JOIN firsts USING (CustomerID) GROUP BY 1, 2 ORDER BY 1, 2
"""


def generated():
    """4,000 customers of very unequal sizes. A quarter are there from the first month, and the rest join later."""
    rng = np.random.default_rng(0)
    joined = np.where(rng.random(4000) < 0.25, 0, rng.integers(365, size=4000))
    visits = np.minimum(1 + rng.pareto(1.3, 4000) * 2, 200).astype(int)
    customer = np.repeat(np.arange(4000), visits)
    is_first = np.diff(customer, prepend=-1) > 0
    day = np.where(is_first, joined[customer], rng.integers(joined[customer], 365))
    return {
        "CustomerID": customer,
        "InvoiceDate": np.datetime64("2010-12-01T12:00:00") + day * np.timedelta64(1, "D"),
        "Quantity": rng.integers(1, 50, len(day)),
        "UnitPrice": rng.lognormal(2, 0.8, 4000)[customer],
    }


@pytest.fixture(scope="module", params=["generated", "real"])
def shop(request, tmp_path_factory):
    """The connection, and a function that gives plain SQL's rows."""
    folder = tmp_path_factory.mktemp("shop")
    if request.param == "real" and not retail_folder():
        pytest.skip("HUSHQL_DATA does not name a folder with online-retail in it")
    source = (retail_folder() if request.param == "real" else folder) / "online_retail.parquet"
    if request.param == "generated":
        pq.write_table(pa.table(generated()), source)
    policy = folder / "hushql.toml"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("sys.argv", ["hushql", "init", str(source), "--unit", "CustomerID", "--policy", str(policy)])
        main()
    with hushql.connect(policy) as db, duckdb.connect() as plain:
        plain.read_parquet(str(source)).filter("CustomerID IS NOT NULL").create_view("online_retail")
        yield db, lambda sql: plain.execute(sql).fetchall()


def more(db, sql, epsilon):
    return (db.query(sql, epsilon) for _ in range(9))


def holding(result, truth, place):
    """For each row, whether its interval holds the true value."""
    spans = (intervals[place] for intervals in result.intervals)
    return [bool(ends) and ends[0] <= row[place] <= ends[1] for ends, row in zip(spans, truth, strict=True)]


def test_growth_has_every_month_and_compares_each_with_the_one_before(shop):
    db, plain = shop
    result, truth = db.query(GROWTH, 0.25), plain(GROWTH)
    assert [row[0] for row in result.rows] == [row[0] for row in truth]
    assert len(truth) == 12
    for (_, before, _), (_, revenue, growth) in zip(result.rows, result.rows[1:], strict=False):
        assert growth == (pytest.approx(revenue / before - 1) if before else None)

    answers = chain([result], more(db, GROWTH, 0.25))
    assert any(np.logical_or(holding(each, truth, 1), each.noisy).sum() >= 9 for each in answers)


def test_a_cohort_table_has_only_the_cells_that_can_hold_customers(shop):
    db, plain = shop
    result, truth = db.query(COHORTS, 0.5), plain(COHORTS)
    assert [tuple(row[:2]) for row in result.rows] == [row[:2] for row in truth]
    assert len(truth) == 78
    assert all(intervals[2] for intervals in result.intervals) or result.has_note(NoteKind.TOO_FEW_PEOPLE)
    assert any(np.mean(holding(each, truth, 2)) > 0.8 for each in chain([result], more(db, COHORTS, 0.5)))


def test_the_first_cohorts_interval_holds_its_true_size(shop):
    db, plain = shop
    truth = plain(COHORTS)
    assert any(holding(each, truth, 2)[0] for each in more(db, COHORTS, 0.1))
