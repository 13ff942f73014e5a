"""Tables as tools name them, and `*` over columns that hushql cannot read."""

import duckdb
import pytest

import hushql

TABLES = {
    "users": {"unit": "id"},
    "buyers": {"name": "sales.people", "unit": "id"},
    "files": {"name": "files", "public": True},
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    with duckdb.connect(folder / "shop.duckdb") as plain:
        plain.execute(
            "CREATE SCHEMA sales; CREATE TABLE users AS SELECT range AS id, 'x'::BLOB AS photo, 2 AS n FROM range(30);"
            "CREATE TABLE sales.people AS SELECT range AS id FROM range(7);"
            "CREATE TABLE files AS SELECT 1 AS id, photo FROM users"
        )
    budget, source = {"epsilon": 1e15, "ledger": str(folder / "ledger")}, {"url": f"duckdb:///{folder}/shop.duckdb"}
    with hushql.connect({"version": 1, "budget": budget, "source": source, "tables": TABLES}) as session:
        yield session


@pytest.mark.parametrize(
    ("name", "count"),
    [
        *((each, 30) for each in ('"main"."users"', "public.USERS", "shop.main.users", "shop.users")),
        *((each, 7) for each in ("sales.people", "sales.buyers", "shop.sales.people", "hushql.public.buyers")),
    ],
)
def test_a_table_and_its_columns_take_a_schema(db, name, count):
    assert db.query(f"SELECT count({name}.id) FROM {name}", 1e9).rows == [[count]]


@pytest.mark.parametrize("name", ["sales.users", "main.people", "other.main.users", "people"])
def test_another_schemas_table_is_not_taken_for_it(db, name):
    with pytest.raises(hushql.QueryRefused, match="table"):
        db.query(f"SELECT count(*) FROM {name}", 1)


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ("(SELECT * FROM (SELECT public.users.* FROM public.users))", 60),
        ("(WITH u AS (FROM users) SELECT * FROM u) v(a, b, n)", 60),
        ("(SELECT * EXCLUDE (photo) FROM users)", 60),
        ("(SELECT * FROM users UNION ALL SELECT * FROM users)", 120),
        ("users a WHERE EXISTS (SELECT * FROM users b WHERE a.id = b.id)", 60),
    ],
)
def test_a_star_passes_over_a_column_that_is_not_used(db, rows, total):
    assert db.query(f"SELECT sum(n) FROM {rows}", 1e9).rows == [[total]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM files",
        "SELECT count(photo) FROM (SELECT * FROM files)",
        "SELECT count(b) FROM (SELECT * FROM files) v(a, b)",
        "SELECT count(*) FROM (SELECT DISTINCT * FROM files)",
        "SELECT count(*) FROM (SELECT * FROM files GROUP BY 1, 2)",
        "SELECT count(*) FROM (SELECT *, count(*) FROM files GROUP BY ALL)",
        "SELECT count(*) FROM (SELECT * FROM files ORDER BY 2 LIMIT 1)",
        "SELECT count(*) FROM (SELECT * FROM files UNION SELECT * FROM files)",
        "SELECT count(*) FROM (SELECT * FROM files UNION ALL SELECT 1, 'a')",
        "SELECT count(*) FROM (SELECT * FROM files) a NATURAL JOIN (SELECT * FROM files) b",
        "SELECT (1, 'x') IN (SELECT * FROM files)",
    ],
)
def test_a_column_that_cannot_be_read_is_never_taken_for_null(db, sql):
    with pytest.raises(hushql.QueryRefused, match=r"photo|b has|a column of") as caught:
        db.query(sql, 1)
    assert "cannot read" in str(caught.value)
