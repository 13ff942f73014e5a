"""What is particular to PostgreSQL: its catalogue, its transactions and its faults."""

import json
import subprocess
import sys
import tomllib

import pytest

import hushql
from benchmarks.postgres import free_port
from hushql.core.sampler import Sampler
from hushql.engines import opening

pytestmark = pytest.mark.xdist_group("postgres")

SHOP = """
CREATE SCHEMA "Sales Dept"; SET search_path = "Sales Dept";
CREATE TYPE mood AS ENUM ('glad', 'sad');
CREATE TABLE "People" (who int PRIMARY KEY, "Na""me" char(8), mood mood, score real, big numeric, seen timestamptz);
CREATE TABLE "v1.orders" (n int PRIMARY KEY, buyer int REFERENCES "People", total numeric(9, 2), tags text[]);
INSERT INTO "People" SELECT i, 'x', 'glad', 0.1, 2, '2024-01-01 00:30+01' FROM generate_series(1, 99) i;
INSERT INTO "People" VALUES (100, NULL, NULL, 'NaN', 1e400, 'infinity');
INSERT INTO "v1.orders" SELECT i, i, CASE WHEN i = 100 THEN 'NaN'::numeric ELSE 5 END FROM generate_series(1, 100) i;
CREATE TABLE secret (x int);
CREATE VIEW slow AS SELECT who FROM "People" WHERE (SELECT pg_sleep(30)) IS NOT NULL;
GRANT USAGE ON SCHEMA "Sales Dept" TO reader; GRANT SELECT ON "People", "v1.orders", slow TO reader;
"""
PEOPLE = '"Sales Dept"."People"'


@pytest.fixture(scope="module")
def shop(server):
    server.execute("CREATE DATABASE shop")
    import psycopg

    with psycopg.connect(server.url("owner", "shop"), autocommit=True) as owner:
        owner.execute(SHOP)
        yield owner


@pytest.fixture
def connect(shop, server, tmp_path):
    def make(name="sales dept.people", url=None, **source):
        budget = {"epsilon": 1e12, "ledger": tmp_path / "ledger"}
        tables = {"t": {"name": name, "unit": "who"}}
        source = {"url": url or server.url(database="shop"), **source}
        return hushql.connect({"version": 1, "budget": budget, "source": source, "tables": tables})

    return make


def test_each_stored_type_is_tame(connect):
    sql = """SELECT count(*) FILTER ("na""me" = 'x' AND mood = 'glad' AND score = 0.1), sum(big), count(score),
        count(*) FILTER (year(seen) = 2023), count(*) FILTER (year(seen) = 9999) FROM t"""
    with connect() as db:
        assert db.query(sql, 1e9).rows[0] == pytest.approx([99, 198, 99, 99, 1], rel=1e-4)


def test_init_reads_the_catalogues_keys_and_writes_no_password(shop, server, tmp_path, monkeypatch):
    def command(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "hushql", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    shop.execute("REVOKE SELECT ON slow FROM reader")
    outputs = [command("init", server.url(database="shop"), "--unit", "people.who", "--epsilon", "1e10")]
    shop.execute("GRANT SELECT ON slow TO reader")
    tables = tomllib.loads((tmp_path / "hushql.toml").read_text())["tables"]
    assert (tables["v1_orders"]["belongs_to"], tables["v1_orders"]["unique"]) == ({"buyer": "people.who"}, ["n"])
    monkeypatch.setenv("HUSHQL_URL", server.url(database="shop"))
    asked = ("SELECT sum(total) FROM v1_orders", "--epsilon", "1e9", "--format", "json")
    outputs += [command("explain", *asked), command("query", *asked)]
    assert json.loads(outputs[-1].stdout)["rows"] == [[pytest.approx(495, rel=1e-4)]]
    written = [
        *(each.read_bytes() for each in tmp_path.iterdir()),
        *((each.stdout + each.stderr).encode() for each in outputs),
    ]
    assert not any(server.password.encode() in each for each in written)


def test_a_query_reads_one_snapshot(connect, shop, monkeypatch):
    real = Sampler.draw

    def draw_after_a_write(sampler, accountant):
        shop.execute(f"INSERT INTO {PEOPLE} (who) VALUES (777)")
        return real(sampler, accountant)

    with connect() as db, monkeypatch.context() as patched:
        patched.setattr(Sampler, "draw", draw_after_a_write)
        assert db.query("SELECT count(*) FROM t", 1e9).rows == [[100]]
    assert shop.execute(f"DELETE FROM {PEOPLE} WHERE who = 777").rowcount == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda server: {"url": server.url().replace(server.password, "guess-word")}, "password is wrong"),
        (lambda server: {"url": server.url().replace(str(server.port), str(free_port()))}, "cannot be reached"),
        (lambda server: {"url": server.url(database="nope")}, "does not exist"),
        (lambda server: {"url": server.url() + "?guess-word"}, "malformed"),
        (lambda _: {"name": "nope"}, "has no table nope"),
        (lambda _: {"name": "sales dept.secret"}, "may not read"),
    ],
)
def test_a_fault_before_the_charge_is_named(connect, server, tmp_path, options, message):
    with pytest.raises(hushql.DataError, match=message) as raised:
        connect(**options(server))
    assert ("-word" in str(raised.value), raised.value.__context__, list(tmp_path.iterdir())) == (False, None, [])


def test_a_missing_extra_gives_its_command(connect, monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda _: None)
    with pytest.raises(hushql.Error, match=r"pip install 'hushql\[postgres\]'"):
        connect()


def test_a_lost_connection_gives_no_answer_no_text_and_no_refund(connect, shop, monkeypatch):
    real = Sampler.draw

    def draw_after_a_cut(sampler, accountant):
        shop.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'hushql'")
        return real(sampler, accountant)

    with connect() as db:
        with monkeypatch.context() as patched, pytest.raises(hushql.EngineError) as raised:
            patched.setattr(Sampler, "draw", draw_after_a_cut)
            db.query("SELECT count(*) FROM t", 1)
        assert ("terminat" in str(raised.value), raised.value.__context__) == (False, None)
        assert [(each.epsilon, each.answered) for each in db.budget().history] == [(1, False)]
        assert db.query("SELECT count(*) FROM t", 1e9).rows == [[100]]


def test_the_owners_timeout_stops_a_statement(connect, tmp_path):
    with connect("sales dept.slow", timeout=0.2) as db, pytest.raises(hushql.EngineError):
        db.query("SELECT count(*) FROM t", 1)
    assert "statement timeout" in (tmp_path / "ledger.log").read_text()


def test_what_cannot_be_made_safe_is_refused_uncharged(connect):
    with connect() as db:
        with pytest.raises(hushql.QueryRefused, match="on PostgreSQL"):
            db.query("SELECT count(*) FROM t WHERE regexp_extract(mood, 'a') = 'a'", 1)
        assert not db.budget().history
