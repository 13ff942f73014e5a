"""Time against plain DuckDB on TPC-H at scale factor 1: pairs of runs in one warm process, at epsilon 1."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import geometric_mean, median

from benchmarks.data import TPCH_QUERIES, Example, example, tpch_folder

CORE = ("q01_count", "q05", "q06", "q07", "q12", "q14", "q19")
PAIRS = 7


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def ratio(tpch: Example, name: str) -> float:
    sql = tpch.sql(name)
    pairs = [
        (seconds(lambda: tpch.plain.execute(sql).fetchall()), seconds(lambda: tpch.private.query(sql, 1)))
        for _ in range(PAIRS + 1)
    ][1:]
    plain, private = (median(side) for side in zip(*pairs, strict=True))
    times = median(ours / theirs for theirs, ours in pairs)
    print(f"| {name} | {plain:.3f} | {private:.3f} | {times:.2f} |", flush=True)
    return times


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main(names: list[str]) -> None:
    print("| Query | Plain DuckDB (s) | hushql (s) | Ratio |\n|---|---|---|---|")
    with example("tpch", tpch_folder()) as tpch:
        ratios = {name: ratio(tpch, name) for name in names or CORE}
        if names:
            return
        memory = peak_megabytes()
        ratios |= {name: ratio(tpch, name) for name in TPCH_QUERIES if name not in CORE}
    for label, group in (("the seven core queries", CORE), ("the 19 TPC-H queries", TPCH_QUERIES)):
        chosen = [ratios[name] for name in group]
        print(f"Over {label}: geometric mean {geometric_mean(chosen):.2f}, worst {max(chosen):.2f}.")
    print(
        f"Peak memory, plain DuckDB included: {memory:.0f} MB after the core queries, {peak_megabytes():.0f} MB in all."
    )
    command = [sys.executable, "-m", "hushql", "--help"]
    start = median(seconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(PAIRS))
    print(f"hushql --help: {start:.2f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
