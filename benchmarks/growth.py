"""How time and memory grow: TPC-H at scale factors 1 and 10.

Each is measured in a process of its own. Scale factor 10 takes 3.6 GB in `.data/`, and 3 GB more
while it runs.
"""

import json
import sys

from benchmarks.data import EXAMPLES, TPCH_QUERIES, tpch_folder
from benchmarks.process import Finished, measured
from benchmarks.speed import afresh
from examples import scratch

MEMORY = "2.5GB"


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


def _apart(*arguments: object) -> tuple[dict, Finished]:
    done = measured(sys.executable, "-m", "benchmarks.growth", *arguments)
    return json.loads(done.output), done


def main() -> None:
    for scale in (1, 10):
        tpch_folder(scale)
    (small, _), (large, done) = _apart(1), _apart(10)
    print(
        "| Query | At scale factor 10 (s) | Times as long as at 1 | Prepared (s) | Times as long |\n" + "|---" * 5 + "|"
    )
    for name in TPCH_QUERIES:
        cells = (f"{ten:.2f} | {ten / one:.1f}" for one, ten in zip(small[name], large[name], strict=True))
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"Peak memory at 10, with a limit of {MEMORY}, preparing included: {done.megabytes:.0f} MB.")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(time_tpch(sys.argv[1])))
    else:
        main()
