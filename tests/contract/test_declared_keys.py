"""`init` and `check` follow the keys that a DuckDB file, a SQLite file or a PostgreSQL database declares."""

import json
import re
import secrets
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from tests.cli import conftest as commands

pytestmark = pytest.mark.xdist_group("postgres")
run = commands.run

TENANTS = """
CREATE TABLE tenants (id int PRIMARY KEY);
CREATE TABLE users (tenant_id int REFERENCES tenants (id), id int, PRIMARY KEY (tenant_id, id));
CREATE TABLE orders (tenant_id int, id int, user_id int NOT NULL, "Code" text UNIQUE, PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, user_id) REFERENCES users (tenant_id, id));
CREATE TABLE lines (order_id int, tenant_id int, FOREIGN KEY (tenant_id, order_id) REFERENCES orders (tenant_id, id));
CREATE TABLE parcels (label text REFERENCES orders ("Code"), user_id int);
INSERT INTO tenants VALUES (1), (2);
INSERT INTO users SELECT id, i FROM tenants, generate_series(1, 20) s(i);
INSERT INTO orders SELECT tenant_id, id, 21 - id, CASE WHEN id > 2 THEN tenant_id || '-' || id END FROM users;
INSERT INTO lines SELECT id, tenant_id FROM orders, generate_series(1, 3) s(i);
INSERT INTO parcels SELECT "Code", user_id FROM orders WHERE id > 10;
"""
MARKET = """
CREATE TABLE users (id int PRIMARY KEY, mentor int REFERENCES users (id));
CREATE TABLE addresses (id int PRIMARY KEY, user_id int REFERENCES users (id));
CREATE TABLE orders (id int PRIMARY KEY, a int REFERENCES users (id), b int REFERENCES users (id),
    ship_to int REFERENCES addresses (id), gift_to int REFERENCES addresses (id));
INSERT INTO users SELECT i, NULL FROM generate_series(1, 20) s(i);
INSERT INTO addresses SELECT id + 100, id FROM users;
INSERT INTO orders SELECT id, id, 21 - id, id + 100, 101 FROM users;
"""


@pytest.fixture(params=["duckdb", "postgres", "sqlite"])
def create(request, tmp_path, monkeypatch):
    """Makes a database from SQL, and gives its URL."""
    monkeypatch.chdir(tmp_path)

    def in_duckdb(sql):
        with duckdb.connect("shop.duckdb") as connection:
            connection.execute(sql)
        return "duckdb:///shop.duckdb"

    def in_postgres(sql):
        server, name = request.getfixturevalue("server"), f"d{secrets.token_hex(4)}"
        server.execute(f"CREATE DATABASE {name}")
        import psycopg

        with psycopg.connect(server.url("owner", name), autocommit=True) as owner:
            owner.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader; {sql}")
        monkeypatch.setenv("HUSHQL_URL", server.url(database=name))
        return "${HUSHQL_URL}"

    def in_sqlite(sql):
        series = "(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < \\1) SELECT i FROM s)"
        with closing(sqlite3.connect("shop.db")) as connection:
            connection.executescript(re.sub(r"generate_series\(1, (\d+)\) s\(i\)", series, sql))
        return "sqlite:///shop.db"

    return {"duckdb": in_duckdb, "postgres": in_postgres, "sqlite": in_sqlite}[request.param]


def tables():
    return tomllib.loads(Path("hushql.toml").read_text())["tables"]


def checked(run):
    done = run("check", "--format", "json")
    found = json.loads(done.out)
    return done.status, *([f"{each['table']}.{each['column']}" for each in found[k]] for k in ("problems", "warnings"))


@pytest.mark.parametrize("unit", ["users.id", "users.tenant_id,id", "orders.user_id"])
def test_init_follows_foreign_keys_of_several_columns(create, run, unit):
    done = run("init", create(TENANTS), "--unit", unit, "--epsilon", "1e10")
    assert (done.status, "guesses" in done.out, "Warning" in done.err) == (0, False, False), done.err
    assert ("only part of a key" in done.err) == ("," not in unit)
    written = tables()
    assert written["users"]["unit"] == ["tenant_id", "id"]
    assert written["lines"]["belongs_to"] == {"tenant_id": "orders.tenant_id", "order_id": "orders.id"}
    assert written["parcels"]["belongs_to"] == {"label": "orders.Code"}
    sql = """SELECT count(*), sum(n) FROM (SELECT count(*) n FROM lines l JOIN orders o
        ON o.id = l.order_id AND o.tenant_id = l.tenant_id GROUP BY o.tenant_id, user_id)"""
    assert json.loads(run("query", sql, "--epsilon", 1e9, "--format", "json").out)["rows"] == [[40, 120]]
    assert checked(run) == (0, [], [])


