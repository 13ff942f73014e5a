"""What users get on unequal people with no bounds declared. The noise is real, and the truth is plain SQL's.

Each threshold is one that a rate well under the measured one passes with a chance of 1 - 1e-6, by `fewest`.
"""

import numpy as np
import pytest

from benchmarks.data import example, retail_folder
from hushql.display.notes import NoteKind
from tests.core.chance import likely_counts
from tests.support import database

POLICY = """
[tables.sales]
unit = "buyer"
columns.shop.values = [0, 1, 2, 3]
columns.week = { min = 0, max = 69 }
"""
RUNS = 60


def fewest(rate, runs=RUNS):
    """The least share of that many runs in which an event of that rate happens, but for a chance of 1e-6."""
    return likely_counts(runs, rate, 2e-6).start / runs


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    rng = np.random.default_rng(11)
    buyer = np.repeat(np.arange(4000), np.minimum(1 + rng.lognormal(1, 1.1, 4000), 400).astype(int))
    rows = len(buyer)
    sales = {
        "buyer": buyer,
        "invoice": np.arange(rows) // 2 * 10_000 + buyer,
        "shop": rng.integers(4, size=rows),
        "week": rng.integers(70, size=rows),
        "product": rng.integers(300, size=rows),
        "amount": rng.lognormal(3, 0.7, 4000)[buyer] * rng.uniform(0.5, 1.5, rows),
        "even": np.where(np.diff(buyer, prepend=-1) > 0, rng.uniform(0, 500, rows), 0),
    }
    with database.connect(tmp_path_factory.mktemp("true"), POLICY, {"sales": sales}) as opened:
        yield opened


def figures(db, sql, epsilon):
    return db.evaluate(sql, epsilon, RUNS, mechanism="auto").by_epsilon[epsilon]["auto"]


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("SELECT sum(amount) FROM sales", 0.3),
        ("SELECT sum(-amount) FROM sales", 0.3),
        ("SELECT count(*) FROM sales", 0.15),
        ("SELECT count(DISTINCT invoice) FROM sales", 0.2),
        ("SELECT shop, sum(amount) FROM sales GROUP BY shop", 0.35),
        ("SELECT week, count(*) FROM sales GROUP BY week", 0.7),
    ],
)
def test_intervals_hold_the_true_answer_at_a_small_epsilon(db, sql, error):
    """Each holds in over 90% of runs, and its median error is under a quarter of the limit."""
    found = figures(db, sql, 0.2)
    assert found["coverage"] >= fewest(0.88)
    assert found["median_relative_error"] < error
    assert found["median_half_width"] < 3 * error


def test_even_contributions_bring_no_warning(db):
    """Each warning comes in under 1% of runs. The values end at once, and the interval holds in about 89%."""
    found = figures(db, "SELECT sum(even) FROM sales", 0.2)
    assert max(found["clipping_warning"], found["mostly_noise"]) <= 1 - fewest(0.98)
    assert found["coverage"] >= fewest(0.84)


def test_a_group_of_the_other_sign_gets_its_part_of_the_heaviest_people(db):
    """A twentieth of each buyer's rows are refunds. Their interval holds in over 90% of runs."""
    found = figures(db, "SELECT product < 15, sum(IF(product < 15, -amount, amount)) FROM sales GROUP BY 1", 1)
    assert found["coverage"] >= fewest(0.88)
    assert found["median_relative_error"] < 0.2


def test_a_total_with_an_estimated_tail_states_the_assumption_once(db):
    notes = db.query("SELECT count(*), sum(amount), sum(even) FROM sales", 1).notes
    assert sum("far beyond the trend of the rest" in note for note in notes) == 1
    assert not any("intervals cover only the noise" in note for note in notes)


def test_values_that_people_share_are_not_counted_once_for_each(db):
    """The 4,000 buyers have 20,000 pairs with the 300 products. The noise's scale is under 20."""
    [[count]] = db.query("SELECT count(DISTINCT product) FROM sales", 4).rows
    assert count < 1000


@pytest.mark.parametrize(
    "wanted", ["sum(amount)", "count(*)", "avg(amount)", "stddev(amount)", "coalesce(sum(amount), 0)", "1 + count(*)"]
)
def test_with_too_few_people_the_answer_is_null_and_says_what_would_help(db, wanted):
    """Noise alone looks like a crowd in under 2% of runs, so in all of four with a chance of under 2e-7."""
    results = (db.query(f"SELECT {wanted} FROM sales WHERE buyer < 3", 0.1) for _ in range(4))
    result = next(each for each in results if each.has_note(NoteKind.TOO_FEW_PEOPLE))
    assert (result.rows, result.intervals, result.noisy) == ([[None]], [[None]], [True])
    assert any("people at this epsilon" in note and "min and max" in note for note in result.notes)


def test_a_value_that_can_be_measured_is_shown_beside_one_that_cannot(db):
    sql = "SELECT count(DISTINCT buyer), sum(amount) FILTER (WHERE buyer < 3) FROM sales"
    results = (db.query(sql, 0.2) for _ in range(4))
    result = next(each for each in results if each.has_note(NoteKind.TOO_FEW_PEOPLE))
    assert result.rows == [[pytest.approx(4000, abs=200), None]]


@pytest.fixture(scope="module")
def retail():
    if not (folder := retail_folder()):
        pytest.skip("HUSHQL_DATA does not name a folder with online-retail in it")
    with example("online-retail", folder) as data:
        yield data.private


YEAR = "FROM retail WHERE InvoiceDate >= DATE '2010-12-01' AND InvoiceDate < DATE '2011-12-01'"
REVENUE = "sum(Quantity * UnitPrice)"


def test_a_years_revenue_at_its_share_of_a_report(retail):
    """The epsilon is a ninth of 5."""
    found = figures(retail, f"SELECT {REVENUE} {YEAR}", 0.55)
    assert found["coverage"] >= fewest(0.88)
    assert found["median_relative_error"] < 0.2


def test_revenue_orders_customers_and_their_ratio_by_month(retail):
    orders, month = "count(DISTINCT InvoiceNo)", "date_trunc('month', InvoiceDate)"
    sql = f"SELECT {month}, {REVENUE}, {orders}, count(DISTINCT CustomerID), {REVENUE} / {orders} {YEAR} GROUP BY 1"
    found = figures(retail, sql, 0.4)
    assert found["coverage"] >= fewest(0.88)
    assert found["median_relative_error"] < 0.35
