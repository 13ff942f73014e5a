"""The values that `init --public-values` lists come back exactly as group keys, on every engine."""

import secrets
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import hushql
from tests.cli import conftest as commands
from tests.support.effort import THOROUGH

run = commands.run

TEXTS = ["a,b", 'say "hi"', "it's", "two\nlines\r\n", "007", "7", "end ", "end", " ", "", "NULL", None, "=1+1", "'=1+1"]
TEXTS += ["back\\slash\\n", "\x1b[2J\u202e", "e\u0301", "\u00e9", "${HOME}", "# ]", "\U0001f600"]
COLUMNS = {
    "odd.name": pa.array(TEXTS),
    "whole": pa.array([-(2**63), 2**63 - 1, 0, None]),
    "fraction": pa.array([0.1 + 0.2, 1e-7, 1e300, -2.0]),
    "money": pa.array([Decimal("12345678901234567890.01"), Decimal("0.10"), Decimal(0)], pa.decimal128(22, 2)),
    "flag": pa.array([True, False, None]),
    "day": pa.array([date(1900, 1, 1), date(9999, 12, 31)]),
    "moment": pa.array([datetime(2024, 2, 29, 1, 2, 3, 456789), datetime(2024, 1, 1)]),
}
PEOPLE = 3 * len(TEXTS)


def stored(backend, request, table):
    """Puts the table in the backend. Gives its URL, and the table's name there."""
    name = f"t{secrets.token_hex(4)}"
    pq.write_table(table, "rows.parquet")
    if backend.name == "postgres":
        backend.server.execute(f"CREATE DATABASE {name}")
        import psycopg

        kinds = ["text", "bigint", "float8", "numeric(22,2)", "boolean", "date", "timestamp", "int"]
        columns = ", ".join(f'"{column}" {kind}' for column, kind in zip(table.column_names, kinds, strict=True))
        with psycopg.connect(backend.server.url("owner", name), autocommit=True) as owner:
            owner.execute(f"CREATE TABLE {name} ({columns}); GRANT SELECT ON {name} TO reader")
            insert = f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(kinds))})"
            owner.cursor().executemany(insert, [list(row.values()) for row in table.to_pylist()])
        return backend.server.url(database=name), name
    if backend.name == "spark":
        spark = request.getfixturevalue("spark")
        spark.read.parquet(str(request.getfixturevalue("tmp_path") / "rows.parquet")).createTempView(name)
        request.addfinalizer(lambda: spark.catalog.dropTempView(name))
        return "spark://local", name
    with duckdb.connect("shop.duckdb") as connection:
        connection.execute(f"CREATE TABLE {name} AS FROM 'rows.parquet'")
    return "duckdb:///shop.duckdb", name


def test_awkward_values_of_every_type_come_back_exactly(backend, request, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {name: each.take([i % len(each) for i in range(PEOPLE)]) for name, each in COLUMNS.items()}
    url, table = stored(backend, request, pa.table({**columns, "who": range(PEOPLE)}))
    monkeypatch.setenv("HUSHQL_URL", url)
    if backend.name == "spark" and not THOROUGH:
        columns = {"odd.name": columns["odd.name"]}
    listed = [f"--public-values={table}.{name}" for name in columns]
    done = run("init", "${HUSHQL_URL}", "--unit", f"{table}.who", "--epsilon", "1e12", *listed)
    assert done.status == 0, done.err
    with hushql.connect("hushql.toml") as db:
        for name, column in columns.items():
            sql = f'SELECT "{name}", count(*) FROM {table} GROUP BY 1'
            assert dict(db.query(sql, epsilon=1e9).rows) == Counter(column.to_pylist())
            assert f"group by {name}: {len(COLUMNS[name])} public keys" in str(db.explain(sql, epsilon=1))
