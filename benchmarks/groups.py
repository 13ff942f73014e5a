"""A query's time and memory from ten groups to a million, beside an earlier commit's.

    python -m benchmarks.groups [COMMIT]

Sales are grouped by a public catalogue of products, at epsilon 1. Each case runs in a process of its own, and no query
is asked twice. With ten groups there is next to no data, so that time is a query's fixed cost.
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from timeit import default_timer

import duckdb

import hushql
from benchmarks.earlier import FIRST_RELEASE, command_of
from benchmarks.process import measured


@dataclass(frozen=True)
class Case:
    aggregate: str
    groups: int
    rows: int
    """Each buyer has ten of them."""
    runs: int


CASES = {
    "10 sums": Case("sum(price)", 10, 5_000, 51),
    "10,000 counts": Case("count(*)", 10_000, 500_000, 5),
    "1,000 medians": Case("median(price)", 1_000, 500_000, 1),
    "A million counts": Case("count(*)", 1_000_000, 5_000_000, 1),
}


def write(case: Case, folder: Path) -> None:
    product, price = f"(hash(i) % {case.groups})::BIGINT", "hash(i, 1) % 100000 / 100"
    sales = (
        f"SELECT i % {case.rows // 10} AS buyer, {product} AS product, {price} AS price FROM range({case.rows}) r(i)"
    )
    duckdb.sql(sales).write_parquet(str(folder / "sales.parquet"))
    duckdb.sql(f"SELECT range AS id FROM range({case.groups})").write_parquet(str(folder / "products.parquet"))


def typical_seconds(case: Case, folder: str) -> float:
    tables = {
        "sales": {
            "path": f"{folder}/sales.parquet",
            "unit": "buyer",
            "columns": {"product": {"values": "products.id"}},
        },
        "products": {"path": f"{folder}/products.parquet", "public": True},
    }
    with tempfile.TemporaryDirectory() as scratch:
        budget = {"epsilon": 100, "ledger": f"{scratch}/ledger"}
        with hushql.connect({"version": 1, "budget": budget, "tables": tables}) as db:

            def seconds(run: int) -> float:
                sql = f"SELECT product, {case.aggregate} FROM sales WHERE buyer <> {run} GROUP BY product"
                start, result = default_timer(), db.query(sql, 1)
                assert len(result.rows) == case.groups
                return default_timer() - start

            # The first query of a process imports what it needs.
            db.query("SELECT count(*) FROM sales WHERE buyer = 0", 1)
            return median(map(seconds, range(case.runs)))


def main(commit: str = FIRST_RELEASE) -> None:
    print(f"| Groups | {commit} (s) | Now (s) | Ratio | Peak memory, then and now (MB) |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        pythons = [command_of(each, Path(name)) for each in (commit, None)]
        for label, case in CASES.items():
            write(case, Path(name))
            before, now = (measured(*python, "-m", "benchmarks.groups", label, name) for python in pythons)
            theirs, ours = float(before.output), float(now.output)
            memory = f"{before.megabytes:,.0f} and {now.megabytes:,.0f}"
            print(f"| {label} | {theirs:.3g} | {ours:.3g} | {ours / theirs:.2f} | {memory} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        print(typical_seconds(CASES[sys.argv[1]], sys.argv[2]))
    else:
        main(*sys.argv[1:])
