"""Groups that feed a later step: conditions on their keys, set operations on them, and very many of them."""

import pytest

import hushql
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

POLICY = """
[tables.sales]
unit = "person"
[tables.items]
public = true
unique = ["item"]
[tables.days]
public = true
unique = ["day"]
"""
SALES = [(i % 40, i % 7 + i % 3, i % 5 * 400, i % 3, i % 4) for i in range(200)]
ROWS = "sales JOIN items USING (item)"
YEARS = """WITH t AS (SELECT brand, year, sum(amount) AS total FROM sales JOIN items USING (item) JOIN days USING (day)
GROUP BY ALL) SELECT a.brand, b.total - a.total FROM t a JOIN t b USING (brand) WHERE a.year = 0 AND b.year = 2"""
PAIRS = """SELECT count(*), max(n) FROM (SELECT items.item, days.day, count(*) AS n
FROM sales JOIN items USING (item) JOIN days USING (day) GROUP BY ALL)"""


def channels(column, *operators):
    first, *others = (f"SELECT {column} FROM {ROWS} WHERE channel = {i}" for i in range(len(operators) + 1))
    return first + "".join(f" {operator} {each}" for operator, each in zip(operators, others, strict=True))


def tables(*added):
    sales = zip(("person", "item", "day", "channel", "amount"), zip(*SALES, *added, strict=True), strict=True)
    return {
        "sales": dict(sales),
        "items": {"item": range(1500), "brand": [i % 12 for i in range(1500)]},
        "days": {"day": range(2000), "year": [day // 365 for day in range(2000)]},
    }


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with database.connect(folder, POLICY, tables()) as db, database.plain(folder) as plain:
        yield db, plain


@pytest.mark.parametrize(
    "sql",
    [
        YEARS,
        YEARS.replace("AND b.year = 2", ""),
        PAIRS,
        channels("brand", "INTERSECT", "INTERSECT"),
        channels("brand", "EXCEPT"),
        f"SELECT sum(amount) FROM ({channels('amount', 'UNION', 'UNION')})",
    ],
)
def test_answers_are_plain_sqls(shop, sql):
    db, plain = shop
    assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall(), slack=1e-4) == ([], [])


def test_one_person_cannot_decide_an_intersection(shop, tmp_path):
    with database.connect(tmp_path, POLICY, tables((99, 11, 0, 0, 1), (99, 11, 0, 1, 1))) as other:
        assert assert_private(shop[0], other, channels("brand", "INTERSECT")).status == "answered"


def test_an_intersection_of_values_that_are_not_public_is_refused(shop):
    with pytest.raises(hushql.QueryRefused, match="different people"):
        shop[0].explain(channels("amount", "INTERSECT"), 1)


def test_two_uses_of_groups_share_one_release_of_the_keys_that_they_want(shop):
    plan = shop[0].explain(YEARS, 1)
    assert sum(step.startswith("Release") for step in plan.steps) == 1
    assert "year: 2 public keys" in str(plan)


def test_inner_groups_that_are_too_many_to_list_are_discovered(shop):
    assert "discovered" in str(shop[0].explain(PAIRS, 1))


def test_a_limit_on_private_rows_that_were_joined_to_groups_is_refused(shop):
    sql = f"""SELECT person FROM {ROWS} JOIN (SELECT brand, avg(amount) AS mean FROM {ROWS} GROUP BY 1) USING (brand)
    WHERE amount > mean LIMIT 3"""
    with pytest.raises(hushql.QueryRefused, match="lists individuals"):
        shop[0].explain(sql, 1)
