"""The catalog tells nothing of the rows or of the machine, and no query of it can exhaust the server."""

import pytest

from hushql.server.pgwire.catalog import workers
from tests.server.pgwire.conftest import POLICY, TABLES, Site
from tests.support import database

psycopg = pytest.importorskip("psycopg")


@pytest.fixture(scope="module")
def db(site):
    with (ann := site.add()).connect() as connection:
        yield connection
    assert ann.charges == []


def test_it_is_the_same_whoever_is_in_the_data(db, tmp_path):
    nobody = {"people": {name: column[:1] for name, column in TABLES["people"].items()}}
    asked = [
        "SELECT * FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY oid",
        "SELECT a.* FROM pg_attribute a WHERE attrelid = 'people'::regclass ORDER BY attnum",
        "SELECT * FROM information_schema.columns WHERE table_schema = current_schema()",
        "SELECT pg_total_relation_size('people'), (SELECT count(*) FROM pg_stats), version()",
    ]
    with Site(database.write(tmp_path, POLICY, TABLES | nobody)).serving() as other, other.add().connect() as theirs:
        for sql in asked:
            assert db.execute(sql).fetchall() == theirs.execute(sql).fetchall() != []


def test_a_link_is_a_foreign_key(db):
    pairs = "SELECT k.* FROM pg_constraint, unnest(conkey, confkey) WITH ORDINALITY k(own, theirs, place)"
    assert db.execute(pairs).fetchall() == [(2, 1, 1)]
    named = (
        "SELECT a.table_name, a.column_name, b.table_name, b.column_name FROM information_schema.key_column_usage a "
        "JOIN information_schema.constraint_column_usage b USING (constraint_name)"
    )
    assert db.execute(named).fetchall() == [("orders", "person", "people", "id")]


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("SELECT * FROM pg_class, people", "42501"),
        ("SELECT (SELECT max(pay) FROM people), version()", "42883"),
        ("SELECT * FROM pg_class, duckdb_settings()", "42883"),
        ("SELECT * FROM pg_class, LATERAL read_text('hushql.toml')", "42883"),
        ("SELECT * FROM pg_class, 'people.parquet'", "42501"),
        ("SELECT * FROM pg_class, given.tables", "42501"),
        ("SELECT pg_read_file('hushql.toml')", "42883"),
        ("SELECT current_setting('home_directory')", "0A000"),
        ("SELECT system.main.current_setting('secret_directory')", "0A000"),
        ("SELECT * FROM pg_shadow", "42P01"),
        ("SELECT nothing FROM pg_class", "42703"),
        ("SELECT * INTO copied FROM pg_class", "25006"),
        ("WITH gone AS (DELETE FROM pg_am RETURNING *) SELECT * FROM pg_class", "25006"),
        ("SELECT * FROM pg_database, generate_series(1, 300000)", "54000"),
        ("EXPLAIN SELECT count(*) FROM people", "0A000"),
        ("COPY (SELECT 1) TO STDOUT", "0A000"),
        ("UPDATE hushql.budget SET remaining = 100", "25006"),
        ("SET ROLE postgres", "0A000"),
    ],
)
def test_it_is_locked(db, sql, code):
    with pytest.raises(psycopg.Error) as refusal:
        db.execute(sql)
    assert refusal.value.sqlstate == code
    assert db.execute("SELECT count(*) FROM pg_tables").fetchone() == (4,)


def test_it_is_limited_in_memory_and_time(db, monkeypatch):
    with pytest.raises(psycopg.errors.ProgramLimitExceeded):
        db.execute("SELECT length(repeat(datname, 600000000)) FROM pg_database")
    with monkeypatch.context() as patch, pytest.raises(psycopg.errors.ProgramLimitExceeded):
        patch.setattr(workers, "CATALOG_SECONDS", 0.2)
        db.execute("WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT max(n) FROM t, pg_database")
    with monkeypatch.context() as patch, pytest.raises(psycopg.errors.ProgramLimitExceeded):
        # Each call is written for DuckDB with several copies of its argument.
        assert db.execute("SELECT version()")
        patch.setattr(workers, "CATALOG_SECONDS", 0.2)
        db.execute(f"SELECT {'initcap(' * 30}version(){')' * 30}")
    assert db.execute("SELECT current_database(), current_schema").fetchone() == ("hushql", "public")
