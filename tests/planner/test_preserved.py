"""Public tables whose rows are kept whether or not private rows match them."""

import datetime as dt

import pytest

import hushql
from tests.support import database
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private, observe

POLICY = """
[tables.orders]
unit = "person"
unique = ["id"]
columns.status.values = ["open", "paid"]
[tables.items]
belongs_to = { order_id = "orders.id" }
unique = ["id"]
[tables.products]
public = true
unique = ["id"]
[tables.days]
public = true
"""
START = dt.date(2025, 1, 1)
PRODUCTS = [(i, ["tea", "jam", "oil", None][i % 4] if i < 11 else "new", 1 + i) for i in range(13)]
ORDERS = [(i, i % 150, START + dt.timedelta(i % 4 * 2), ["open", "paid"][i % 3 > 0]) for i in range(300)]
ITEMS = [(i, i % 300, i % 7, None if i % 11 == 0 else 1 + i % 5) for i in range(600)]

SOLD = "products p LEFT JOIN items i ON i.product = p.id"
WITH_ORDERS = f"{SOLD} LEFT JOIN orders o ON o.id = i.order_id"
DAILY = "days d LEFT JOIN (SELECT day, count(*) AS n FROM orders GROUP BY day) t ON t.day = d.moment"
CALENDAR = "SELECT moment, count(o.id) AS n FROM days LEFT JOIN orders o ON o.day = moment GROUP BY 1 ORDER BY 1"
BY_CATEGORY = f"SELECT category, count(i.id), coalesce(sum(quantity * price), 0) FROM {SOLD} GROUP BY 1"
ALL_ROWS = f"SELECT category, count(*), sum(price), avg(coalesce(quantity, 0)) FROM {SOLD} GROUP BY 1"
BY_STATUS = f"SELECT category, status, count(*) FROM {WITH_ORDERS} GROUP BY 1, 2"
NEVER_SOLD = f"SELECT p.id FROM {SOLD} WHERE i.id IS NULL"
ANSWERED = [
    BY_CATEGORY,
    ALL_ROWS,
    NEVER_SOLD,
    CALENDAR,
    f"SELECT count(*), count(i.id) FROM {SOLD}",
    f"SELECT p.id, count(*), sum(price) FROM {SOLD} GROUP BY 1",
    f"SELECT category, count(DISTINCT p.id), max(price), count(DISTINCT product) FROM {SOLD} GROUP BY 1",
    f"SELECT category, sum(quantity), avg(quantity), min(coalesce(quantity, 0)) FROM {SOLD} GROUP BY 1",
    "SELECT category, count(quantity) FROM items i RIGHT JOIN products p ON product = p.id GROUP BY 1",
    f"SELECT category, count(i.id), count(*) FROM {SOLD} AND price > 3 AND quantity > 4 WHERE price < 13 GROUP BY 1",
    f"SELECT category, count(DISTINCT person) FROM {WITH_ORDERS} AND status = 'paid' GROUP BY 1",
    BY_STATUS,
    f"SELECT count(*) FROM {SOLD} JOIN orders o ON o.id = i.order_id",
    f"SELECT avg(n) FROM (SELECT count(*) AS n FROM {WITH_ORDERS} WHERE status = 'paid' GROUP BY person)",
    f"SELECT count(*), sum(price) FROM {SOLD} WHERE quantity > 3 OR quantity IS NULL",
    f"SELECT category, count(*) FROM {WITH_ORDERS} WHERE i.product IS NULL GROUP BY 1",
    f"SELECT p.id, count(i.id) AS n FROM {SOLD} GROUP BY 1 ORDER BY n, 1 LIMIT 7",
    f"SELECT p.id, count(i.id) AS n FROM {SOLD} GROUP BY 1 ORDER BY n DESC, 1 LIMIT 9",
    f"SELECT p.id FROM {SOLD} GROUP BY 1 HAVING count(i.id) = 0",
    f"SELECT avg(n) FROM (SELECT count(i.id) AS n FROM {SOLD} GROUP BY p.id)",
    f"SELECT category, grouping(category), count(i.id) FROM {SOLD} GROUP BY ROLLUP (category)",
    "SELECT id FROM products p WHERE NOT EXISTS (SELECT 1 FROM items WHERE product = p.id AND quantity > price)",
    "SELECT count(*) FROM products WHERE id IN (SELECT product FROM items)",
    "SELECT id FROM products WHERE id NOT IN (SELECT product FROM items WHERE product IS NOT NULL)",
    "SELECT id FROM products EXCEPT SELECT product FROM items",
    "SELECT moment, count(*) FROM days LEFT JOIN orders ON day <= moment AND status = 'open' GROUP BY 1",
    f"SELECT moment, n FROM {DAILY}",
    f"SELECT moment, sum(coalesce(n, 0)) OVER (ORDER BY moment) FROM {DAILY}",
    f"SELECT count(n), avg(n) FROM {DAILY}",
    f"SELECT moment FROM {DAILY} WHERE n IS NULL",
]


