"""A unit or link of several columns works wherever one of a single column does."""

import pytest

import hushql
from hushql.server.http.bodies import schema_body
from tests.support import database, tenants
from tests.support.agreement import unmatched
from tests.support.neighbours import assert_private

BY_ORDER = "l.tenant_id = o.tenant_id AND l.order_id = o.id"
BY_USER = "o.tenant_id = u.tenant_id AND o.user_id = u.id"
PER_USER = "(SELECT tenant_id, user_id, count(*) n FROM orders WHERE {} GROUP BY 1, 2)"
QUERIES = [
    "SELECT sum(quantity) FROM lines",
    f"SELECT o.tenant_id, sum(quantity * total) FROM lines l, orders o WHERE {BY_ORDER} GROUP BY 1",
    f"SELECT count(*), count(quantity) FROM orders o LEFT JOIN lines l ON {BY_ORDER}",
    f"SELECT count(*), count(age) FROM users u FULL JOIN orders o ON {BY_USER} AND total > 20",
    f"SELECT count(*) FROM users u WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE {BY_USER})",
    f"SELECT sum((SELECT max(total) FROM orders o WHERE {BY_USER})) FROM users u",
    f"SELECT count(*) FROM users u WHERE age < (SELECT sum(total) FROM orders o WHERE {BY_USER} AND total > age)",
    "SELECT count(*) FROM users WHERE (tenant_id, id) IN (SELECT tenant_id, user_id FROM orders WHERE total > 30)",
    "SELECT count(*) FROM lines a JOIN lines b USING (tenant_id, order_id)",
    "SELECT count(*) FROM (SELECT DISTINCT tenant_id, user_id FROM orders)",
    "SELECT count(DISTINCT user_id) FROM orders",
    "SELECT count(DISTINCT user_id) FROM orders WHERE tenant_id = 11",
    "SELECT avg(n * n) FROM (SELECT count(*) n FROM orders WHERE tenant_id = 1 GROUP BY user_id)",
    "SELECT avg(n * n) FROM (SELECT count(*) n FROM lines GROUP BY order_id, tenant_id)",
    "SELECT sum(age) FROM users u JOIN orders o ON u.id = o.user_id WHERE u.tenant_id = 1 AND o.tenant_id = 1",
    """SELECT sum(total) FROM (SELECT total, row_number() OVER (PARTITION BY tenant_id, user_id ORDER BY id) r
    FROM orders) WHERE r = 1""",
    f"""SELECT count(*) FROM (SELECT tenant_id, user_id FROM {PER_USER.format("total < 15")} a
    FULL JOIN {PER_USER.format("total > 25")} b USING (tenant_id, user_id) GROUP BY 1, 2)""",
    """SELECT sum(n * n) FROM (SELECT count(*) n FROM (SELECT tenant_id, id FROM users
    UNION ALL SELECT tenant_id, user_id FROM orders) GROUP BY tenant_id, id)""",
    "SELECT count(*) FROM (SELECT tenant_id, id FROM users UNION SELECT id, tenant_id FROM users)",
    "SELECT count(*) FROM (SELECT tenant_id, user_id FROM orders UNION SELECT id, tenant_id FROM users)",
]
# This person's orders repeat other people's keys, in both tenants.
ODD = {
    "users": [(1, 77, 99)],
    "orders": [(1, i, 77, 500) for i in range(1, 90)],
    "lines": [(1, 31 + i % 50, 99) for i in range(500)],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tenants")


@pytest.fixture(scope="module")
def db(folder):
    with database.connect(folder, tenants.POLICY, tenants.tables()) as session:
        yield session


@pytest.fixture(scope="module")
def neighbour(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("odd"), tenants.POLICY, tenants.tables(**ODD)) as session:
        yield session


@pytest.mark.parametrize("sql", QUERIES)
def test_a_query_is_answered_as_plain_sql_and_privately(db, neighbour, folder, sql):
    with database.plain(folder) as plain:
        assert unmatched(db.query(sql, 1e9, mechanism="clip").rows, plain.execute(sql).fetchall()) == ([], [])
    assert assert_private(db, neighbour, sql).status == "answered"


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("SELECT count(*) FROM lines l JOIN orders o ON l.order_id = o.id", "Add .*tenant_id"),
        ("SELECT count(*) FROM users u JOIN orders o USING (tenant_id)", r"Add `\S*id = \S*user_id`"),
        (
            "SELECT count(*) FROM users u JOIN orders o ON u.id = o.user_id WHERE u.tenant_id = 1 AND o.tenant_id = 11",
            "Add .*tenant_id",
        ),
        ("SELECT tenant_id, user_id, count(*) FROM orders GROUP BY 1, 2", "lists individuals"),
    ],
)
def test_part_of_a_key_is_not_the_key(db, sql, advice):
    with pytest.raises(hushql.QueryRefused, match=advice):
        db.query(sql, 1)


