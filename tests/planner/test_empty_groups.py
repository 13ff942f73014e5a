"""A public key with no rows takes no place under a LIMIT, and counts in no join, window or outer aggregate."""

import numpy as np
import pytest

from tests.support import database
from tests.support.agreement import unmatched

POLICY = """
[tables.sales]
unit = "buyer"
columns.month = { min = 1, max = 12 }
[tables.returns]
unit = "buyer"
[tables.calendar]
public = true
[tables.brands]
public = true
"""
PEOPLE = 10_000
SALES = "FROM sales JOIN calendar USING (day) JOIN brands USING (brand_id)"
SOLD = f"(SELECT year, sum(price) AS sold {SALES} GROUP BY year)"
RETURNED = "(SELECT year, sum(price) AS returned FROM returns JOIN calendar USING (day) GROUP BY year)"


def tables(people=PEOPLE):
    """Sales fall in 2000 to 2004, and returns in 2003 to 2006. `refund` is 0 in 2001 and NULL in 2002."""
    buyer = np.arange(people)
    step = buyer % 5
    refund = [[-3.0, 0.0, None, -1.0, -2.0][each] for each in step]
    sales = {"buyer": buyer, "day": 100 + step, "brand_id": step, "price": 1.0 + step, "refund": refund}
    return {
        "sales": sales | {"month": 1 + buyer % 12},
        "returns": {"buyer": buyer, "day": 103 + buyer % 4, "price": np.full(people, 2.0)},
        "calendar": {"day": np.arange(200), "year": 1900 + np.arange(200)},
        "brands": {"brand_id": np.arange(6), "brand": list("abcdef")},
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("empty")


@pytest.fixture(scope="module")
def db(folder):
    with database.connect(folder, POLICY, tables()) as opened:
        yield opened


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT year, brand, sum(price) {SALES} GROUP BY year, brand ORDER BY year LIMIT 100",
        f"SELECT year, count(*) {SALES} GROUP BY year ORDER BY year LIMIT 2 OFFSET 1",
        f"SELECT year, count(*) {SALES} GROUP BY year ORDER BY year DESC OFFSET 3",
        f"SELECT year, avg(price) {SALES} GROUP BY year LIMIT 10",
        f"SELECT year, sum(price) {SALES} GROUP BY year ORDER BY 2 LIMIT 2",
        f"SELECT year, sum(refund) {SALES} GROUP BY year ORDER BY 2 DESC LIMIT 3",
        f"SELECT year, sum(refund) {SALES} GROUP BY year ORDER BY year LIMIT 9",
        f"SELECT year, count(*) FILTER (price > 4) {SALES} GROUP BY year ORDER BY year LIMIT 3",
        f"SELECT year, median(price) {SALES} GROUP BY year HAVING count(*) < 5000 ORDER BY year LIMIT 3",
        f"SELECT year + 1, sold FROM (FROM {SOLD} ORDER BY year LIMIT 3) WHERE year > 2000",
        f"FROM {SOLD} UNION ALL FROM {RETURNED} UNION ALL SELECT 1, 2 ORDER BY 1, 2 LIMIT 7",
        f"FROM {SOLD} QUALIFY row_number() OVER (ORDER BY year) <= 2",
        f"FROM {SOLD} JOIN {RETURNED} USING (year)",
        f"FROM {SOLD} LEFT JOIN {RETURNED} USING (year)",
        f"FROM {SOLD} FULL JOIN {RETURNED} USING (year)",
        f"FROM {SOLD} ANTI JOIN {RETURNED} USING (year)",
        f"FROM {SOLD} WHERE year NOT IN (SELECT year FROM {RETURNED})",
        f"FROM {SOLD} JOIN calendar USING (year)",
        f"WITH s AS {SOLD} SELECT a.year, b.sold - a.sold FROM s a, s b WHERE b.year = a.year + 1",
        f"SELECT year FROM {SOLD} EXCEPT ALL SELECT year FROM {RETURNED}",
        f"SELECT year, sum(1) OVER (ORDER BY year) FROM {SOLD}",
        f"SELECT year, sum(sold) OVER (ORDER BY year ROWS 1 PRECEDING) FROM {SOLD} WHERE year <> 2002",
        f"SELECT count(*), avg(sold), min(sold) FROM {SOLD}",
    ],
)
def test_with_next_to_no_noise_the_answer_is_plain_sqls(db, folder, sql):
    with database.plain(folder) as plain:
        assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall(), slack=1e-3) == ([], [])


def test_a_plain_group_by_shows_every_public_key(db):
    assert len(db.query(f"SELECT year, sum(price), sum(sum(price)) OVER () {SALES} GROUP BY year", 1e9).rows) == 200


@pytest.mark.parametrize("keys", ["year", "year, brand"])
def test_at_an_ordinary_epsilon_real_groups_get_their_places_and_the_rest_are_marked(db, keys):
    """A real group is over 100 scales of noise from zero, and is crowded out far less than once in 1e6 runs."""
    result = db.query(f"SELECT {keys}, sum(price) {SALES} GROUP BY ALL ORDER BY year LIMIT 20", 1)
    assert [row[0] for row in result.rows if row[0] >= 2000 and row[-1] > 1000] == list(range(2000, 2005))
    assert len(result.rows) == 20
    assert sum(result.noisy) >= 5


def test_a_group_whose_sum_is_zero_is_found_by_a_cheap_count(db):
    """The count's noise is 21, and the group has 2,000 people: it is missed under once in 1e6 runs."""
    sql = f"SELECT year, sum(refund) {SALES} GROUP BY year ORDER BY year LIMIT 12"
    assert {2001, 2002} <= {row[0] for row in db.query(sql, 1).rows}
    assert [part["epsilon"] for part in db.explain(sql, 1).parts if "empty" in part["purpose"]] == [
        pytest.approx(1 / 21)
    ]


def test_a_count_that_is_selected_anyway_makes_the_test_free(db):
    assert db.explain(f"SELECT year, count(*) {SALES} GROUP BY year LIMIT 3", 1).parts == (
        db.explain(f"SELECT year, count(*) {SALES} GROUP BY year", 1).parts
    )


def test_at_an_ordinary_epsilon_a_join_leaves_out_groups_that_are_empty_on_one_side(db):
    """An empty group passes in 1% of runs at most, and four of them far less than once in 1e6."""
    years = [row[0] for row in db.query(f"FROM {SOLD} JOIN {RETURNED} USING (year)", 1).rows]
    assert {2003, 2004} <= set(years)
    assert len(years) < 6


def test_where_noise_swamps_every_group_a_limit_still_gives_marked_rows(db):
    result = db.query("SELECT month, count(*) FROM sales WHERE buyer < 24 GROUP BY month ORDER BY month LIMIT 5", 0.01)
    assert len(result.rows) == 5
