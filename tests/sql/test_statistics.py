"""Correlation and regression, means of times, first and last, RANGE offsets, and tiles of people."""

from datetime import timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

import hushql
from benchmarks import spenders
from hushql.sql.statistics import STATISTICS
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.effort import THOROUGH
from tests.support.neighbours import assert_private

ALL = ", ".join(f"{name}(y * 1e4, x) AS {name}" for name in STATISTICS)
MEANS = ", ".join(f"avg({name})" for name in STATISTICS)
SPEND = "(SELECT buyer, shop, sum(price) AS spend, avg(y) AS y, max(sold) AS seen FROM sales GROUP BY ALL)"


def tiled(window, rest="count(*), avg(spend)"):
    return f"SELECT tile, {rest} FROM (SELECT *, {window} AS tile FROM {SPEND}) GROUP BY 1"


def framed(function, order, frame):
    window = f"{function} OVER (PARTITION BY buyer ORDER BY {order} RANGE {frame})"
    return f"SELECT sum(w), count(w) FROM (SELECT {window} AS w FROM sales)"


def on_days(order, frame):
    return f"SELECT day, sum(n) OVER (ORDER BY {order} RANGE {frame}) FROM days"


AGREED = [
    f"SELECT {ALL} FROM sales",
    "SELECT kind, corr(x, y) FILTER (WHERE units > 2), regr_slope(x, y), regr_r2(price, units) FROM sales GROUP BY 1",
    "SELECT corr(x, x), corr(x, shop), regr_slope(x, shop), regr_r2(shop, x) FROM sales WHERE shop = 1",
    "SELECT corr(x, y), covar_samp(x, y), regr_count(x, y), avg(day) FROM sales WHERE units > 99",
    f"SELECT {MEANS} FROM (SELECT {ALL} FROM sales GROUP BY buyer HAVING count(y) > 2)",
    "SELECT corr(n, epoch(day)), regr_slope(n, day(day)) FILTER (WHERE n > 2), avg(day), avg(DISTINCT day) FROM days",
    "SELECT day, covar_samp(n, day(day)) OVER (ORDER BY day ROWS 5 PRECEDING) FROM days",
    "SELECT corr(n, total) FROM (SELECT count(*) n, sum(price) total FROM sales GROUP BY month(sold))",
    """SELECT sum(a), count(a), sum(b), count(b), sum(c) FROM (SELECT first(y * 1e4 ORDER BY sold) a,
       last(y * 1e4 ORDER BY sold) FILTER (WHERE units > 4) b, arbitrary(units ORDER BY price DESC) c
       FROM sales GROUP BY buyer)""",
    "SELECT sum(w) FROM (SELECT first(units) OVER (PARTITION BY buyer ORDER BY sold) AS w FROM sales)",
    framed("sum(units)", "day", "INTERVAL 30 DAY PRECEDING"),
    framed("count(*)", "day DESC NULLS FIRST", "BETWEEN 20 PRECEDING AND 50 FOLLOWING"),
    framed("avg(price)", "sold DESC", "BETWEEN INTERVAL '2 months 3 hours' PRECEDING AND INTERVAL 1 HOUR PRECEDING"),
    framed("max(price)", "units", "BETWEEN 1.5 PRECEDING AND 1 FOLLOWING"),
    framed("last_value(y * 1e4)", "y", "BETWEEN CURRENT ROW AND 0.0001 FOLLOWING"),
    framed("sum(units)", "price", "BETWEEN 5 FOLLOWING AND UNBOUNDED FOLLOWING"),
    on_days("day", "INTERVAL 3 MONTH PRECEDING"),
    on_days("day DESC", "BETWEEN INTERVAL 1 MONTH PRECEDING AND INTERVAL 1 MONTH FOLLOWING"),
    on_days("(n / 10)::DECIMAL(4, 1)", "0.3 PRECEDING"),
    """SELECT date_trunc('month', sold) AS m, avg(count(*)) OVER (ORDER BY date_trunc('month', sold)
       RANGE INTERVAL 2 MONTH PRECEDING) FROM sales GROUP BY 1""",
    tiled("ntile(10) OVER (ORDER BY spend, buyer)"),
    tiled("ntile(3) OVER (PARTITION BY shop ORDER BY seen DESC)", "count(*), sum(spend * shop)"),
    tiled("ntile(4) OVER (ORDER BY y DESC NULLS FIRST)", "count(*), count(y)"),
    tiled("ntile(1) OVER (ORDER BY spend)"),
    *(tiled(f"{name}() OVER (ORDER BY spend) {way} 0.5") for name in ("percent_rank", "cume_dist") for way in "<>"),
    f"SELECT count(*) FROM (SELECT cume_dist() OVER (ORDER BY spend) c FROM {SPEND}) WHERE c BETWEEN 0.333 AND 0.9",
    "SELECT q, sum(price) FROM (SELECT price, ntile(4) OVER (ORDER BY price) AS q FROM sales) GROUP BY q",
]
SLOW = [
    "SELECT shop, corr(x, y), avg(x), stddev(x), median(units), count(*) FROM sales GROUP BY ROLLUP (shop)",
    f"SELECT corr(spend, y), regr_intercept(spend, epoch(seen)) FROM {SPEND}",
    tiled("ntile(2) OVER (ORDER BY spend) * 10 + ntile(3) OVER (ORDER BY seen)"),
    f"SELECT round(avg(p), 1) FROM (SELECT spend, percent_rank() OVER (ORDER BY spend) p FROM {SPEND})",
]
AGREED += SLOW * THOROUGH

