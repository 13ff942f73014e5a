"""The neighbours that an audit makes differ by exactly one unit."""

from functools import partial

import pytest

import hushql
from hushql.algebra.tables import rows_of
from hushql.owner.audit.suspects import KINDS, Suspects
from tests.support import database

POLICY = """
[tables.people]
unit = "id"
[tables.orders]
belongs_to = { buyer = "people.id" }
unique = ["number"]
[tables.items]
belongs_to = { number = "orders.number" }
[tables.survey]
row_level = true
"""
TABLES = {
    "people": {"id": ["ann", "bo", "cy", "di=x"]},
    # Order 3 is both Bo's and Cy's.
    "orders": {"number": [1, 2, 3, 3, 4, 5], "buyer": ["ann", "ann", "bo", "cy", "cy", "di=x"]},
    "items": {
        "number": [1, 1, 2, 2, 3, 4, 5, None],
        "price": [1, 1, 1, 1, 2, -90, 3, 7],
        "kind": ["a", "a", "a", "a", "a", "a", "z", "y"],
    },
    "survey": {"age": [30, 90, 90, None], "name": ["p", "q", "r", "s"]},
}
SALES = "SELECT kind, sum(price) FROM items GROUP BY kind"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("data"), POLICY, TABLES) as opened:
        yield opened


def suspects(db, sql):
    return Suspects(db._plan(sql, 1, 0, "auto", False).requests, db._engine.catalog, partial(db._engine.run))


def column(db, variant, table, name):
    scan, columns = db._engine.catalog.scan(table, name)
    rows = rows_of(db._engine.run(variant.applied(scan, db._engine.catalog)), columns)
    return sorted((value for (value,) in rows), key=str)


def test_each_kind_of_neighbour_is_the_right_person(db):
    found = {kind: suspects(db, SALES).pairs([kind])[0].unit for kind in KINDS}
    assert found == {
        "heaviest": "id = ann",
        "typical": "id = di=x",
        "rarest": "id = di=x",
        "extreme": "id = cy",
        "added": "a much heavier copy of id = ann",
    }


def test_a_person_leaves_with_all_their_rows_but_not_with_shared_ones(db):
    without = suspects(db, SALES).named("cy").absent
    assert column(db, without, "people", "id") == ["ann", "bo", "di=x"]
    assert column(db, without, "orders", "number") == [1, 2, 3, 5]
    assert column(db, without, "items", "price") == [1, 1, 1, 1, 2, 3, 7]
    assert len(column(db, without, "survey", "age")) == 4


def test_an_added_person_is_heavy_and_nobody_else_changes(db):
    [pair] = suspects(db, SALES).pairs(["added"])
    assert column(db, pair.absent, "items", "price") == [-90, 2, 3, 7]
    assert column(db, pair.present, "items", "price") == [-90, *[1000] * 400, 2, 3, 7]


def test_only_one_of_two_equal_rows_is_removed(db):
    [pair] = suspects(db, "SELECT sum(age) FROM survey").pairs(["extreme"])
    assert pair.unit == "a row of survey with age = 90"
    assert column(db, pair.absent, "survey", "age") == [30, 90, None]


@pytest.mark.parametrize(
    ("sql", "name", "unit"),
    [
        (SALES, "di=x", "id = di=x"),
        (SALES, "items.PRICE = -90", "id = cy"),
        ("SELECT count(age) FROM survey", "name=s", "a row of survey with age = None"),
        ("SELECT count(*) FROM survey", "age=30", "a row of survey"),
    ],
)
def test_the_owner_can_name_whom_to_remove(db, sql, name, unit):
    assert [each.unit for each in db.audit(sql, 1, runs=100, remove=name).comparisons] == [unit]


@pytest.mark.parametrize(
    ("sql", "options", "message"),
    [
        (SALES, {"remove": "'; --"}, "have no unit"),
        (SALES, {"remove": "price=x"}, "have no unit"),
        (SALES, {"neighbours": "fattest"}, "one or more of heaviest"),
        ("SELECT count(*) FROM items WHERE price > 100", {}, "no unit's rows reach it"),
        ("SELECT 1", {}, "nothing to audit"),
        ("SELECT number FROM items", {}, "Refused"),
    ],
)
def test_what_cannot_be_audited_is_explained(db, sql, options, message):
    with pytest.raises(hushql.Error, match=message):
        db.audit(sql, 1, runs=100, **options)
