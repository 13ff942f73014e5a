"""The error of correlations, slopes, means of times and deciles, and how often their intervals hold the truth.

Arguments: the number of runs, and epsilon.
"""

import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hushql
from benchmarks import spenders
from benchmarks.data import example, retail_folder

PEOPLE = 4_000
_POLICY = """version = 1
budget.epsilon = 1e15
tables.sales = { path = "sales.parquet", unit = "buyer", columns.shop.values = [0, 1] }
"""
_DECILES = """SELECT decile, count(*) AS people FROM (
    SELECT ntile(10) OVER (ORDER BY sum({})) AS decile FROM {} GROUP BY {}) GROUP BY 1 ORDER BY 1"""
_CUSTOMERS = """(SELECT count(DISTINCT InvoiceNo) AS orders, sum(Quantity * UnitPrice) AS spend FROM retail
    WHERE Quantity > 0 AND UnitPrice > 0 GROUP BY CustomerID)"""
SIMULATED = [
    "SELECT corr(y, x), regr_slope(y, x), regr_intercept(y, x), covar_pop(y, x) FROM sales",
    "SELECT corr(units, x) AS unrelated FROM sales",
    "SELECT corr(price, -x) AS skewed FROM sales",
    "SELECT shop, corr(y, x) AS grouped FROM sales GROUP BY 1 ORDER BY 1",
    "SELECT avg(sold) FROM sales",
    _DECILES.format("price", "sales", "buyer"),
]
RETAIL = [
    f"SELECT corr(ln(spend), ln(orders)) AS corr, regr_slope(ln(spend), ln(orders)) AS slope FROM {_CUSTOMERS}",
    f"SELECT corr(spend, orders) FROM {_CUSTOMERS}",
    "SELECT corr(ln(Quantity), ln(UnitPrice)) FROM retail WHERE Quantity > 0 AND UnitPrice > 0",
    "SELECT avg(InvoiceDate) FROM retail",
    _DECILES.format("Quantity * UnitPrice", "retail", "CustomerID"),
]


def number(value: object) -> float:
    """A time is given in days, and NULL as NaN."""
    if isinstance(value, datetime):
        return (value - datetime(1970, 1, 1)).total_seconds() / 86_400
    return float(value) if isinstance(value, int | float) else np.nan


def measured(
    db: hushql.Session, plain: duckdb.DuckDBPyConnection, sql: str, runs: int, epsilon: float
) -> Iterator[str]:
    """Yields a line for each noisy column, with its groups pooled. An answer with no interval counts as a miss."""
    truth, numbers = plain.execute(sql).fetchall(), np.vectorize(number)
    answers = [db.query(sql, epsilon) for _ in range(runs)]
    for i in (i for i, is_noisy in enumerate(answers[0].has_noise) if is_noisy):
        true = numbers([row[i] for row in truth])
        found = numbers([[row[i] for row in each.rows] for each in answers])
        ends = numbers([[row[i] or [None, None] for row in each.intervals] for each in answers])
        errors, held = np.nan_to_num(abs(found - true), nan=np.inf), (ends[..., 0] <= true) & (true <= ends[..., 1])
        usual, high = np.quantile(errors, [0.5, 0.9], method="higher")
        reach = np.nanmedian(ends[..., 1] - ends[..., 0]) / 2
        yield (
            f"| {answers[0].columns[i]} | {true[0]:.3g} | {usual:.2g} | {high:.2g} | {reach:.2g} | {held.mean():.0%} "
            f"| {np.isnan(found).mean():.0%} |"
        )


def main(runs: int, epsilon: float) -> None:
    print("| Value | Truth | Median error | 90th percentile | Half an interval | Held | NULL |")
    with TemporaryDirectory() as folder, duckdb.connect() as plain:
        sales, policy = pa.table(spenders.tables(PEOPLE)["sales"]), Path(folder) / "hushql.toml"
        pq.write_table(sales, Path(folder) / "sales.parquet")
        policy.write_text(_POLICY)
        plain.register("sales", sales)
        with hushql.connect(policy) as db:
            for sql in SIMULATED:
                print(*measured(db, plain, sql, runs, epsilon), sep="\n", flush=True)
    for sql in RETAIL if (data := retail_folder()) else ():
        with example("online-retail", data) as retail:
            print(*measured(retail.private, retail.plain, sql, runs, epsilon), sep="\n", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100, float(sys.argv[2]) if sys.argv[2:] else 1)