def test_a_row_with_part_of_its_key_missing_owns_itself_or_is_left_out(tmp_path):
    rows = tenants.tables(orders=[(1, 90, None, 1), (1, 91, None, 1)], lines=[(None, 1, 1), (1, None, 1), (1, 90, 1)])
    kept = tenants.POLICY.replace("belongs_to", 'missing_unit = "row"\nbelongs_to')
    for policy, counts in ((tenants.POLICY, [60, 140]), (kept, [62, 143])):
        with database.connect(tmp_path, policy, rows) as db:
            sql = "SELECT (SELECT count(*) FROM orders), (SELECT count(*) FROM lines)"
            assert db.query(sql, 1e9).rows == [counts]
            figures = db.evaluate(sql, 1e9, runs=2, mechanism="clip").mechanisms["clip"]
            assert figures["median_relative_error"] < 1e-4


def test_check_holds_the_whole_key_against_the_data(db, tmp_path):
    assert db.check() == []
    rows = tenants.tables(orders=[(1, 1, 2, 0)], lines=[(2, 1, 0), (1, None, 0)])
    with database.connect(tmp_path, tenants.POLICY, rows) as broken:
        assert [(each.column, each.problem, each.count, each.example) for each in broken.check()] == [
            ("tenant_id, id", "rows that share a unique key", 2, "1, 1"),
            ("tenant_id, order_id", "rows with no owner", 1, "0"),
            ("tenant_id, order_id", "links to no row of orders(tenant_id, id)", 1, "2, 1"),
        ]


@pytest.mark.parametrize("whom", ["11,4", "id = 4, tenant_id = 11", [(11, 4)], "orders.user_id=4,orders.tenant_id=11"])
def test_the_audit_removes_a_person_by_all_their_columns(db, whom):
    found = db.audit("SELECT sum(total) FROM orders", 1, runs=100, remove=whom)
    assert [(each.unit, each.violated) for each in found.comparisons] == [("tenant_id = 11, id = 4", False)]


def test_the_audit_finds_its_own_neighbours_and_says_how_to_name_one(db):
    found = db.audit("SELECT sum(quantity) FROM lines", 1, runs=100, neighbours="heaviest,added")
    assert [("tenant_id = " in each.unit, each.violated) for each in found.comparisons] == [(True, False)] * 2
    with pytest.raises(hushql.Error, match="identifier as TENANT_ID,ID"):
        db.audit("SELECT sum(quantity) FROM lines", 1, runs=100, remove="3")


def test_the_schema_shows_every_column_of_a_key(db):
    users, _, lines = schema_body(db.tables())["tables"]
    assert users["unit"] == ["tenant_id", "id"]
    assert lines["belongs_to"] == {"tenant_id": "orders.tenant_id", "order_id": "orders.id"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (', tenant_id = "orders.tenant_id"', "", 'add an entry that points to "orders.tenant_id"'),
        ('"orders.tenant_id"', '"users.tenant_id"', "has 2 links"),
        ('"orders.tenant_id"', '"orders.id"', "has 2 links"),
        ('"orders.id"', '"orders.total"', r'add \["total", "tenant_id"\] to `unique`'),
        ('unit = ["tenant_id", "id"]', 'unit = ["id", "ID"]', "lists a column twice"),
        ('unit = ["tenant_id", "id"]', "unit = []", "a list of columns"),
        ('belongs_to = { user_id = "users.id", tenant_id = "users.tenant_id" }', 'unit = "user_id"', "same number"),
        (
            'belongs_to = { user_id = "users.id", tenant_id = "users.tenant_id" }',
            'unit = ["user_id", "tenant_id"]',
            "same order",
        ),
    ],
)
def test_a_mistake_in_a_key_is_named(tmp_path, old, new, message):
    with pytest.raises(hushql.PolicyError, match=message):
        database.connect(tmp_path, tenants.POLICY.replace(old, new), tenants.tables())


def test_the_two_zeros_of_a_float_are_one_person(tmp_path):
    policy, sql = '[tables.t]\nunit = ["a", "b"]\n', "SELECT count(*) FROM (SELECT a, b FROM t GROUP BY a, b)"
    with database.connect(tmp_path, policy, {"t": {"a": [0.0, -0.0, 0.5], "b": [1, 1, 1]}}) as db:
        assert db.query(sql, 1e9).rows == [[2]]


def test_a_link_may_point_to_a_column_that_never_repeats_but_can_be_null(tmp_path):
    policy = """[tables.cards]\nunit = "who"\ncolumns.code.max_frequency = 1
        [tables.swipes]\nbelongs_to = { card = "cards.code" }"""
    rows = {"cards": {"who": [1, 2, 3, 4], "code": [7, 8, None, None]}, "swipes": {"card": [7, 7, 8]}}
    with database.connect(tmp_path, policy, rows) as db:
        assert db.query("SELECT sum(who) FROM swipes JOIN cards ON card = code", 1e9).rows == [[4]]
        assert db.query("SELECT count(*) FROM (SELECT DISTINCT code FROM cards)", 1e9).rows == [[3]]
        assert db.check() == []
