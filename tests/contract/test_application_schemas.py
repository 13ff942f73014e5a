"""From `init --unit` alone, views, cycles, partitions and several schemas are linked so that joins agree."""

import json
from pathlib import Path

import pytest

from tests.cli import conftest as commands
from tests.contract import test_declared_keys as keys
from tests.contract.test_declared_keys import checked, tables

pytestmark = pytest.mark.xdist_group("postgres")
run, create = commands.run, keys.create

SHOP = """
CREATE TABLE users (id int PRIMARY KEY, email text NOT NULL UNIQUE, mentor int REFERENCES users (id));
CREATE TABLE orders (id int PRIMARY KEY, changed_by int REFERENCES users (id), seller int REFERENCES users (id),
    buyer int REFERENCES users (id));
CREATE TABLE lines (id int PRIMARY KEY, order_id int REFERENCES orders (id), user_id int REFERENCES users (id));
INSERT INTO users SELECT i, 'u' || i, NULL FROM generate_series(1, 20) s(i);
INSERT INTO orders SELECT id + 100, 1, 21 - id, id FROM users;
INSERT INTO lines SELECT id * 10 + i, id, buyer FROM orders, generate_series(1, 2) s(i);
"""


def answer(run, sql):
    done = run("query", sql, "--epsilon", 1e9, "--format", "json")
    assert done.status == 0, done.err
    return json.loads(done.out)["rows"]


def links():
    return {name: table.get("belongs_to") for name, table in tables().items()}


def test_a_view_is_linked_as_its_base_table_is(create, run):
    views = """CREATE VIEW active AS SELECT * FROM users WHERE id > 5;
    CREATE VIEW named (mail, number) AS WITH a AS (SELECT email, id FROM active) SELECT * FROM a;
    CREATE VIEW sales AS SELECT u.id AS vendor, o.id AS sale, o.buyer AS whose
    FROM users u JOIN orders o ON seller = u.id;
    CREATE VIEW sellers AS SELECT seller, id FROM orders;
    CREATE VIEW spent AS SELECT buyer, count(*) AS n
    FROM (SELECT buyer FROM orders UNION ALL SELECT user_id FROM lines) b
    GROUP BY 1; CREATE VIEW total AS SELECT count(*) AS n FROM orders"""
    done = run("init", create(SHOP + views), "--unit", "users.id", "--epsilon", "1e10")
    assert links() == {
        **{"users": None, "orders": {"buyer": "users.id"}, "lines": {"user_id": "users.id"}},
        **{"active": {"id": "users.id"}, "named": {"number": "users.id"}, "sales": {"whose": "users.id"}},
        **{"sellers": {"id": "orders.id"}, "spent": {"buyer": "users.id"}},
    }
    assert ("lead from total to people" in done.out, "# public" in Path("hushql.toml").read_text()) == (True, False)
    sql = """SELECT count(*) FROM active a JOIN orders o ON o.buyer = a.id JOIN lines l ON l.order_id = o.id
        JOIN sales s ON s.sale = l.order_id JOIN sellers v ON v.id = o.id"""
    assert (answer(run, sql), checked(run)[:2]) == ([[30]], (0, []))


def test_init_says_which_way_it_took_and_why(create, run):
    more = """CREATE TABLE parcels (id int PRIMARY KEY, line int REFERENCES lines (id),
    user_id int REFERENCES users (id));
    CREATE TABLE scans (parcel int REFERENCES parcels (id), approved_by int REFERENCES users (id));
    CREATE TABLE gifts (friend int REFERENCES users (id), line int REFERENCES lines (id));
    INSERT INTO parcels SELECT id, id, CASE WHEN id % 20 > 1 THEN user_id END FROM lines;
    INSERT INTO scans SELECT id, 1 FROM parcels; INSERT INTO gifts SELECT NULL, id FROM lines"""
    done = run("init", create(SHOP + more), "--unit", "users.id", "--epsilon", "1e10")
    said = {line.split()[0]: line for line in done.out.splitlines() if " goes by " in line}
    reasons = {
        "orders": "by buyer to users. It could also go by seller, changed_by.",
        "lines": "shorter than the way by order_id",
        "parcels": "by line to lines, then users. It could also go by user_id, but that is NULL in some rows",
        "scans": "by parcel to parcels, then lines, then users. It could also go by approved_by",
        "gifts": "friend is NULL in most rows",
    }
    assert {name: reason for name, reason in reasons.items() if reason not in said[name]} == {}
    sql = """SELECT count(*) FROM users u JOIN orders o ON o.buyer = u.id JOIN lines l ON l.order_id = o.id
        JOIN parcels p ON p.line = l.id JOIN scans s ON s.parcel = p.id"""
    assert answer(run, sql) == [[40]]


@pytest.mark.parametrize("create", ["sqlite"], indirect=True)
def test_rows_are_not_given_to_the_owner_of_their_tenant_or_product(create, run):
    sql = """CREATE TABLE tenants (id int PRIMARY KEY, owner_id REFERENCES users);
    CREATE TABLE users (id int PRIMARY KEY, tenant_id REFERENCES tenants);
    CREATE TABLE products (id int PRIMARY KEY, created_by REFERENCES users);
    CREATE TABLE orders (tenant_id REFERENCES tenants, id int PRIMARY KEY, user_id REFERENCES users);
    CREATE TABLE lines (id int PRIMARY KEY, product_id REFERENCES products, order_id REFERENCES orders);
    CREATE TABLE refunds (tenant_id REFERENCES tenants, line_id REFERENCES lines);
    INSERT INTO tenants VALUES (1, 1); INSERT INTO products VALUES (1, 1);
    INSERT INTO users SELECT i, 1 FROM generate_series(1, 9) s(i); INSERT INTO orders SELECT 1, id, id FROM users;
    INSERT INTO lines SELECT id, 1, id FROM orders; INSERT INTO refunds SELECT 1, id FROM lines"""
    assert "tenant_id leads to a row that people share" in run("init", create(sql), "--unit", "users.id").out
    assert (links()["lines"], links()["refunds"]) == ({"order_id": "orders.id"}, {"line_id": "lines.id"})


