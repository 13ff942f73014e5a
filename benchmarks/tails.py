"""Sums of one amount for each person: generated ones with known tails, and real ones."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

import hushql
from benchmarks.data import Example

# What each owner spends, by the distribution, its parameter and the number of owners. Nothing was tuned on these.
TAILS: dict[str, Callable[[], NDArray[np.float64]]] = {
    "pareto_1.5_20000": lambda: 40 * (1 + np.random.default_rng(101).pareto(1.5, 20_000)),
    "pareto_2.5_3000": lambda: 40 * (1 + np.random.default_rng(102).pareto(2.5, 3_000)),
    "pareto_1.8_8000": lambda: 40 * (1 + np.random.default_rng(107).pareto(1.8, 8_000)),
    "lognormal_1.5_10000": lambda: np.random.default_rng(103).lognormal(4, 1.5, 10_000),
    "lognormal_2_50000": lambda: np.random.default_rng(104).lognormal(4, 2, 50_000),
    "uniform_200": lambda: np.random.default_rng(105).uniform(0, 500, 200),
    "exponential_700": lambda: np.random.default_rng(106).exponential(80, 700),
}

_POLICY = """version = 1
[budget]
epsilon = 1
[tables.spending]
path = "spending.parquet"
unit = "owner"
"""


def generated(name: str) -> AbstractContextManager[Example]:
    amounts = TAILS[name]()
    return _opened(name, pa.table({"owner": np.arange(len(amounts)), "key": [0] * len(amounts), "amount": amounts}))


def real_totals() -> Iterator[tuple[str, Example]]:
    """Each data set in `totals/totals.parquet` under `HUSHQL_DATA`, or none if that file is missing."""
    path = Path(os.environ.get("HUSHQL_DATA", "")) / "totals" / "totals.parquet"
    if not path.is_file():
        return
    rows = pq.read_table(path).rename_columns({"person": "owner", "value": "amount"})
    for name in sorted(set(rows["dataset"].to_pylist())):
        with _opened(name, rows.filter(pc.field("dataset") == name)) as data:
            yield name, data


@contextmanager
def _opened(name: str, rows: pa.Table) -> Iterator[Example]:
    """A table `spending` with one query, under the data set's name: the sum of `amount` for each public `key`."""
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect() as plain:
        folder = Path(scratch)
        pq.write_table(rows, folder / "spending.parquet")
        keys = json.dumps(sorted(set(rows["key"].to_pylist())))
        (folder / "hushql.toml").write_text(f"{_POLICY}columns.key.values = {keys}\n")
        (folder / "queries").mkdir()
        (folder / "queries" / f"{name}.sql").write_text("SELECT key, sum(amount) FROM spending GROUP BY key")
        plain.execute(f"CREATE VIEW spending AS FROM '{folder / 'spending.parquet'}'")
        with hushql.connect(folder / "hushql.toml") as private:
            yield Example(folder, private, plain)