def tables(orders=(), items=()):
    def columns(rows, *names):
        return dict(zip(names, zip(*rows, strict=True), strict=True))

    return {
        "products": columns(PRODUCTS, "id", "category", "price"),
        "orders": columns([*ORDERS, *orders], "id", "person", "day", "status"),
        "items": columns([*ITEMS, *items], "id", "order_id", "product", "quantity"),
        "days": {"moment": [dt.datetime(2025, 1, day) for day in range(1, 11)]},
    }


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with database.connect(folder, POLICY, tables()) as db, database.plain(folder) as plain:
        yield db, plain


@pytest.mark.parametrize("sql", ANSWERED)
def test_answers_are_plain_sqls(shop, sql):
    db, plain = shop
    assert unmatched(db.query(sql, 1e9).rows, plain.execute(sql).fetchall(), slack=1e-4) == ([], [])


def test_the_only_buyer_of_a_product_is_hidden(shop, tmp_path):
    alone = tables([(999, 999, START + dt.timedelta(1), "paid")], [(1000 + i, 999, 7 + i % 6, 9) for i in range(60)])
    with database.connect(tmp_path, POLICY, alone) as other:
        for sql in (BY_CATEGORY, ALL_ROWS, NEVER_SOLD, CALENDAR):
            assert assert_private(shop[0], other, sql).status == "answered"


@pytest.mark.parametrize("sql", [CALENDAR, f"SELECT moment, coalesce(n, 0) FROM {DAILY} ORDER BY 1"])
def test_small_days_are_neither_discovered_nor_left_out_nor_put_last(shop, sql):
    assert "discovered" not in str(shop[0].explain(sql, 1))
    result = shop[0].query(f"{sql} LIMIT 4", 1)
    assert [moment.day for moment, _ in result.rows] == [1, 2, 3, 4]
    assert not any("treated as absent" in note or "no match" in note for note in result.notes)


def test_a_small_group_with_a_null_key_is_measured_and_not_taken_for_empty(shop):
    """The noise is replaced by fixed outputs, so the group never passes for one that clearly has rows."""
    rows = f"{SOLD} AND price <> 4"
    sql = f"SELECT category, count(i.id), sum(quantity) FROM {rows} GROUP BY 1 ORDER BY 1 NULLS FIRST"
    report = observe(shop[0], {"parts": sql, "whole": f"SELECT count(i.id) FROM {rows}"}, 1).result
    for result in (observe(shop[0], sql, 1).result, report["answers"]["parts"]):
        assert result["rows"][0][0] is None
        assert result["noisy"][0]


@pytest.mark.parametrize("condition", ["", "AND price > 11"])
def test_a_top_list_has_room_for_every_public_row(shop, condition):
    sql = f"SELECT p.id, count(i.id) AS n FROM {SOLD} {condition} GROUP BY 1 ORDER BY n DESC LIMIT 20"
    assert sorted(row[0] for row in shop[0].query(sql, 1).rows) == list(range(13))


@pytest.mark.parametrize(
    ("sql", "has_note"), [(BY_CATEGORY, False), (ANSWERED[5], False), (ALL_ROWS, True), (NEVER_SOLD, True)]
)
def test_a_note_says_when_noise_decides_which_rows_have_a_match(shop, sql, has_note):
    assert any("no match" in note for note in shop[0].explain(sql, 1).notes) == has_note


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (f"SELECT median(price) FROM {SOLD}", "depends on which public rows have no match"),
        (f"SELECT category, quantity FROM {SOLD}", "keeps a public row"),
        ("SELECT id FROM products WHERE id NOT IN (SELECT product FROM items)", "Use EXISTS or NOT EXISTS"),
        ("SELECT id FROM products p WHERE EXISTS (SELECT 1 FROM orders WHERE person = p.id)", "anyone at all"),
    ],
)
def test_what_has_no_such_form_is_refused(shop, sql, words):
    with pytest.raises(hushql.QueryRefused, match=words):
        shop[0].explain(sql, 1)
