"""Generated data with known tails. Nothing was tuned on these samples.

The clipping warning was tuned on other samples with the parameters of `pareto_2.5_3000`.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

import hushql
from benchmarks.data import Example

# What each owner spends, by the distribution, its parameter and the number of owners.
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


@contextmanager
def generated(name: str) -> Iterator[Example]:
    """A table `spending` of `owner` and `amount`, with one query: their sum, under the data set's name."""
    amounts = TAILS[name]()
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect() as plain:
        folder = Path(scratch)
        pq.write_table(pa.table({"owner": np.arange(len(amounts)), "amount": amounts}), folder / "spending.parquet")
        (folder / "hushql.toml").write_text(_POLICY)
        (folder / "queries").mkdir()
        (folder / "queries" / f"{name}.sql").write_text("SELECT sum(amount) FROM spending")
        plain.execute(f"CREATE VIEW spending AS FROM '{folder / 'spending.parquet'}'")
        with hushql.connect(folder / "hushql.toml") as private:
            yield Example(folder, private, plain)
