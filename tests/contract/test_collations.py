"""Text is compared and sorted as its source does it, or the query is refused. Spellings of a person are one person."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.anonymity import anonymize
from tests.support.neighbours import assert_private

PLANS = ["free", "pro", "enterprise"]
PEOPLE = """
CREATE TYPE plan AS ENUM ('free', 'pro', 'enterprise');
CREATE TABLE users (email {blind}, n int, plan plan, was plan, city {blind}, code {padded}, name {language},
  token uuid);
INSERT INTO users SELECT 'User' || i || '@x.org', i, (ARRAY['free', 'pro', 'enterprise'])[i % 3 + 1]::plan,
  (ARRAY['free', 'pro', 'enterprise', NULL])[i % 4 + 1]::plan,
  (ARRAY['Paris', 'PARIS', 'bonn', 'Oslo', NULL])[i % 5 + 1],
  'ab', (ARRAY['ann', 'Bob'])[i % 2 + 1], 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' FROM generate_series(1, 60) AS s(i);
CREATE TABLE orders (email {blind}, total int);
INSERT INTO orders SELECT email, 1 FROM users UNION ALL SELECT upper(email), 2 FROM users
  UNION ALL SELECT lower(email), 3 FROM users;
CREATE TABLE visits (email text);
INSERT INTO visits SELECT upper(email) FROM users UNION ALL SELECT lower(email) FROM users;
CREATE TABLE cities (city {blind}, plain text, size int);
INSERT INTO cities VALUES ('paris', 'PariS', 3), ('BONN', 'Bonn', 1), ('Oslo', 'oslo', 2);
"""
TABLES = {
    "users": {"unit": "email", "unique": ["email"]},
    "orders": {"belongs_to": {"email": "users.email"}},
    "visits": {"unit": "email"},
    "cities": {"public": True, "unique": ["city"]},
}
COUNTED = [
    "city = 'pArIs'",
    "city <> 'PARIS'",
    "city IN ('BONN', 'oslo')",
    "city IS NOT DISTINCT FROM 'OSLO'",
    "city < 'OSLO'",
    "city BETWEEN 'C' AND 'pb'",
    "city LIKE 'PA%'",
    "city ILIKE '%O'",
    "lower(city) = 'paris'",
    "upper(city) = 'PARIS'",
    "length(city) = 4",
    "coalesce(city, 'BONN') = 'Bonn'",
    "nullif(city, 'OSLO') IS NULL",
    "CASE WHEN n < 30 THEN city ELSE 'OSLO' END = 'oslo'",
    "split_part(lower(email), '@', 1) = 'user7'",
    "email = 'USER7@X.ORG'",
    "plan = 'pro'",
    "plan > was",
    "plan <= was",
    "greatest(plan, was) = 'enterprise'",
    "plan || '' >= 'pro'",
    "plan::text >= 'pro'",
    "lower(name)::text = 'bob'",
    "name = 'Bob'",
    "token = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
]
QUERIES = [
    "SELECT count(*) FROM users WHERE city IN (SELECT city FROM cities WHERE size > 1)",
    "SELECT count(*) FROM users u WHERE EXISTS (SELECT 1 FROM orders o WHERE o.email = u.email AND total = 2)",
    "SELECT plan, count(*) FROM users WHERE city = 'PARIS' GROUP BY 1 ORDER BY 1",
    "SELECT count(DISTINCT email), count(*) FROM orders",
    "SELECT count(*) FROM users JOIN orders USING (email)",
    "SELECT count(*) FROM (SELECT email FROM orders GROUP BY email HAVING sum(total) = 6) AS t",
    "SELECT count(DISTINCT city) FROM users",
    "SELECT size, count(*) FROM users JOIN cities USING (city) GROUP BY 1 ORDER BY 1",
    "SELECT size FROM cities ORDER BY city",
    "SELECT plan, count(*) FROM users GROUP BY 1 ORDER BY 1",
    "SELECT plan, count(*) FROM users GROUP BY 1 ORDER BY 1 DESC LIMIT 2",
    "SELECT * FROM (SELECT plan AS p, count(*) FROM users GROUP BY 1) AS t ORDER BY p",
    "SELECT plan, rank() OVER (ORDER BY plan), max(plan) OVER () FROM users GROUP BY 1 ORDER BY 2",
    "SELECT p, count(*) FROM (SELECT plan AS p FROM users UNION ALL SELECT was FROM users) AS t GROUP BY 1 ORDER BY 1",
    """SELECT top, count(*) FROM (SELECT email, max(p) AS top FROM
        (SELECT email, plan AS p FROM users UNION ALL SELECT email, was FROM users) AS t GROUP BY 1) AS u
        GROUP BY 1 ORDER BY 1""",
    "SELECT plan, count(*) FROM users GROUP BY ROLLUP (plan) ORDER BY 1",
    "SELECT count(*) FROM (SELECT city, count(*) FROM cities GROUP BY ROLLUP (city)) AS t WHERE city = 'PARIS'",
    "SELECT count(*) FROM users GROUP BY ROLLUP (city) HAVING city = 'pArIs' OR grouping(city) = 1 ORDER BY 1",
]
ON_POSTGRES = [
    "plan >= 'pro'",
    "'pro' < plan",
    "NOT was < 'free'",
    "was BETWEEN 'pro' AND 'enterprise'",
    "code = 'ab  '",
]
ON_DUCKDB = ["contains(city, 'AR')", "plan > 'g'", "lower(city) = 'PARIS'", "city IN (SELECT plain FROM cities)"]


def connect(folder, tables, url=None, frames=None, **more):
    policy = {"version": 1, "budget": {"epsilon": 1e15, "ledger": folder / "ledger"}, "tables": tables}
    return hushql.connect(policy | ({"source": {"url": url}} if url else {}), frames, **more)


def duckdb_file(folder, sql):
    folder.mkdir(exist_ok=True)
    with duckdb.connect(folder / "data.duckdb") as file:
        file.execute(sql)
    return f"duckdb:///{folder / 'data.duckdb'}"


def rows(db, sql):
    return db.query(sql, 1e9).rows


@pytest.fixture(scope="module", params=["duckdb", pytest.param("postgres", marks=pytest.mark.xdist_group("postgres"))])
def source(request, tmp_path_factory):
    """The engine's name, its URL, and a connection for its own answers."""
    if request.param == "duckdb":
        sql = PEOPLE.format(blind="text COLLATE NOCASE", padded="text", language="text COLLATE de")
        with duckdb.connect() as own:
            yield "duckdb", duckdb_file(tmp_path_factory.mktemp("data"), sql), own.execute(sql)
        return
    server = request.getfixturevalue("server")
    import psycopg

    server.execute("CREATE DATABASE collated")
    with psycopg.connect(server.url("owner", "collated"), autocommit=True) as own:
        own.execute("CREATE EXTENSION citext; CREATE DOMAIN word AS citext; CREATE DOMAIN address AS word")
        own.execute(PEOPLE.format(blind="address", padded="char(6)", language='text COLLATE "de-x-icu"'))
        own.execute("GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader")
        yield "postgres", server.url(database="collated"), own


