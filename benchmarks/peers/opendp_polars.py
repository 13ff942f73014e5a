"""OpenDP with Polars. Arguments: what to do, SQL for the views, and jobs as JSON (see benchmarks/sql_peers.py).

DuckDB does the joins. It hands over a Parquet file, which is quicker than OpenDP's serialising of a frame in memory.
The Context API is avoided, since its search for the noise scale takes seconds.
"""

import json
import sys
import tempfile
from pathlib import Path
from timeit import repeat

import duckdb
import opendp.prelude as dp
import polars as pl

dp.enable_features("contrib")


def _facts(db: duckdb.DuckDBPyConnection, job: dict, path: Path) -> pl.LazyFrame:
    """Money is rounded to whole units, because OpenDP adds more noise to a sum of floats."""
    db.sql(f"SELECT * REPLACE (value::BIGINT AS value) FROM ({job['facts']})").write_parquet(str(path))
    return pl.scan_parquet(path)


def _measurement(db: duckdb.DuckDBPyConnection, job: dict, facts: pl.LazyFrame, scale: float) -> dp.Measurement:
    empty = pl.LazyFrame(schema=facts.collect_schema())
    kept = empty.filter(pl.int_range(pl.len()).shuffle().over("owner") < job["rows"])
    total = pl.col("value").fill_null(0).dp.sum((0, job["upper"]))
    if job["keys"]:
        plan = db.sql(job["groups"]).pl().lazy().join(kept.group_by(job["keys"]).agg(total), job["keys"], "left")
    else:
        plan = kept.select(total)
    domain = dp.with_margin(dp.domain_of(empty, infer=True), dp.polars.Margin(max_length=10**9))
    return dp.m.make_private_lazyframe(domain, dp.symmetric_id_distance("owner"), dp.max_divergence(), plan, scale)


def _calibrated(db: duckdb.DuckDBPyConnection, job: dict, facts: pl.LazyFrame) -> dp.Measurement:
    """Epsilon falls in proportion to the scale."""
    return _measurement(db, job, facts, _measurement(db, job, facts, 1.0).map(1) / job["epsilon"])


def answer(db: duckdb.DuckDBPyConnection, job: dict, path: Path) -> list:
    facts = _facts(db, job, path)
    return _calibrated(db, job, facts)(facts).collect().rows()


def seconds(db: duckdb.DuckDBPyConnection, job: dict, path: Path) -> list[float]:
    return repeat(lambda: answer(db, job, path), number=1, repeat=job["runs"])


def draws(db: duckdb.DuckDBPyConnection, job: dict, path: Path) -> dict:
    """The totals are taken once with no noise. OpenDP's sampler then adds the noise that the real release reports."""
    facts = _facts(db, job, path)
    real, exact = _calibrated(db, job, facts), _measurement(db, job, facts, 0.0)(facts).collect().rows()
    [scale] = dp.summarize_polars_measurement(real)["scale"]
    noise = dp.m.make_laplace(dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64"), scale)
    cells = [[key, noise([total] * job["runs"])] for *key, total in exact]
    return {"epsilon": real.map(1), "delta": 0.0, "cells": cells}


if __name__ == "__main__":
    action, duck = {"seconds": seconds, "draws": draws}[sys.argv[1]], duckdb.connect().execute(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps([action(duck, json.loads(job), Path(scratch) / "facts.parquet") for job in sys.argv[3:]]))
