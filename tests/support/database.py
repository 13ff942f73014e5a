"""Small databases for tests, written as Parquet beside a policy."""

from contextlib import contextmanager

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import hushql


def write(folder, policy, tables, budget="1e15", delta="0"):
    """`policy` holds the [tables.NAME] sections without paths; `tables` gives each as Arrow or as columns."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        pq.write_table(pa.table(table), folder / f"{name}.parquet")
        policy = policy.replace(f"[tables.{name}]", f'[tables.{name}]\npath = "{name}.parquet"')
    (folder / "hushql.toml").write_text(f"version = 1\n[budget]\nepsilon = {budget}\ndelta = {delta}\n{policy}")
    return folder / "hushql.toml"


def connect(folder, policy, tables, budget="1e15", delta="0"):
    return hushql.connect(write(folder, policy, tables, budget, delta))


@contextmanager
def plain(folder):
    """Plain DuckDB over the same files."""
    with duckdb.connect() as connection:
        for path in folder.glob("*.parquet"):
            connection.execute(f"""CREATE TABLE "{path.stem}" AS FROM '{path}'""")
        yield connection
