"""How time and memory grow: TPC-H at scale factors 1 and 10, and a query with a million public keys.

Each is measured in a process of its own. Scale factor 10 takes 3.6 GB in `.data/`, and 3 GB more
while it runs.
"""

import json
import sys
import tempfile
from pathlib import Path

import duckdb

import hushql
from benchmarks.data import EXAMPLES, TPCH_QUERIES, tpch_folder
from benchmarks.process import Finished, measured
from benchmarks.speed import afresh, seconds
from examples import scratch

MEMORY = "2.5GB"
KEYS = 1_000_000


def time_tpch(scale: str) -> dict[str, list[float]]:
    """The quicker of two runs of each query, before and after `prepare`."""
    folder = EXAMPLES / "tpch"
    with scratch.connect(folder / "hushql.toml", tpch_folder(int(scale)), f'[source]\nmemory = "{MEMORY}"') as db:

        def quickest(name: str) -> float:
            sql = (folder / "queries" / f"{name}.sql").read_text()
            return min(afresh(db, sql) for _ in range(2))

        before = {name: quickest(name) for name in TPCH_QUERIES}
        db.prepare()
        return {name: [before[name], quickest(name)] for name in TPCH_QUERIES}


def time_keys() -> dict[str, float]:
    """Five million sales to 500,000 people, counted for every product in a public catalogue."""
    with tempfile.TemporaryDirectory() as folder:
        sales, products = (str(Path(folder) / f"{name}.parquet") for name in ("sales", "products"))
        rows = f"SELECT i % 500000 AS buyer, (hash(i) % {KEYS})::BIGINT AS product FROM range(5000000) r(i)"
        duckdb.sql(rows).write_parquet(sales)
        duckdb.sql(f"SELECT range AS id FROM range({KEYS})").write_parquet(products)
        tables = {
            "sales": {"path": sales, "unit": "buyer", "columns": {"product": {"values": "products.id"}}},
            "products": {"path": products, "public": True},
        }
        results = []
        with hushql.connect({"version": 1, "budget": {"epsilon": 1, "ledger": f"{folder}/l"}, "tables": tables}) as db:
            taken = seconds(lambda: results.append(db.query("SELECT product, count(*) FROM sales GROUP BY 1", 1)))
        return {"seconds": taken, "rows": len(results[0].rows)}


def _apart(*arguments: object) -> tuple[dict, Finished]:
    done = measured(sys.executable, "-m", "benchmarks.growth", *arguments)
    return json.loads(done.output), done


def main() -> None:
    for scale in (1, 10):
        tpch_folder(scale)
    (small, _), (large, done) = _apart("tpch", 1), _apart("tpch", 10)
    print(
        "| Query | At scale factor 10 (s) | Times as long as at 1 | Prepared (s) | Times as long |\n" + "|---" * 5 + "|"
    )
    for name in TPCH_QUERIES:
        cells = (f"{ten:.2f} | {ten / one:.1f}" for one, ten in zip(small[name], large[name], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"Peak memory at 10, with a limit of {MEMORY}, preparing included: {done.megabytes:.0f} MB.")
    keys, done = _apart("keys")
    print(f"{keys['rows']:,} public keys: {keys['seconds']:.1f} s, {done.megabytes:.0f} MB.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps({"tpch": time_tpch, "keys": time_keys}[sys.argv[1]](*sys.argv[2:])))
    else:
        main()
