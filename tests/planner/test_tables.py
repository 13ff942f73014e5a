"""Two-way tables from their margins, and means that use their range."""

import numpy as np
import pytest

from tests.support import database
from tests.support.neighbours import assert_private

TABLE = "SELECT product, town, count(*) FROM sales GROUP BY product, town"


def l1_error(result, truth):
    exact = {(a, b): n for a, b, n in truth}
    return sum(abs(n - exact.get((a, b), 0)) for a, b, n in result.rows) / sum(exact.values())


def unless_related(db, sql):
    """An answer, or a second if the first finds the keys related, which chance does about once in 4,000 runs."""
    result = db.query(sql, 1)
    return db.query(sql, 1) if "keys are related" in " ".join(result.notes) else result


def test_a_sparse_table_is_estimated_from_its_margins(store, plain):
    """The error is about 0.3 and the raw cells' over 1. Even a bound far too low leaves the first under 1."""
    result, truth = unless_related(store, TABLE), plain.execute(TABLE).fetchall()
    assert "too sparse to measure cell by cell" in " ".join(result.notes)
    assert all(result.noisy)
    assert not any(map(any, result.intervals))
    assert l1_error(result, truth) < min(0.9, l1_error(store.query(TABLE, 1, raw=True), truth))


def test_a_table_well_above_the_noise_is_measured(store, plain):
    result = store.query(TABLE, 1e9)
    assert l1_error(result, plain.execute(TABLE).fetchall()) == 0


@pytest.mark.parametrize(("heavy", "sparse"), [(0, False), (1, True)])
def test_large_cells_are_measured_even_in_a_mostly_empty_table(tmp_path, heavy, sparse):
    """A diagonal is all large cells. Thin rows with one heavy cell need margins, but not for that cell."""
    policy = "[tables.t]\nrow_level = true\ncolumns.a = { min = 0, max = 99 }\ncolumns.b = { min = 0, max = 199 }"
    ids, rng = np.arange(10_000), np.random.default_rng(0)
    a, b = (rng.integers(100, size=10_000), rng.integers(200, size=10_000)) if heavy else (ids % 100, ids % 100)
    a[:1500], b[:1500] = 0, 0
    with database.connect(tmp_path, policy, {"t": {"a": a, "b": b}}) as db:
        result = unless_related(db, "SELECT a, b, count(*) FROM t GROUP BY a, b ORDER BY a, b")
    assert ("too sparse" in " ".join(result.notes)) == sparse
    assert result.rows[0][2] == pytest.approx(np.sum((a == 0) & (b == 0)), abs=300)
    assert (result.noisy[0], result.intervals[0][2] is None, result.noisy[1]) == (False, False, True)


@pytest.mark.parametrize("epsilon", [1, 1000])
@pytest.mark.parametrize("sql", [TABLE, TABLE.replace("count(*)", "sum(stars)"), TABLE.replace("town", "colour")])
def test_margins_are_private(store, with_odd, sql, epsilon):
    run = assert_private(store, with_odd, sql, epsilon)
    assert sum(each.cost for each in run.steps) == epsilon


def test_a_declared_range_narrows_a_means_interval(store):
    """Sum and count apart would give about 0.2; the draws behind an interval put it under 0.1 all but never not."""
    [[(low, high)]] = store.query("SELECT avg(age) FROM people WHERE age > 25", 1).intervals
    assert 0.04 < (high - low) / 2 < 0.11


@pytest.mark.parametrize(
    "sql", ["SELECT avg(age) FROM people", "SELECT avg(product) FROM sales WHERE product BETWEEN 200 AND 299"]
)
def test_a_centred_mean_is_one_private_measurement_that_converges(store, with_odd, plain, sql):
    assert_private(store, with_odd, sql)
    assert len(store.explain(sql, 1).parts) == 1
    assert store.query(sql, 1e9).rows[0][0] == pytest.approx(plain.execute(sql).fetchall()[0][0], rel=1e-6)


def test_a_very_wide_range_in_where_is_not_used(store):
    sql = "SELECT avg(price) FROM sales WHERE price BETWEEN 0 AND 1e9"
    assert "the sum behind avg(price)" in str(store.explain(sql, 1))


def test_a_long_answer_keeps_its_order(store):
    sql = "SELECT a.product, b.product FROM products a, products b WHERE b.product < 25 ORDER BY 1 DESC, 2"
    expected = [[a, b] for a in range(399, -1, -1) for b in range(25)]
    assert all(store.query(sql, 1).rows == expected for _ in range(10))