@pytest.mark.parametrize("declared", [{}, {"city": {"values": ["Paris", "bonn", "OSLO"]}, "email": {"type": "text"}}])
def test_answers_are_the_databases_own(source, tmp_path, declared):
    engine, url, own = source
    conditions = ON_POSTGRES if engine == "postgres" else ON_DUCKDB
    counts = ", ".join(f"count(*) FILTER (WHERE {each})" for each in [*COUNTED, *conditions])
    queries = [*QUERIES, f"SELECT {counts} FROM users"]
    with connect(tmp_path, TABLES | {"users": TABLES["users"] | {"columns": declared}}, url) as db:
        ours = {sql: rows(db, sql) for sql in queries}
        assert db.check() == []
    assert ours == {sql: [list(row) for row in own.execute(sql).fetchall()] for sql in queries}


def test_a_plain_column_that_names_the_same_people_ignores_case_too(source, tmp_path):
    with connect(tmp_path, TABLES, source[1]) as db:
        assert rows(db, "SELECT count(DISTINCT email), count(*) FROM visits JOIN users USING (email)") == [[60, 120]]


def test_groups_are_spelt_as_the_policy_lists_them(source, tmp_path):
    tables = {"users": {"unit": "email", "columns": {"city": {"values": ["Paris", "Bonn"]}}}}
    with connect(tmp_path, tables, source[1]) as db:
        assert rows(db, "SELECT city, count(*) FROM users GROUP BY 1 ORDER BY 1") == [["Bonn", 12], ["Paris", 24]]


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("name < 'b'", "language's rules"),
        ("substr(name, 1, 1) BETWEEN 'a' AND 'm'", "language's rules"),
        ("regexp_matches(city, '^P')", r"lower\(city\)"),
        ("greatest(city, 'C') = 'c'", r"lower\(city\)"),
        ("replace(city, 'P', 'x') = 'xaris'", r"lower\(city\)"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_uncharged(source, tmp_path, condition, advice):
    with connect(tmp_path, TABLES, source[1]) as db:
        with pytest.raises(hushql.QueryRefused, match=advice):
            rows(db, f"SELECT count(*) FROM users WHERE {condition}")
        assert not db.budget().history
        assert rows(db, "SELECT name, count(*) FROM users GROUP BY 1 ORDER BY name") == [["Bob", 30], ["ann", 30]]


def test_a_duckdb_enum_against_a_label_has_two_meanings_so_the_advice_lists_one(tmp_path):
    url = duckdb_file(tmp_path, PEOPLE.format(blind="text", padded="text", language="text"))
    with connect(tmp_path, TABLES, url) as db, pytest.raises(hushql.QueryRefused, match=r"IN \('pro', 'enterprise'\)"):
        rows(db, "SELECT count(*) FROM users WHERE plan >= 'pro'")


@pytest.mark.parametrize(
    ("kind", "spellings", "declared"),
    [
        ("text COLLATE NOCASE", ["émile", "ÉMILE", "Émile"], {}),
        ("text COLLATE NOACCENT", ["émile", "emile", "èmilé"], {}),
        ("text COLLATE NOCASE.NOACCENT", ["émile", "EMILE"], {}),
        ("text COLLATE NFC", ["émile", "e\u0301mile"], {}),
        ("double", ["0.0", "-0.0"], {"who": {"type": "text"}}),
    ],
)
def test_one_person_in_several_spellings_is_protected_as_one(tmp_path, kind, spellings, declared):
    usual = f"CREATE TABLE t (who {kind}); INSERT INTO t SELECT i + 1 FROM range(50) AS r(i); CREATE VIEW v AS FROM t;"
    odd = "".join(f"INSERT INTO t VALUES ('{each}');" for each in spellings)
    tables, sql = {"v": {"unit": "who", "columns": declared}}, "SELECT count(DISTINCT who) FROM v"
    with (
        connect(tmp_path / "a", tables, duckdb_file(tmp_path / "a", usual)) as one,
        connect(tmp_path / "b", tables, duckdb_file(tmp_path / "b", usual + odd)) as other,
    ):
        assert assert_private(one, other, sql).status == "answered"
        assert rows(other, sql) == [[51]]


def test_an_identifier_under_an_icu_collation_is_refused(tmp_path):
    with pytest.raises(hushql.PolicyError, match="who says whose a row is"):
        connect(tmp_path, {"t": {"unit": "who"}}, duckdb_file(tmp_path, "CREATE TABLE t (who text COLLATE de)"))


def test_a_number_that_is_declared_as_text_names_one_person_in_every_table(tmp_path):
    table = {"unit": "who", "columns": {"who": {"type": "text"}}}
    frames = {"a": pd.DataFrame({"who": [10, 200]}), "b": pd.DataFrame({"who": [10.0, 200.0, None]})}
    with connect(tmp_path, {"a": table, "b": table}, frames=frames) as db:
        assert rows(db, "SELECT count(*) FROM a JOIN b USING (who)") == [[2]]


def ordered_pandas(labels, order):
    return pd.DataFrame({"plan": pd.Categorical(labels, order, ordered=True)})


def ordered_polars(labels, order):
    return pl.DataFrame({"plan": pl.Series(labels, dtype=pl.Enum(order))})


def ordered_arrow(labels, order):
    return pa.table({"plan": pa.DictionaryArray.from_arrays([order.index(x) for x in labels], order, ordered=True)})


@pytest.mark.parametrize("make", [ordered_pandas, ordered_polars, ordered_arrow])
def test_a_frames_order_is_used_only_where_it_is_public(tmp_path, make):
    frames = {"t": make(PLANS * 20, PLANS)}
    counted, listed = "SELECT count(*) FROM t WHERE plan >= 'pro'", "SELECT plan, count(*) FROM t GROUP BY 1 ORDER BY 1"
    for table in ({"public": True}, {"row_level": True, "columns": {"plan": {"values": PLANS}}}):
        with connect(tmp_path, {"t": table}, frames=frames) as db:
            assert (rows(db, counted), rows(db, listed)) == ([[40]], [[each, 20] for each in PLANS])
    with connect(tmp_path, {"t": {"row_level": True}}, frames=frames) as db:
        assert rows(db, "SELECT count(*) FROM t WHERE plan = 'pro'") == [[20]]
        for sql in (counted, listed):
            with pytest.raises(hushql.QueryRefused, match="List the labels in the policy"):
                rows(db, sql)


@pytest.mark.parametrize("columns", [{}, {"plan": {"values": PLANS}}])
def test_one_persons_own_category_changes_nothing(tmp_path, columns):
    tables = {"t": {"row_level": True, "columns": columns}}
    sides = [
        ordered_pandas(PLANS * 20, PLANS),
        ordered_pandas(["odd", *PLANS * 20], ["pro", "odd", "free", "enterprise"]),
    ]
    with (
        connect(tmp_path, tables, frames={"t": sides[0]}) as one,
        connect(tmp_path, tables, frames={"t": sides[1]}) as other,
    ):
        for test in ("plan >= 'pro'", "plan < 'odd'"):
            assert_private(one, other, f"SELECT plan, count(*) FROM t WHERE {test} GROUP BY 1 ORDER BY 1")


@pytest.mark.parametrize("make", [ordered_pandas, ordered_polars])
def test_ordered_categories_in_parquet_take_their_order_from_the_policy(tmp_path, make):
    frame, path, sql = make(PLANS * 20, PLANS), tmp_path / "t.parquet", "SELECT count(*) FROM t WHERE plan >= 'pro'"
    (frame.to_parquet if make is ordered_pandas else frame.write_parquet)(path)
    table = {"path": str(path), "row_level": True}
    with connect(tmp_path, {"t": table}) as db, pytest.raises(hushql.QueryRefused, match="List the labels"):
        rows(db, sql)
    with connect(tmp_path, {"t": table | {"columns": {"plan": {"values": PLANS}}}}) as db:
        assert rows(db, sql) == [[40]]


def test_a_boolean_that_is_declared_as_an_integer_is_0_or_1(tmp_path):
    tables = {"t": {"row_level": True, "columns": {"x": {"type": "integer"}}}}
    with connect(tmp_path, tables, frames={"t": pa.table({"x": [True, True, False]})}) as db:
        assert rows(db, "SELECT sum(x), count(x) FROM t") == [[2, 3]]


def test_an_anonymized_table_carries_no_list_of_categories():
    table = ordered_arrow(["free"] * 4, ["free", "secret"]).append_column("age", pa.array([1, 1, 2, 2]))
    assert b"secret" not in anonymize(table, ["age"], 2).table.schema.serialize().to_pybytes()


@pytest.mark.xdist_group("spark")
def test_sparks_collations_are_honoured_or_refused(spark, tmp_path):
    spark.sql(
        """SELECT collate(who, 'UTF8_LCASE_RTRIM') AS who, collate(who, 'UTF8_LCASE') AS name,
        collate(who, 'UNICODE_CI') AS blind, timestamp_ntz '2024-01-01 10:00:00' AS day
        FROM VALUES ('Bob'), ('bob '), ('BOB'), ('ΟΔΟΣ'), ('οδοσ'), ('İ'), ('i\u0307') AS v(who)"""
    ).createOrReplaceTempView("spelt")
    tables = {"spelt": {"unit": "who", "columns": {"day": {"type": "date"}}}}
    with connect(tmp_path, tables, spark=spark) as db:
        sql = "SELECT count(DISTINCT who), count(day) FILTER (name IN ('bOb', 'Οδος', 'İ')) FROM spelt"
        assert rows(db, sql) == [[3, 6]]
        with pytest.raises(hushql.QueryRefused, match="UNICODE_CI"):
            rows(db, "SELECT count(*) FROM spelt WHERE blind = 'bob'")
    with pytest.raises(hushql.PolicyError, match="UNICODE_CI"):
        connect(tmp_path, {"spelt": {"unit": "blind"}}, spark=spark)


@pytest.mark.xdist_group("spark")
def test_a_char_column_on_spark_equals_its_text_without_padding(spark, tmp_path):
    (folder := tmp_path / "rows").mkdir()
    pq.write_table(pa.table({"code": ["ab", "ab  ", "c"]}), folder / "part.parquet")
    spark.sql(f"CREATE TABLE padded (code char(6)) USING parquet LOCATION '{folder}'")
    try:
        with connect(tmp_path, {"padded": {"public": True}}, spark=spark) as db:
            assert rows(db, "SELECT count(*) FROM padded WHERE code = 'ab'") == [[2]]
    finally:
        spark.sql("DROP TABLE padded")
