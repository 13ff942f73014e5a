"""Time against plain DuckDB on TPC-H at scale factor 1, before and after `prepare`, in one process at epsilon 1."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from statistics import geometric_mean, median

import duckdb

import hushql
from benchmarks.data import TPCH_QUERIES, example, tpch_folder
from hushql.engines.duckdb.copies import folder_of, prefix_of

ROUNDS = 7
_asked = count()


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def afresh(db: hushql.Session, sql: str) -> float:
    """Times a query whose text is new, so that no remembered plan serves it."""
    return seconds(lambda: db.query(f"-- {next(_asked)}\n{sql}", 1))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


@contextmanager
def plain_on_copies(db: hushql.Session) -> Iterator[duckdb.DuckDBPyConnection]:
    """Plain DuckDB, on the prepared copy of each table that has one."""
    policy = db._dataset.latest.policy
    with duckdb.connect() as plain:
        for name, table in policy.tables.items():
            copy = next(folder_of(policy).glob(f"{prefix_of(name)}*"), None)
            rows = f"SELECT COLUMNS('^0:(.*)') AS '\\1' FROM read_parquet('{copy}')"
            plain.execute(f"CREATE VIEW {name} AS {rows if copy else f'FROM {table.path!r}'}")
        yield plain


def median_times(actions: Iterable[Callable[[], float]]) -> list[float]:
    """Takes the actions in turn, so that a slow moment of the machine is shared. The first round only warms up."""
    actions = list(actions)
    rounds = [[action() for action in actions] for _ in range(ROUNDS + 1)][1:]
    return [median(each) for each in zip(*rounds, strict=True)]


def main(names: list[str]) -> None:
    ratios = {}
    with example("tpch", tpch_folder()) as tpch, example("tpch", tpch_folder()) as prepared:
        print(f"Preparing takes {seconds(prepared.private.prepare):.1f} s.")
        print(
            "| Query | Plain DuckDB (s) | On the copies (s) | hushql, times as long | Prepared |\n" + "|---" * 5 + "|"
        )
        with plain_on_copies(prepared.private) as on_copies:
            for each in (tpch.plain, on_copies):
                each.execute("SET parquet_metadata_cache = true")
            for name in names or ("q01_count", *TPCH_QUERIES):
                sql = tpch.sql(name)
                theirs = [lambda c=c, s=sql: seconds(lambda: c.execute(s).fetchall()) for c in (tpch.plain, on_copies)]
                ours = [lambda db=each.private, s=sql: afresh(db, s) for each in (tpch, prepared)]
                plain, copied, slow, quick = median_times([*theirs, *ours])
                ratios[name] = slow / plain, quick / min(plain, copied)
                print(
                    f"| {name} | {plain:.3f} | {copied:.3f} | {ratios[name][0]:.2f} | {ratios[name][1]:.2f} |",
                    flush=True,
                )
    if names:
        return
    for side, label in enumerate(("Not prepared", "Prepared")):
        chosen = [ratios[name][side] for name in TPCH_QUERIES]
        print(f"{label}, over the 19 queries: geometric mean {geometric_mean(chosen):.2f}, worst {max(chosen):.2f}.")
    command = [sys.executable, "-m", "hushql", "--help"]
    start = median(seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(ROUNDS))
    print(f"hushql --help: {start:.2f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
