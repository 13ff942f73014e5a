"""Time against plain DuckDB on TPC-H at scale factor 1, before and after `prepare`, in one process at epsilon 1."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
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
    """Plain DuckDB, on the prepared copy of each table that has one, and with the same limit on memory."""
    policy = db._dataset.latest.policy
    with duckdb.connect(config={"memory_limit": f"{policy.source.memory}B"} if policy.source.memory else {}) as plain:
        plain.execute("SET parquet_metadata_cache = true")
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


def plainly(connection: duckdb.DuckDBPyConnection, sql: str) -> float:
    return seconds(lambda: connection.execute(sql).fetchall())


def main(names: list[str]) -> None:
    ratios, sides = {}, ("Not prepared", "Prepared", "Prepared, and asked before")
    with example("tpch", tpch_folder()) as tpch, example("tpch", tpch_folder()) as prepared:
        db = prepared.private
        print(f"Preparing takes {seconds(db.prepare):.1f} s.")
        print(f"| Query | Plain DuckDB (s) | On the copies (s) | {' | '.join(sides)} |\n" + "|---" * 6 + "|")
        with plain_on_copies(db) as on_copies:
            tpch.plain.execute("SET parquet_metadata_cache = true")
            for name in names or ("q01_count", *TPCH_QUERIES):
                sql = tpch.sql(name)
                theirs = [partial(plainly, each, sql) for each in (tpch.plain, on_copies)]
                ours = [partial(afresh, each, sql) for each in (tpch.private, db)]
                plain, copied, slow, *quick = median_times(
                    [*theirs, *ours, partial(seconds, partial(db.query, sql, 1))]
                )
                ratios[name] = [slow / plain, *(each / min(plain, copied) for each in quick)]
                cells = " | ".join(f"{each:.2f}" for each in ratios[name])
                print(f"| {name} | {plain:.3f} | {copied:.3f} | {cells} |", flush=True)
    if names:
        return
    for side, label in enumerate(sides):
        chosen = [ratios[name][side] for name in TPCH_QUERIES]
        print(f"{label}, over the 19 queries: geometric mean {geometric_mean(chosen):.2f}, worst {max(chosen):.2f}.")
    command = [sys.executable, "-m", "hushql", "--help"]
    start = median(seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(ROUNDS))
    print(f"hushql --help: {start:.2f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
