"""Means, ratios and many sums are measured as residuals about a rough mean that a cheap first release gives."""

import numpy as np
import pyarrow as pa
import pytest

from tests.support import database
from tests.support.neighbours import assert_private

POLICY = """
[tables.sales]
unit = "buyer"
columns.shop.values = [0, 1]
columns.stars = { min = 0, max = 5 }
[tables.people]
unit = "id"
unique = ["id"]
columns.age = { min = 0, max = 100 }
"""
BUYERS, ROWS = 3000, 30_000
AMPLE = 999
"""The most epsilon at which a pilot is still made."""


def tables(heavy=0):
    rng, size = np.random.default_rng(8), ROWS + heavy
    drawn = {
        "shop": rng.integers(0, 2, ROWS),
        "price": rng.normal(1000, 10, ROWS),
        "gain": rng.normal(-3, 1, ROWS),
        "items": rng.integers(1, 9, ROWS),
        "stars": rng.integers(0, 9, ROWS),
    }
    sales = {name: np.resize(values, size) for name, values in drawn.items()}
    sales["buyer"] = np.concatenate([rng.integers(0, BUYERS, ROWS), np.full(heavy, BUYERS)])
    sales["tip"] = pa.array(sales["items"] * 2.5, mask=np.arange(size) % 3 == 0)
    sales["fee"] = np.full(size, 0.05)
    ids = np.arange(BUYERS)
    return {"sales": sales, "people": {"id": ids, "age": ids % 90, "height": 150.0 + ids % 40}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("residuals")


@pytest.fixture(scope="module")
def db(home):
    with database.connect(home, POLICY, tables()) as opened:
        yield opened


@pytest.fixture(scope="module")
def truth(db, home):
    with database.plain(home) as plain:
        plain.execute("UPDATE sales SET stars = least(stars, 5)")
        yield lambda sql: [float(value) for row in plain.execute(sql).fetchall() for value in row]


def has_pilot(db, sql, epsilon=1, **more):
    return any("rough" in part["purpose"] for part in db.explain(sql, epsilon, **more).parts)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT avg(price), avg(gain), avg(tip), avg(fee), avg(stars) FROM sales",
        "SELECT sum(price), sum(tip), sum(items), avg(tip), count(*) FROM sales GROUP BY shop ORDER BY shop",
        "SELECT sum(tip) / count(*), sum(price) / nullif(count(tip), 0) FROM sales",
        "SELECT avg(tip) FILTER (WHERE items < 4), avg(tip) FILTER (WHERE items >= 4), avg(tip) FROM sales",
        "SELECT avg(CASE WHEN shop = 1 THEN tip ELSE 0 END) FROM sales",
        "SELECT avg(height), stddev(height) FROM people",
        "SELECT count(*) FROM sales WHERE items > (SELECT avg(items) FROM sales)",
    ],
)
def test_residuals_add_up_to_what_plain_sql_gives(db, truth, sql):
    """The tolerance is over 20 scales of noise on each of 30 values, so the false-alarm rate is under 1e-7."""
    assert has_pilot(db, sql, AMPLE)
    assert [value for row in db.query(sql, AMPLE).rows for value in row] == pytest.approx(truth(sql), rel=5e-3)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT avg(age) FROM people",
        "SELECT sum(price), count(*) FROM sales",
        "SELECT sum(price), sum(tip), sum(items) FROM sales",
        "SELECT avg(CASE WHEN price > 1000 THEN 1 ELSE 0 END) FROM sales",
    ],
)
def test_the_rows_are_read_once_where_a_pilot_would_not_pay(db, sql):
    assert not has_pilot(db, sql)


@pytest.mark.parametrize("options", [{"epsilon": 1e9}, {"mechanism": "zero"}])
def test_there_is_no_pilot_without_noise(db, options):
    assert not has_pilot(db, "SELECT avg(price) FROM sales", **options)


def test_a_heavy_person_stays_within_the_bounds_of_both_releases(db, tmp_path):
    with database.connect(tmp_path, POLICY, tables(heavy=500)) as neighbour:
        sql = "SELECT sum(price), sum(gain), sum(items), avg(tip), count(*) FROM sales GROUP BY shop"
        assert assert_private(db, neighbour, sql).status == "answered"


def test_the_noise_on_a_mean_follows_the_spread_of_its_values(db, truth):
    """A noisy sum over a noisy count has an interval about ten times as wide as this allows.

    One run in under ten has an interval that misses or is too wide, so all seven do less than once in 1e6.
    """
    sql = "SELECT sum(price) / count(*), avg(fee) FROM sales"
    for i, true in enumerate(truth(sql)):
        spans = (db.query(sql, 2).intervals[0][i] for _ in range(7))
        assert any(ends and ends[0] <= true <= ends[1] < ends[0] + true / 1000 for ends in spans)
