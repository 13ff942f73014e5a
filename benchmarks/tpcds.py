"""Asks TPC-DS's 99 queries as written, and holds each answer against plain DuckDB's.

The data and the texts come from DuckDB's tpcds extension, which needs another DuckDB and so has its own environment.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import hushql
from benchmarks.data import ROOT, Example, example
from tests.support.agreement import unmatched

PACKAGES = ("duckdb==1.5.5", "duckdb-extension-tpcds==1.5.5")
AMPLE_EPSILON = 1e9
SLACK = 1e-3
"""Numbers agree if they are within this, or within a relative 1e-4."""
GENERATE = """
import duckdb, json, pathlib, sys
extension, scale, folder = sys.argv[1:]
db = duckdb.connect()
db.load_extension(extension)
db.execute(f"CALL dsdgen(sf = {scale})")
for (table,) in db.execute("SHOW TABLES").fetchall():
    db.table(table).write_parquet(f"{folder}/{table}.parquet")
pathlib.Path(folder, "queries.json").write_text(json.dumps(dict(db.execute("FROM tpcds_queries()").fetchall())))
"""


@dataclass(frozen=True)
class Outcome:
    verdict: str
    planning: float
    """Seconds of processor time, on all threads together."""
    detail: str


def tpcds_folder(scale: float) -> Path:
    folder, environment = ROOT / ".data" / f"tpcds-{scale:g}", ROOT / ".data" / "tpcds-environment"
    if not folder.is_dir():
        python, unfinished = environment / "bin" / "python", folder.with_name(folder.name + ".partial")
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-I", "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        [extension] = environment.glob("lib/**/tpcds.duckdb_extension")
        subprocess.run([python, "-I", "-c", GENERATE, extension, str(scale), unfinished], check=True)
        unfinished.rename(folder)
    return folder


def is_empty_group(row: list, result: hushql.Result) -> bool:
    measured = [value for value, is_aggregate in zip(row, result.aggregated, strict=True) if is_aggregate]
    return bool(measured) and all(value is None or abs(value) <= SLACK for value in measured)


def disagreement(result: hushql.Result, truth: list[tuple]) -> tuple[list, list]:
    """The rows of each side that the other lacks. Only rows with the same texts are compared, which is quick."""
    sides: dict[tuple, tuple[list, list]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((result.rows, truth)):
        for row in rows:
            # A sum of no values is 0 in hushql, and NULL in SQL.
            row = [0 if value is None and own else value for value, own in zip(row, result.aggregated, strict=True)]
            sides[tuple(value for value in row if isinstance(value, str))][side].append(row)
    found = [unmatched(ours, theirs, SLACK) for ours, theirs in sides.values()]
    return [row for extra, _ in found for row in extra], [row for _, missing in found for row in missing]


def outcome(tpcds: Example, sql: str) -> Outcome:
    start = time.process_time()
    try:
        # Explaining plans the query under every strategy, so it takes longer than planning it to be answered.
        tpcds.private.explain(sql, 1)
        planning = time.process_time() - start
        result = tpcds.private.query(sql, AMPLE_EPSILON)
    except hushql.QueryRefused as refusal:
        return Outcome("refused", time.process_time() - start, refusal.reason)
    truth = tpcds.plain.execute(sql).fetchall()
    extra, missing = disagreement(result, truth)
    wrong = [row for row in extra if not is_empty_group(row, result)]
    if wrong or missing:
        detail = f"{len(missing)} of {len(truth)} rows are missing, and {len(wrong)} are extra"
        return Outcome("differs", planning, f"{detail}: {missing[:1]} against {wrong[:1]}")
    detail = f"{len(truth)} rows" + (f", and {len(extra)} empty public keys" if extra else "")
    if not any(value for row in truth for value in row):
        return Outcome("agrees, but the true answer is empty", planning, detail)
    return Outcome("agrees, from public tables alone" if result.is_exact else "agrees", planning, detail)


def main(chosen: list[str], scale: float) -> None:
    folder = tpcds_folder(scale)
    queries = json.loads((folder / "queries.json").read_text())
    outcomes = {}
    print("| Query | Verdict | Planning, s | Detail |\n|---|---|---|---|")
    with example("tpcds", folder) as tpcds:
        for number in chosen or queries:
            outcomes[number] = found = outcome(tpcds, queries[number])
            print(f"| {number} | {found.verdict} | {found.planning:.2f} | {found.detail} |", flush=True)
    print()
    for verdict in sorted({each.verdict for each in outcomes.values()}):
        numbers = [number for number, each in outcomes.items() if each.verdict == verdict]
        print(f"{len(numbers)} {verdict}: {', '.join(numbers)}")
    slowest = max(outcomes, key=lambda number: outcomes[number].planning)
    print(f"The slowest to plan is {slowest}, in {outcomes[slowest].planning:.2f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chosen", nargs="*", metavar="NUMBER", help="the queries to ask; by default, all")
    parser.add_argument("--scale", type=float, default=0.1)
    main(**vars(parser.parse_args()))