@pytest.mark.parametrize("create", ["duckdb", "postgres"], indirect=True)
def test_keys_of_bytes_can_be_followed(create, run):
    sql = """CREATE TABLE users (id bytea PRIMARY KEY, photo bytea);
    CREATE TABLE posts (who bytea REFERENCES users (id));
    INSERT INTO users VALUES ('a', NULL), ('b', NULL); INSERT INTO posts VALUES ('a'), ('a'), ('b')"""
    run("init", create(sql), "--unit", "users.id", "--epsilon", "1e10")
    assert tables()["users"]["columns"] == {"id": {"type": "text"}}
    assert answer(run, "SELECT count(*) FROM users JOIN posts ON who = id") == [[3]]


def test_a_row_that_only_one_person_refers_to_is_theirs(create, run):
    sql = """CREATE TABLE logins (id int PRIMARY KEY); CREATE TABLE towns (id int PRIMARY KEY);
    CREATE TABLE people (id int PRIMARY KEY, login int UNIQUE REFERENCES logins (id), town int REFERENCES towns (id));
    CREATE TABLE visits (login int REFERENCES logins (id))"""
    assert "give --public towns\n" in run("init", create(sql), "--unit", "people.id").out
    assert links() == {"people": None, "logins": {"id": "people.login"}, "visits": {"login": "logins.id"}}


@pytest.mark.parametrize("create", ["postgres", "sqlite"], indirect=True)
def test_foreign_keys_in_a_cycle_give_links_without_one(create, run, request):
    cycles = [
        ("users", "team", "teams"),
        ("teams", "lead", "users"),
        ("a", "b", "b"),
        ("b", "a", "a"),
        ("b", "t", "teams"),
    ]
    sql = "".join(f"CREATE TABLE {name} (id int PRIMARY KEY);" for name in ("users", "teams", "a", "b"))
    sql += "".join(
        f"ALTER TABLE {child} ADD {column} int REFERENCES {parent} (id);" for child, column, parent in cycles
    )
    assert run("init", create(sql), "--unit", "users.id").status == 0
    assert links() == {"users": None, "teams": {"lead": "users.id"}, "b": {"t": "teams.id"}, "a": {"b": "b.id"}}


@pytest.mark.parametrize("create", ["postgres"], indirect=True)
def test_schemas_partitions_uuids_and_names_in_mixed_case(create, run):
    sql = """CREATE SCHEMA "Auth"; CREATE SCHEMA log; GRANT USAGE ON SCHEMA "Auth", log TO reader;
    CREATE TABLE "Auth"."User" ("Id" uuid PRIMARY KEY);
    CREATE TABLE "User" ("authId" uuid UNIQUE REFERENCES "Auth"."User");
    CREATE TABLE "Sales Order" (id int, day date, "userId" uuid REFERENCES "User" ("authId"), term interval,
        PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF "Sales Order" FOR VALUES FROM (MINVALUE) TO ('2024-01-10');
    CREATE TABLE late PARTITION OF "Sales Order" DEFAULT;
    CREATE TABLE lines (id int PRIMARY KEY, o int, d date, FOREIGN KEY (o, d) REFERENCES "Sales Order");
    CREATE TABLE refunds (sales_order_id int); CREATE TABLE log.events (line int, kind int) PARTITION BY LIST (kind);
    CREATE TABLE log.rest PARTITION OF log.events DEFAULT; ALTER TABLE log.rest ADD FOREIGN KEY (line) REFERENCES lines;
    INSERT INTO "Auth"."User" SELECT md5(i::text)::uuid FROM generate_series(1, 20) i;
    INSERT INTO "User" TABLE "Auth"."User";
    INSERT INTO "Sales Order" SELECT i, DATE '2024-01-01' + i, md5(i::text)::uuid, '1 month'
    FROM generate_series(1, 20) i;
    INSERT INTO lines SELECT id, id, day FROM "Sales Order"; INSERT INTO refunds SELECT id FROM lines;
    INSERT INTO log.events SELECT id, i FROM lines, generate_series(1, 3) i"""
    done = run("init", create(sql), "--unit", "Auth.User.Id", "--epsilon", "1e10")
    assert set(tables()) == {"auth_user", "user", "sales_order", "lines", "refunds", "events"}, done.err
    assert tables()["sales_order"]["columns"]["term"] == {"type": "interval with months"}
    sql = """SELECT count(*) FROM "Auth"."User" a JOIN "User" u ON u."authId" = a."Id"
        JOIN "Sales Order" s ON s."userId" = u."authId" JOIN lines l ON (l.o, l.d) = (s.id, s.day)
        JOIN log.events e ON e.line = l.id JOIN refunds r ON r.sales_order_id = s.id"""
    assert (answer(run, sql), checked(run)) == ([[60]], (0, [], []))


@pytest.mark.parametrize("create", ["postgres"], indirect=True)
def test_views_stand_in_for_tables_that_the_role_may_not_read(create, run):
    views = """CREATE VIEW people AS SELECT id AS number FROM users; CREATE VIEW sales AS SELECT id, buyer FROM orders;
    CREATE VIEW parts AS SELECT order_id AS sale FROM lines; REVOKE SELECT ON users, orders, lines FROM reader"""
    run("init", create(SHOP + views), "--unit", "people.number")
    assert links() == {"people": None, "sales": {"buyer": "people.number"}, "parts": {"sale": "sales.id"}}