REFUSED = [
    ("SELECT corr(x, kind) FROM sales", "does not take (float, text)"),
    ("SELECT corr(x, day) FROM sales", "with epoch"),
    ("SELECT first(x) FROM sales", "first(x ORDER BY time)"),
    ("SELECT last(x ORDER BY sold) FROM sales", "for each person in a subquery"),
    (framed("sum(x)", "units, day", "1 PRECEDING"), "exactly one ORDER BY key"),
    (framed("sum(x)", "sold", "1 PRECEDING"), "as an interval"),
    (framed("sum(x)", "units", "INTERVAL 1 DAY PRECEDING"), "as a number"),
    (framed("sum(x)", "units", "-1 PRECEDING"), "cannot be negative"),
    (framed("sum(x)", "units", "1e30 PRECEDING"), "at most 2^62"),
    (framed("sum(x)", "day", "BETWEEN 1 PRECEDING AND 2 PRECEDING"), "end before it starts"),
    (tiled("rank() OVER (ORDER BY spend)"), "use ntile, percent_rank or cume_dist"),
    (tiled("ntile(101) OVER (ORDER BY spend)"), "limit of 100 tiles"),
    (tiled("ntile(2) OVER (ORDER BY spend::TEXT)"), "cannot order text"),
    (f"SELECT spend, ntile(2) OVER (ORDER BY spend) FROM {SPEND}", "lists individuals"),
]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spenders")
    with database.connect(folder, spenders.POLICY, spenders.tables(105)) as db, database.plain(folder) as plain:
        yield db, plain


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    with database.connect(folder, spenders.POLICY, spenders.tables(3000)) as db, database.plain(folder) as plain:
        yield db, plain


def truth(plain, sql):
    """With NULL for NaN."""
    return [[None if each != each else each for each in row] for row in plain.execute(sql).fetchall()]


@pytest.mark.parametrize("sql", AGREED, ids=range(len(AGREED)))
def test_the_answer_is_duckdbs(both, sql):
    db, plain = both
    assert unmatched(db.query(sql, 1e9).rows, truth(plain, sql)) == ([], [])


def test_a_mean_of_times_is_duckdbs(both):
    db, plain = both
    sql = "SELECT avg(day), avg(sold) FILTER (WHERE units > 2) FROM sales GROUP BY shop ORDER BY shop"
    assert np.abs(np.array(db.query(sql, 1e9).rows) - truth(plain, sql)).max() < timedelta(seconds=1)


def test_the_approximate_functions_are_exact(both):
    db, plain = both
    found = db.query("SELECT approx_count_distinct(buyer), approx_quantile(units, 0.3) FROM sales", 1e9).rows
    assert found == truth(plain, "SELECT count(DISTINCT buyer), quantile_disc(units, 0.3) FROM sales")


