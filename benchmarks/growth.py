"""How time and memory grow: TPC-H at scale factors 1 and 10.

Each is measured in a process of its own. Scale factor 10 takes 3.6 GB in `.data/`, and 3 GB more
while it runs.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

from benchmarks.data import EXAMPLES, TPCH_QUERIES, tpch_folder
from benchmarks.process import Finished, measured
from benchmarks.speed import afresh, plain_on_copies, plainly
from examples import scratch

MEMORY = "2.5GB"


def time_tpch(scale: str) -> dict[str, tuple[float, float, float]]:
    """The quicker of two runs of each query, before and after `prepare`, and in plain DuckDB on the copies."""
    folder = EXAMPLES / "tpch"
    with scratch.connect(folder / "hushql.toml", tpch_folder(int(scale)), f'[source]\nmemory = "{MEMORY}"') as db:
        queries = {name: (folder / "queries" / f"{name}.sql").read_text() for name in TPCH_QUERIES}

        def quickest(timed: Callable[[str], float]) -> list[float]:
            return [min(timed(sql) for _ in range(2)) for sql in queries.values()]

        before = quickest(partial(afresh, db))
        db.prepare()
        after = quickest(partial(afresh, db))
        with plain_on_copies(db) as plain:
            return dict(zip(queries, zip(before, after, quickest(partial(plainly, plain)), strict=True), strict=True))


def _apart(*arguments: object) -> tuple[dict, Finished]:
    done = measured(sys.executable, "-m", "benchmarks.growth", *arguments)
    return json.loads(done.output), done


def main() -> None:
    for scale in (1, 10):
        tpch_folder(scale)
    (small, _), (large, done) = _apart(1), _apart(10)
    print("| Query | At 10 (s) | Times as long as at 1 | Prepared (s) | Times as long | Over plain DuckDB |")
    print("|---" * 6 + "|")
    over_plain = {name: prepared / plain for name, (_, prepared, plain) in large.items()}
    for name in TPCH_QUERIES:
        cells = (f"{ten:.2f} | {ten / one:.1f}" for one, ten in zip(small[name][:2], large[name][:2], strict=True))
        print(f"| {name} | {' | '.join(cells)} | {over_plain[name]:.2f} |")
    print(f"Prepared, over plain DuckDB at 10: geometric mean {geometric_mean(over_plain.values()):.2f}.")
    print(f"Peak memory at 10, with a limit of {MEMORY}, preparing and plain DuckDB included: {done.megabytes:.0f} MB.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(time_tpch(sys.argv[1])))
    else:
        main()
