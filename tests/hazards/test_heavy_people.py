"""However many rows or keys one person has, and however a query reaches them, they count as one person."""

import numpy as np
import pyarrow as pa
import pytest

from tests.hazards.world import ODD, POLICY, TABLES, answer, assert_same, odd_rows
from tests.support.effort import THOROUGH

MANY = 10_000
NEW_KEYS = range(10**6, 10**6 + MANY)


@pytest.fixture(scope="module")
def busy(world):
    return world.plus(
        orders=odd_rows("orders", MANY, order_id=NEW_KEYS, kind=[None, *range(1, MANY)]),
        items=odd_rows("items", MANY, order_id=NEW_KEYS),
    )


@pytest.mark.parametrize(
    "rows",
    [
        "people JOIN orders ON person = id",
        "people, orders WHERE person = id",
        "people JOIN orders ON person = id JOIN items USING (order_id)",
        "items",
        "orders WHERE person IN (SELECT id FROM people)",
        "people WHERE id IN (SELECT person FROM orders)",
        "orders WHERE person NOT IN (SELECT id FROM people WHERE n > 0)",
        "orders WHERE EXISTS (SELECT 1 FROM people WHERE id = person)",
        "people WHERE NOT EXISTS (SELECT 1 FROM orders WHERE id = person)",
        "orders LEFT JOIN people ON id = person AND n > 0 WHERE id IS NULL",
        "people FULL JOIN orders ON id = person",
    ],
)
def test_ten_thousand_rows_reached_through_their_owner_are_bounded(db, busy, rows):
    assert_same(db, busy, f"SELECT COUNT(*) FROM {rows}")


@pytest.mark.parametrize(
    "rows",
    [
        "people JOIN orders ON kind = n",
        "people, orders",
        "people WHERE n IN (SELECT kind FROM orders)",
        "people WHERE n NOT IN (SELECT kind FROM orders)",
        f"people WHERE n NOT IN (SELECT n FROM people WHERE id = {ODD})",
        "people WHERE EXISTS (SELECT 1 FROM orders WHERE kind = n)",
        "people LEFT JOIN orders ON kind = n WHERE person IS NULL",
        "shops WHERE shop NOT IN (SELECT kind FROM orders)",
    ],
)
def test_rows_that_one_person_could_switch_for_everyone_are_refused(db, busy, rows):
    assert_same(db, busy, f"SELECT COUNT(*) FROM {rows}", "QueryRefused")


def test_public_rows_that_one_person_could_match_are_decided_from_a_release(db, busy):
    assert_same(db, busy, "SELECT COUNT(*) FROM shops LEFT JOIN orders ON kind = shop WHERE person IS NULL")


@pytest.fixture(scope="module", params=["reuses keys", "repeats a row"])
def impostor(request, world):
    if request.param == "reuses keys":
        return world.plus(orders=odd_rows("orders", 1000, order_id=range(1000)))
    return world.plus(people=odd_rows("people", MANY), orders=odd_rows("orders", order_id=-1))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*), SUM(score), COUNT(DISTINCT id) FROM people",
        "SELECT COUNT(*) FROM people JOIN orders ON person = id",
        "SELECT SUM(quantity) FROM items",
        "SELECT COUNT(*), COUNT(DISTINCT order_id) FROM orders JOIN items USING (order_id)",
        "SELECT AVG(total) FROM (SELECT SUM(quantity) AS total FROM items GROUP BY order_id)",
        "SELECT COUNT(*) FROM items a JOIN items b USING (order_id)",
    ],
)
def test_a_false_unique_key_does_not_weaken_the_guarantee(db, impostor, sql):
    assert_same(db, impostor, sql)


def test_a_person_with_a_huge_number_of_group_keys_is_bounded(world, db):
    count = 3_000_000 if THOROUGH else 300_000
    other = world.plus(orders=odd_rows("orders", count, order_id=-1, kind=np.arange(count)))
    assert_same(db, other, "SELECT kind, COUNT(*), SUM(amount) FROM orders GROUP BY kind")


def test_a_person_who_saturates_every_group_is_bounded(world, db):
    signs = [(-1) ** i for i in range(500)] * 4
    rows = odd_rows("people", 2000, shop=list(range(500)) * 4, x=[1e308 * s for s in signs], n=2**63 - 1)
    assert_same(db, world.plus(people=rows), "SELECT shop, SUM(x), SUM(n), AVG(x) FROM people GROUP BY shop")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT COUNT(*) FROM (SELECT order_id AS person FROM orders)",
        "SELECT COUNT(*) FROM (SELECT order_id AS id, order_id AS person FROM orders) GROUP BY id > 0",
        "SELECT COUNT(DISTINCT person) FROM (SELECT order_id FROM orders) AS t(person)",
    ],
)
def test_renaming_a_column_to_the_units_name_does_not_change_the_owner(db, busy, sql):
    assert_same(db, busy, sql)


def test_a_renamed_column_does_not_make_a_join_stay_within_one_person(db, busy):
    sql = "SELECT COUNT(*) FROM people JOIN (SELECT kind AS person FROM orders) ON person = id"
    assert_same(db, busy, sql, "QueryRefused")


@pytest.mark.parametrize("kinds", [range(4, 4 + MANY), [4] * MANY], ids=["many keys", "one key"])
def test_keys_that_only_one_person_has_do_not_appear(world, kinds):
    """By design a wrong key appears about once in a million releases."""
    other = world.plus(orders=odd_rows("orders", MANY, order_id=NEW_KEYS, kind=kinds))
    rows = other.query("SELECT kind, COUNT(*) FROM orders GROUP BY kind ORDER BY kind", 2).rows
    assert [kind for kind, _ in rows] == [0, 1, 2, 3]


def test_a_person_who_holds_everyones_values_cannot_take_them_from_a_distinct_count(world, db):
    other = world.plus(orders=odd_rows("orders", MANY, order_id=NEW_KEYS, kind=range(MANY)))
    rows = "(SELECT amount, CASE WHEN person = 7777 THEN kind ELSE order_id END AS code FROM orders)"
    assert_same(db, other, f"SELECT COUNT(DISTINCT code) FROM {rows}")
    assert_same(db, other, f"SELECT amount, COUNT(DISTINCT code) FROM {rows} GROUP BY amount")
    assert answer(other, f"SELECT COUNT(DISTINCT code) FROM {rows}") == [[MANY]]


def test_a_parent_who_adopts_dangling_rows_takes_nothing_from_anyone(world):
    dangling = odd_rows("items", MANY, order_id=-1)
    tables = TABLES | {"items": pa.concat_tables([TABLES["items"], dangling])}
    policy = POLICY.replace("[tables.items]", '[tables.items]\nmissing_unit = "row"')
    added = {"people": odd_rows("people"), "orders": odd_rows("orders", order_id=-1)}
    adopted = tables | {name: pa.concat_tables([tables[name], rows]) for name, rows in added.items()}
    assert_same(world.holding(tables, policy), world.holding(adopted, policy), "SELECT COUNT(*) FROM items")