@pytest.mark.parametrize(("sql", "words"), REFUSED, ids=[words for _, words in REFUSED])
def test_a_refusal_says_what_to_do(both, sql, words):
    with pytest.raises(hushql.QueryRefused) as caught:
        both[0].query(sql, 1)
    assert words in f"{caught.value.reason} {caught.value.advice}"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT shop, corr(x, y), regr_intercept(y, x), avg(sold) FROM sales GROUP BY shop",
        "SELECT avg(r), avg(f) FROM (SELECT corr(x, y) r, last(y ORDER BY sold) f FROM sales GROUP BY buyer)",
        framed("sum(units)", "x", "10 PRECEDING"),
        tiled("ntile(3) OVER (PARTITION BY shop ORDER BY spend)"),
    ],
)
def test_one_person_cannot_be_told(both, tmp_path, sql):
    tables = spenders.tables(105)
    sales = pa.table(tables["sales"])
    odd = sales.slice(0, 40).to_pydict() | {"buyer": [-1] * 40, "x": [1.7e308, -1.7e308] * 20, "price": [1e30] * 40}
    tables["sales"] = pa.concat_tables([sales, pa.table(odd, sales.schema)])
    with database.connect(tmp_path, spenders.POLICY, tables) as other:
        assert assert_private(both[0], other, sql).status == "answered"


def test_values_far_from_zero_and_of_unlike_scales_are_measured_well(many):
    """Over 10 times the usual error is allowed, and both medians have 10 times their margin.

    So the false-alarm rate is under 1e-6. A mean that was off by a thousandth would make the slope all but 0.
    """
    db, plain = many
    sql = "SELECT corr(y, x), regr_slope(y, x), avg(sold) FROM sales"
    answer, [[corr, slope, mean]] = db.query(sql, 20), truth(plain, sql)
    assert answer.rows[0][:2] == pytest.approx([corr, slope], rel=0.2)
    assert abs(answer.rows[0][2] - mean) < timedelta(days=5)
    assert all(low < high for low, high in answer.intervals[0])
    assert -1 <= answer.intervals[0][0][0] < answer.intervals[0][0][1] <= 1


def test_statistics_of_one_pair_share_their_measurements(both):
    alone, together = (
        str(both[0].explain(f"SELECT {calls} FROM sales", 1)).count("ladder measures")
        for calls in ("corr(y, x)", "corr(y, x), corr(x, y), regr_intercept(y, x), covar_samp(x, y), regr_count(x, y)")
    )
    assert alone == together == 4


def test_deciles_are_public_keys_and_are_not_taken_for_noise(many):
    """A tile is off by 150 people only if a cut is off by 30 scales of its noise: a false-alarm rate under 1e-6."""
    answer = many[0].query(tiled("ntile(10) OVER (ORDER BY spend)").replace("buyer, shop,", "buyer,"), 20)
    assert [tile for tile, *_ in answer.rows] == list(range(1, 11))
    assert [people for _, people, _ in answer.rows] == pytest.approx([300] * 10, abs=150)
    assert any("Equal values stay together" in note for note in answer.notes)
    assert not any("Only values of" in note or "Noise swamps" in note for note in answer.notes)


def test_equal_values_share_the_first_tile_that_they_reach(both):
    sql = "SELECT q, min(shop), count(*) FROM (SELECT shop, ntile(4) OVER (ORDER BY shop) AS q FROM {}) GROUP BY q"
    assert [row for row in both[0].query(sql.format(SPEND), 1e9).rows if row[2]] == [[1, 0, 53], [3, 1, 52]]


def test_a_comparison_needs_one_cut(both):
    sql = f"SELECT count(*) FROM (SELECT 1 FROM {SPEND} QUALIFY percent_rank() OVER (ORDER BY spend) >= 0.9)"
    assert str(both[0].explain(sql, 1)).count("a noisy choice") == 1


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
def test_the_means_of_tiles_and_their_intervals_do_not_overlap(many, direction):
    """Each is held between its cuts. Cuts a fifth of the people apart swap with a chance far below 1e-6."""
    answer = many[0].query(
        tiled(f"ntile(5) OVER (ORDER BY spend {direction})", "avg(spend)").replace("buyer, shop,", "buyer,"), 3
    )
    spans = [span for _, span in answer.intervals][:: 1 if direction == "ASC" else -1]
    assert all(lower[1] <= upper[0] + 0.01 for lower, upper in pairwise(spans))
