"""Time against the same engine's plain query, on TPC-H at scale factor 1. Arguments: postgres or spark, then queries.

For Spark, HUSHQL_SPARK may be an sc:// URL or a master such as local-cluster[2,1,1024].
"""

import multiprocessing
import os
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from statistics import geometric_mean, median
from typing import Any

import sqlglot

import hushql
from benchmarks import postgres
from benchmarks.data import EXAMPLES, tpch_folder
from benchmarks.speed import peak_megabytes, seconds

QUERIES = ("q01_count", "q04", "q05", "q06", "q12", "q13")
TABLES = ("customer", "orders", "lineitem", "supplier", "nation", "region")
PAIRS = 3
_KEYS = """ALTER TABLE customer ADD PRIMARY KEY (c_custkey); ALTER TABLE orders ADD PRIMARY KEY (o_orderkey);
ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber); ALTER TABLE supplier ADD PRIMARY KEY (s_suppkey);
ALTER TABLE nation ADD PRIMARY KEY (n_nationkey); ALTER TABLE region ADD PRIMARY KEY (r_regionkey);
CREATE INDEX ON orders (o_custkey)"""

_Opened = tuple[hushql.Session, Callable[[str], object]]


def _policy(scratch: str, place: Callable[[str], dict[str, str]]) -> dict[str, Any]:
    declared = tomllib.loads((EXAMPLES / "tpch" / "hushql.toml").read_text())["tables"]
    tables = {name: {**declared[name], "path": None, **place(name)} for name in TABLES}
    for table in tables.values():
        # Keys that come from another table are for other queries.
        columns = table.get("columns", {}).items()
        table["columns"] = {name: each for name, each in columns if not isinstance(each.get("values"), str)}
    return {"version": 1, "budget": {"epsilon": 1000, "ledger": f"{scratch}/ledger"}, "tables": tables}


@contextmanager
def on_postgres(scratch: str) -> Iterator[_Opened]:
    with postgres.running("shared_buffers=2GB", "work_mem=128MB", "wal_level=minimal", "max_wal_senders=0") as server:
        # Loading must not count towards this process's peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as loader:
            schema = loader.submit(server.load, {name: tpch_folder() / f"{name}.parquet" for name in TABLES}).result()
        server.execute(f"ALTER ROLE owner SET search_path = {schema}")
        server.execute(_KEYS)
        policy = {**_policy(scratch, lambda name: {"name": f"{schema}.{name}"}), "source": {"url": server.url()}}
        with hushql.connect(policy) as db:
            yield db, server.execute


@contextmanager
def on_spark(scratch: str) -> Iterator[_Opened]:
    from pyspark.sql import SparkSession

    from hushql.engines.spark.engine import LOCAL, session_for
    from hushql.policy import Source

    where = os.environ.get("HUSHQL_SPARK", "spark://local")
    if "://" in where:
        spark = session_for(Source("spark", where))
    else:
        spark = SparkSession.builder.master(where).config(map=LOCAL).getOrCreate()
    for name in TABLES:
        spark.read.parquet(str(tpch_folder() / f"{name}.parquet")).createOrReplaceTempView(name)
    with hushql.connect(_policy(scratch, lambda _: {}), spark=spark) as db:
        yield db, lambda sql: spark.sql(sql).collect()


def main(engine: str, *names: str) -> None:
    print(f"| Query | Plain {engine} (s) | hushql (s) | Ratio |\n|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        {"postgres": on_postgres, "spark": on_spark}[engine](scratch) as (db, plain),
    ):

        def ratio(name: str) -> float:
            sql = (EXAMPLES / "tpch" / "queries" / f"{name}.sql").read_text()
            [own] = sqlglot.transpile(sql, "duckdb", engine)
            pairs = [(seconds(lambda: plain(own)), seconds(lambda: db.query(sql, 1))) for _ in range(PAIRS)]
            theirs, ours = (median(side) for side in zip(*pairs, strict=True))
            print(f"| {name} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.2f} |", flush=True)
            return ours / theirs

        ratios = list(map(ratio, names or QUERIES))
    print(f"Geometric mean {geometric_mean(ratios):.2f}. Peak memory of this process: {peak_megabytes():.0f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
