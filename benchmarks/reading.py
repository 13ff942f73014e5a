"""A clean CSV file through hushql and through DuckDB alone, each timed from opening it to an answer."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import duckdb

import hushql
from benchmarks.process import measured
from benchmarks.speed import seconds

SQL = "SELECT kind, count(*), sum(amount) FROM t WHERE day >= DATE '2021-01-01' AND kind IN ('a', 'b') GROUP BY kind"
_ROWS = """SELECT hash(i) % 5000 AS id, chr((97 + i % 3)::INT) AS kind, DATE '2020-01-01' + (i % 1500)::INT AS day,
    (hash(i + 1) % 100000) / 100 AS amount, i % 50 AS quantity, md5(i::VARCHAR) AS reference,
    'a note' || CASE WHEN i % 4 = 0 THEN ', with a comma' ELSE ' without' END AS note FROM range({}) r(i)"""
_POLICY = """version = 1
budget.epsilon = 1000
[tables.t]
path = "t.csv"
unit = "id"
columns = { id.type = "integer", day.type = "date", amount.type = "float", quantity.type = "integer" }
"""
_ROWS_PER_MB, PAIRS = 12_900, 9


def _answer(side: str, folder: str) -> None:
    if side == "hushql":
        with hushql.connect(Path(folder) / "hushql.toml") as db:
            db.query(SQL, 1)
    else:
        duckdb.sql(SQL.replace("FROM t", f"FROM '{folder}/t.csv'")).fetchall()


def _write(rows: int, folder: str) -> None:
    duckdb.sql(_ROWS.format(rows)).write_csv(f"{folder}/t.csv")
    (Path(folder) / "hushql.toml").write_text(_POLICY)


def timed(side: str, folder: str) -> None:
    """In a process of its own. A first answer, from a file of ten rows, gets the imports out of the way."""
    with tempfile.TemporaryDirectory() as tiny:
        _write(10, tiny)
        _answer(side, tiny)
    print(json.dumps(seconds(lambda: _answer(side, folder))))


def main() -> None:
    print("| File (MB) | DuckDB (s) | hushql (s) | Times as long | Peak MB |\n|---|---|---|---|---|")
    for megabytes in (250, 500, 1000):
        with tempfile.TemporaryDirectory() as folder:
            _write(megabytes * _ROWS_PER_MB, folder)
            command = (sys.executable, "-m", "benchmarks.reading")
            pairs = [[measured(*command, side, folder) for side in ("duckdb", "hushql")] for _ in range(PAIRS)]
            plain, ours = (median(float(pair[i].output) for pair in pairs) for i in (0, 1))
            times = median(float(ours.output) / float(theirs.output) for theirs, ours in pairs)
            size, peak = (Path(folder) / "t.csv").stat().st_size / 1e6, max(pair[1].megabytes for pair in pairs)
        print(f"| {size:.0f} | {plain:.2f} | {ours:.2f} | {times:.2f} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    duckdb.execute("SET enable_progress_bar = false")
    timed(*sys.argv[1:]) if sys.argv[1:] else main()