def test_part_of_a_key_stays_the_unit_where_the_rest_numbers_a_persons_rows(create, run):
    url = create("CREATE TABLE visits (user_id int, visit_no int, PRIMARY KEY (user_id, visit_no))")
    assert "only part of the primary key" in run("init", url, "--unit", "user_id").err
    assert (tables()["visits"]["unit"], checked(run)) == ("user_id", (0, [], []))


def test_check_notices_a_policy_that_goes_against_declared_keys(create, run):
    Path("hushql.toml").write_text(
        f'version = 1\nbudget.epsilon = 1\nsource.url = "{create(TENANTS)}"\ntables.users.unit = "id"\n'
        'tables.orders.unit = "user_id"\ntables.lines.belongs_to = { order_id = "orders.user_id" }\n'
    )
    assert checked(run) == (1, ["users.id", "orders.user_id", "lines.order_id"], [])


def test_a_second_foreign_key_to_people_is_a_warning_unless_it_leads_to_the_owner(create, run):
    done = run("init", create(MARKET), "--unit", "users.id")
    named = ["orders.b", "orders.gift_to", "users.mentor"]
    assert sorted(line.split()[1] for line in done.err.splitlines() if line.startswith("Warning")) == named
    status, problems, warnings = checked(run)
    assert (status, problems, sorted(warnings)) == (0, [], named)


def test_a_table_that_declares_a_path_to_people_is_never_offered_as_public(create, run):
    sql = """CREATE TABLE users (id int PRIMARY KEY); CREATE TABLE notes (day date PRIMARY KEY);
    CREATE TABLE cards (id int PRIMARY KEY, who int REFERENCES users (id));
    CREATE TABLE swipes (card int REFERENCES cards (id))"""
    done = run("init", create(sql), "--unit", "users.id", "--public", "cards")
    assert "Foreign keys lead from swipes to people" in done.out
    assert ("No link leads from notes to" in done.out, "the table is public" in done.err) == (True, True)
    assert Path("hushql.toml").read_text().count("# public = true") == 1


BROKEN = {
    "duckdb": "CREATE TABLE gone (x int); CREATE VIEW stale AS FROM gone; DROP TABLE gone;",
    "postgres": "CREATE MATERIALIZED VIEW stale AS SELECT 1 AS x WITH NO DATA;",
}


@pytest.mark.parametrize("create", BROKEN, indirect=True)
def test_what_cannot_be_read_is_left_out_with_its_cause(create, run, request):
    engine = request.node.callspec.params["create"]
    failing = "CREATE VIEW odd AS SELECT id, CAST('no' || mentor AS int) x FROM (SELECT id, id mentor FROM users) u;"
    url = create(MARKET + BROKEN[engine] + failing)
    refused, done = run("init", url, "--unit", "odd.id"), run("init", url, "--unit", "users.id")
    assert (refused.status, "odd holds the unit, but cannot be read" in refused.err) == (2, True)
    assert (done.status, sorted(tables())) == (0, ["addresses", "orders", "users"])
    odd, stale = (line for line in done.err.splitlines() if "cannot be read" in line)
    assert ("no1" in odd, {"duckdb": "gone", "postgres": "populated"}[engine] in stale) == (True, True)
    assert ".log" not in done.err + refused.err


@pytest.mark.parametrize("create", ["postgres"], indirect=True)
def test_init_notes_row_level_security_and_follows_a_unique_index(create, run):
    sql = """CREATE TABLE users (id int NOT NULL, n int); CREATE UNIQUE INDEX ON users (id) INCLUDE (n);
    CREATE TABLE cards (who int REFERENCES users (id)); CREATE TABLE hidden (x int);
    ALTER TABLE hidden ENABLE ROW LEVEL SECURITY"""
    assert "hidden: row-level security on hidden may hide rows" in run("init", create(sql), "--unit", "users.id").err
    assert (tables()["users"]["unique"], tables()["cards"]["belongs_to"]) == (["id"], {"who": "users.id"})


@pytest.mark.parametrize("create", ["postgres"], indirect=True)
def test_each_column_of_a_key_follows_the_databases_own_equality(create, run):
    sql = """CREATE EXTENSION citext;
    CREATE TABLE users (tenant_id numeric, email citext, PRIMARY KEY (tenant_id, email));
    CREATE TABLE orders (tenant_id numeric, email citext, FOREIGN KEY (tenant_id, email) REFERENCES users);
    INSERT INTO users VALUES (1, 'al'), (2, 'al'); INSERT INTO orders VALUES (1, 'Al'), (1.0, 'AL'), (2, 'al')"""
    run("init", create(sql), "--unit", "users.tenant_id,email", "--epsilon", "1e10")
    done = run("query", "SELECT count(*) FROM (SELECT DISTINCT tenant_id, email FROM orders)", "--epsilon", 1e9)
    assert (done.status, done.out.split()[2]) == (0, "2"), done.err
